"""How far a log has been read, and how to know that log again.

Neither the inode nor the first lines identify a file: inodes are reused, and jobs share banners.
So a position also has a checksum of the bytes just before it.
"""

import re
from typing import NamedTuple
from zlib import crc32

from monitor.sources import marks as checksums
from monitor.sources.handle import FileHandle, GzipFileHandle
from monitor.sources.marks import WINDOW

_OPENING = 8
_HEAD = 1024
#: Control codes, gzip's mark, or a lone NUL as in UTF-16. A run of NULs may be a hole in text.
_NOT_TEXT = re.compile(rb"[\x01-\x06\x10-\x1a\x1f]|[^\0]\0[^\0]")


class Position(NamedTuple):
    offset: int = 0
    start: int = 0  #: Where the content begins, after any hole.
    history: int = 0  #: What lies before this offset was there when the file was first seen.
    inode: int = 0
    mtime_ns: int = 0
    opening: int = 0  #: With `head` and `tail`: checksums of what was read.
    head: int = 0
    tail: int = 0
    binary: bool = False
    cut: bool = False  #: The file with this inode was seen truncated, whatever it holds now.
    cursor: str = ""  #: In a source that is no byte stream: where to go on.
    marks: str = ""  #: Checksums from all along what was read.
    former_ns: int = 0  #: The latest time of the files before it. Clocks may be set back.

    @property
    def length(self) -> int:
        return self.offset - self.start

    @property
    def latest_ns(self) -> int:
        """No file that has been read was written later."""
        return max(self.mtime_ns, self.former_ns)

    def same_head(self, file: FileHandle) -> bool:
        return crc32(file.read(self.start, min(self.length, _HEAD))) == self.head

    def around(self, file: FileHandle, limit: int) -> tuple[bytes, bytes]:
        """The bytes before and after the offset, in one read, so that they are of one version."""
        known = min(self.length, WINDOW)
        data = file.read(self.offset - known, known + limit)
        return data[:known], data[known:]

    def is_tail(self, before: bytes) -> bool:
        return len(before) == min(self.length, WINDOW) and crc32(before) == self.tail

    def is_in(self, file: FileHandle) -> bool:
        """Whether `file` holds what was read."""
        return self.same_head(file) and self.is_tail(self.around(file, 0)[0])

    def is_still_in(self, file: FileHandle) -> bool:
        """A compressed copy never changes, and to go back in it would mean starting again."""
        return isinstance(file, GzipFileHandle) or self.is_in(file)

    def compare(self, file: FileHandle) -> tuple[int, bool]:
        """How many of the bytes that were read `file` repeats, and whether it is their start."""
        start = file.content_start()
        size = file.size - start
        if size >= _OPENING and crc32(file.read(start, _OPENING)) != self.opening:
            return 0, False
        repeated, agrees = checksums.compare(self.marks, file, start)
        return repeated, agrees and size < self.length

    def goes_on_in(self, data: bytes) -> bool:
        """Whether the next file after a rotation, which begins with `data`, is more of this text.

        Rotation may cut a line or a record in two. A header or a banner marks a new start.
        """
        return not self.binary and crc32(data[:_OPENING]) != self.opening

    def is_binary(self, data: bytes) -> bool:
        """Whether the content is not plain text, given that `data` comes next."""
        return self.binary or (self.length < WINDOW and bool(_NOT_TEXT.search(data, 0, WINDOW)))

    def after(self, before: bytes, data: bytes, file: FileHandle) -> "Position":
        """The position once `data` has been read from `file`."""
        length = self.length
        return Position(
            self.offset + len(data),
            self.start,
            self.history,
            file.inode,
            file.mtime_ns,
            crc32(data[: _OPENING - length], self.opening) if length < _OPENING else self.opening,
            crc32(data[: _HEAD - length], self.head) if length < _HEAD else self.head,
            crc32((before + data[-WINDOW:])[-WINDOW:]),
            self.is_binary(data),
            former_ns=self.former_ns,
            marks=checksums.extended(self.marks, length, before, data),
        )
