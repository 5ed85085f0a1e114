"""An open log, plain or compressed by rotation."""

import errno
import gzip
import os
import stat
import zlib

from monitor.sources.links import check_opened
from monitor.sources.permissions import User

_BLOCK = 1 << 20
_HOLE = bytes(16)


class FileHandle:
    """A regular file, with what `fstat` last said of it. It is open while it is referred to."""

    def __init__(
        self, path: str, makers: tuple[User, ...] = (), held: "FileHandle | None" = None
    ) -> None:
        """A file that is `held` open is ours to read, so its links are not checked again."""
        # Without O_NONBLOCK, a pipe put in a log's place would block for ever.
        self.fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOCTTY)
        status = self.refresh()
        if not (held and held.inode == self.inode and held.device == self.device):
            check_opened(self.fd, status, path, makers)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "Not a regular file")

    def __del__(self) -> None:
        try:  # noqa: SIM105  # Each poll closes a file, and `suppress` costs more than that does.
            os.close(self.fd)
        except (OSError, AttributeError):  # A stale NFS handle, or the file was never opened.
            pass

    def refresh(self) -> os.stat_result:
        status = os.fstat(self.fd)
        self.device, self.inode, self.size = status.st_dev, status.st_ino, status.st_size
        self.mtime_ns, self.deleted = status.st_mtime_ns, not status.st_nlink
        self.stamp = (self.inode, self.size, self.mtime_ns, status.st_ctime_ns)
        return status

    def read(self, offset: int, size: int) -> bytes:
        """No further than the known size, so that the bytes and `mtime_ns` agree.

        Raises `BlockingIOError` if it was cut since, or a copy under way would seem another log.
        """
        size, known = min(size, self.size - offset), self.stamp
        data = os.pread(self.fd, size, offset) if size > 0 else b""
        if len(data) < size:
            self.refresh()
            if self.stamp != known:
                raise BlockingIOError(errno.EAGAIN, "It is being rewritten")
        return data

    def content_start(self) -> int:
        """The end of the hole that truncation leaves under a writer which keeps its offset."""
        if self.read(0, len(_HOLE)) != _HOLE:
            return 0
        offset = self._past_hole()
        for _ in range(64):
            block = self.read(offset, _BLOCK)
            content = block.lstrip(b"\0")
            offset += len(block) - len(content)
            if content or not block:
                break
        return offset

    def _past_hole(self) -> int:
        try:
            return os.lseek(self.fd, 0, os.SEEK_DATA)
        except OSError as error:
            return self.size if error.errno == errno.ENXIO else 0


class GzipFileHandle(FileHandle):
    """A rotated copy. Offsets are those of the text it was made from; its `size` is not."""

    def __init__(self, path: str, makers: tuple[User, ...] = ()) -> None:
        super().__init__(path, makers)
        self._text = gzip.GzipFile(fileobj=os.fdopen(self.fd, "rb", closefd=False))
        self._last = (0, b"")  # Reads overlap, and going back would mean starting again.

    def read(self, offset: int, size: int) -> bytes:
        start, block = self._last
        kept = block[offset - start :] if start <= offset else b""
        try:
            self._text.seek(offset + len(kept))
            self._last = (offset, kept + self._text.read(max(size - len(kept), 0)))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            return b""
        return self._last[1][:size]

    def _past_hole(self) -> int:
        return 0


def read_head(path: str, size: int) -> bytes:
    return FileHandle(path).read(0, size)
