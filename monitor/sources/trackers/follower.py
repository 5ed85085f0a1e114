"""Following a run that is no byte stream."""

import time

from monitor.sources.chunk import Chunk, trouble_of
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
            rows, new, lag = self._source.read(old.cursor)
        except StoreBusyError as error:
            self._busy_since = self._busy_since or time.monotonic()
            if time.monotonic() - self._busy_since > _BUSY_SECONDS:
                self.trouble = str(error.strerror)
            return None
        except OSError as error:
            self.trouble = trouble_of(error)
            return None
        self.trouble, self._busy_since, self.lag = "", None, lag
        if new.cursor == old.cursor:
            return None
        self.position = new._replace(history=old.history if lag else min(old.history, new.offset))
        if not (rows.items or rows.damaged or lag):
            return None
        self.written_at = new.mtime_ns / 1e9
        return Chunk(
            rows, self.written_at, history=old.offset < old.history, position=self.position
        )
