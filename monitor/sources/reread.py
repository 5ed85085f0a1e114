"""Giving once more what was read of a log, from its oldest rotated copy up to a position."""

from collections.abc import Callable

from monitor.sources.chunk import CHUNK, Chunk
from monitor.sources.handle import FileHandle, GzipFileHandle
from monitor.sources.position import Position
from monitor.sources.rotated import copies_before


class Reread:
    """The holder is the file that has the position, if any does. It is ours to close."""

    def __init__(
        self, path: str, position: Position, holder: FileHandle | None, history: bool
    ) -> None:
        self._position, self._holder, self._history = position, holder, history
        self._copies = copies_before(path, position, holder)
        self._copy: FileHandle | None = None
        self._is_at_holder = False
        self._start = self._offset = 0
        self._opening = Position()  # Tells whether the next file goes on from the last.

    def __del__(self) -> None:
        self._take(None)

    def read(self, find_holder: Callable[[], FileHandle | None]) -> Chunk | None:
        """None at the end. If `find_holder` raises, a later call goes on from the same place."""
        position = self._position
        while not self._is_at_holder:
            if self._copy and (data := self._copy.read(self._offset, CHUNK)):
                # With the end of the log lost, the last copy must not make the job look silent.
                is_whole = self._holder or not position.length
                at_ns = self._copy.mtime_ns if is_whole else position.mtime_ns
                return self._chunk(data, self._copy, at_ns)
            self._copy = next(self._copies, None)
            self._is_at_holder = self._copy is None
            self._start = self._copy.content_start() if self._copy else position.start
            self._offset = self._start
        while (holder := self._holder) and self._offset < position.offset:
            data = holder.read(self._offset, min(position.offset - self._offset, CHUNK))
            # Asked afterwards, since it may be copied away and truncated at any moment.
            if isinstance(holder, GzipFileHandle) or position.is_in(holder):
                return self._chunk(data, holder, position.mtime_ns) if data else None
            self._take(find_holder())
        return None

    def _take(self, holder: FileHandle | None) -> None:
        if self._holder:
            self._holder.close()
        self._holder = holder

    def _chunk(self, data: bytes, file: FileHandle, at_ns: int) -> Chunk:
        chunk = Chunk(data, at_ns / 1e9, history=self._history)
        if self._offset == self._start:
            former, self._opening = self._opening, Position().after(b"", data, file)
            if former.length:
                chunk = chunk._replace(restart=not former.goes_on_in(data), rotated=True)
        self._offset += len(data)
        return chunk
