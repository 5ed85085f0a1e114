"""Giving once more what was read of a log, from its oldest rotated copy up to a position."""

from collections.abc import Callable

from monitor.sources.chunk import CHUNK, Chunk
from monitor.sources.handle import FileHandle, GzipFileHandle
from monitor.sources.marks import WINDOW
from monitor.sources.position import Position
from monitor.sources.rotated import Siblings


class Reread:
    """It goes from copy to copy as following does, so the log may be rotated meanwhile."""

    def __init__(self, path: str, end: Position, history: bool) -> None:
        self._path, self._end, self._history = path, end, history
        self._file: FileHandle | None = None
        self._at = self._former = Position()  # In that file, and at the end of the one before.
        self._before = b""
        self._holder: FileHandle | None = None
        self.has_begun = self._is_at_holder = False

    def read(self, find_holder: Callable[[], FileHandle | None]) -> Chunk | None:
        """None at the end. The holder is the file that has the end, if any does.

        If anything raises, a later call goes on from the same place.
        """
        end = self._end
        while not self._is_at_holder:
            if self._file and (data := self._file.read(self._at.offset, CHUNK)):
                return self._chunk(data, self._file)
            self._move_on(find_holder() or self._holder)
        while self._file and (left := end.offset - self._at.offset) > 0:
            data = self._file.read(self._at.offset, min(left, CHUNK))
            # Asked afterwards, since it may be copied away and truncated at any moment.
            if isinstance(self._file, GzipFileHandle) or end.is_in(self._file):
                return self._chunk(data, self._file) if data else None
            self._file = find_holder()
        return None

    def _move_on(self, holder: FileHandle | None) -> None:
        end = self._end
        _, copy = Siblings(self._path, self._at).next_copy(holder)
        # By its content, since the holder may have been compressed since it was found.
        has_end = copy and end.length and copy.mtime_ns >= end.mtime_ns and end.is_in(copy)
        if copy and copy.mtime_ns <= end.latest_ns and not has_end:
            self._file, start = copy, copy.content_start()
        else:
            self._file, start, self._is_at_holder = holder, end.start, True
        at = Position(start, start, inode=copy.inode if copy else 0)
        self._former, self._at, self._before = self._at, at, b""
        self._holder, self.has_begun = holder, True

    def _chunk(self, data: bytes, file: FileHandle) -> Chunk:
        rotated = bool(self._former.length) and not self._at.length
        self._at = self._at.after(self._before, data, file)
        self._before = (self._before + data)[-WINDOW:]
        # With the end of the log lost, the last copy must not make the job look silent.
        is_dated = not self._is_at_holder and (self._holder or not self._end.length)
        written_at = (file if is_dated else self._end).mtime_ns / 1e9
        restart = rotated and not self._former.goes_on_in(data)
        return Chunk(data, written_at, restart, self._history, rotated=rotated)
