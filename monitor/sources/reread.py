"""Giving once more what was read of a log, from its oldest rotated copy up to a position."""

from monitor.sources.chunk import CHUNK, Chunk
from monitor.sources.handle import FileHandle
from monitor.sources.position import Position
from monitor.sources.rotated import Neighbours


class Reread:
    """It goes from copy to copy as following does, so the log may be rotated meanwhile."""

    def __init__(self, path: str, end: Position, history: bool) -> None:
        self._path, self._end, self._history = path, end, history
        self._copy: FileHandle | None = None  # None once the copies are done.
        self._at = self._former = Position()  # In the file, and at the end of the one before.
        self.has_begun = False

    def read(self, holder: FileHandle | None) -> Chunk | None:
        """None at the end. The holder is the file that has the end, if any does.

        If anything raises, a later call goes on from the same place.
        """
        while self._copy or not self.has_begun:
            # With the end of the log lost, the last copy must not make the job look silent.
            is_dated = bool(holder or not self._end.length)
            if self._copy and (chunk := self._chunk(self._copy, CHUNK, is_dated)):
                return chunk
            self._move_on(holder)
        left = self._end.offset - self._at.offset
        return self._chunk(holder, min(left, CHUNK), is_dated=False) if holder else None

    def _move_on(self, holder: FileHandle | None) -> None:
        end = self._end
        _, copy = Neighbours(self._path, self._at).next_copy(holder)
        # By its content, since the holder may have been compressed since it was found.
        has_end = copy and end.length and copy.mtime_ns >= end.mtime_ns and end.is_in(copy)
        if copy and copy.mtime_ns <= end.latest_ns and not has_end:
            start = copy.content_start()
            at = Position(start, start, inode=copy.inode)
        else:
            copy, at = None, Position(end.start, end.start)
        self._former, self._at = self._at, at
        self._copy, self.has_begun = copy, True

    def _chunk(self, file: FileHandle, most: int, is_dated: bool) -> Chunk | None:
        before, data = self._at.around(file, most)
        # Asked afterwards, since the holder may be copied away and truncated at any moment.
        if not (self._copy or self._end.is_still_in(file)):
            raise BlockingIOError
        if not data:
            return None
        rotated = bool(self._former.length) and not self._at.length
        self._at = self._at.after(before, data, file)
        written_at = (file if is_dated else self._end).mtime_ns / 1e9
        restart = rotated and not self._former.goes_on_in(data)
        return Chunk(data, written_at, restart, self._history, rotated=rotated)
