"""Following a run that is no byte stream."""

import time

from monitor.sources.chunk import GONE, Chunk
from monitor.sources.position import Position
from monitor.sources.trackers.base import RowSource, StoreBusyError

#: A store that has been locked for so long is reported.
_BUSY_SECONDS = 60


class RowFollower:
    ended = False

    def __init__(self, source: RowSource, position: Position) -> None:
        self.position = position
        self.trouble = ""
        self.lag = max(position.history - position.offset, 0)
        self.written_at = position.mtime_ns / 1e9
        self._source = source
        self._busy_since: float | None = None

    @property
    def rereading(self) -> bool:
        """Whether it has yet to give rows that are history."""
        return bool(self.lag) and self.position.offset < self.position.history

    def poll(self, may_wait: bool = True) -> Chunk | None:
        old = self.position
        try:
            if not (self.trouble or self._source.changed()):
                return None
            batch = self._source.read(old.cursor)
        except StoreBusyError as error:
            self._busy_since = self._busy_since or time.monotonic()
            if time.monotonic() - self._busy_since > _BUSY_SECONDS:
                self.trouble = str(error.strerror)
            return None
        except OSError as error:
            gone = isinstance(error, FileNotFoundError)
            self.trouble = GONE if gone else error.strerror or "it cannot be read"
            return None
        self.trouble, self._busy_since, self.lag = "", None, batch.lag
        if batch.cursor == old.cursor:
            return None
        history = old.history if batch.lag else min(old.history, batch.offset)
        mtime_ns = batch.extent.mtime_ns
        self.position = Position(batch.offset, 0, history, mtime_ns=mtime_ns, cursor=batch.cursor)
        if not (batch.rows.items or batch.rows.damaged or batch.lag):
            return None
        self.written_at = mtime_ns / 1e9
        was_there = old.offset < old.history
        return Chunk(batch.rows, self.written_at, history=was_there, position=self.position)
