"""The files and pipes of one run, and the order in which they are read."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from monitor.core.naming import holds_errors, reading_order
from monitor.parse.decode.encodings import GZIP_MAGIC, GzipCutter
from monitor.sources.chunk import GONE, Chunk
from monitor.sources.follower import Follower
from monitor.sources.pipe import PipeReader
from monitor.sources.position import Position
from monitor.sources.trackers.follower import RowFollower
from monitor.sources.trackers.sources import row_source

#: A file that has been silent for so long is polled only so often.
_IDLE_SECONDS, _IDLE_POLL_SECONDS = 3600, 2.0


@dataclass(slots=True, eq=False)
class RunInput:
    path: str  #: Absolute.
    name: str  #: As it was found, and as the pipeline knows it.
    source: Follower | RowFollower | PipeReader
    ahead: Chunk | None = None  #: Read, and not yet given out.
    poll_at: float = 0.0  #: On the monotonic clock, as is `gone_since`.
    gone_since: float | None = None
    is_compressed: bool = False
    _cutter: GzipCutter = field(default_factory=GzipCutter)
    _rest: Chunk | None = None  # Of a compressed chunk, which is given out a piece at a time.

    @property
    def lag(self) -> int:
        rest = self._rest
        return self.source.lag + (len(rest.data) if rest else 0)

    @property
    def ended(self) -> bool:
        return self.source.ended and not self._rest

    def poll(self, now: float, draining: bool) -> Chunk | None:
        chunk, self._rest = self._rest or self._read(now, draining), None
        if not (chunk and isinstance(chunk.data, bytes)):
            return chunk
        if chunk.restart:
            self._cutter = GzipCutter()
        if chunk.position and chunk.position.length == len(chunk.data):
            self.is_compressed |= chunk.data.startswith(GZIP_MAGIC)
        piece = next(self._cutter.cut(chunk.data), b"")
        if rest := chunk.data[len(piece) :]:
            self._rest = chunk._replace(data=rest, restart=False, rotated=False)
            return chunk._replace(data=piece, position=None)
        return chunk

    def _read(self, now: float, draining: bool) -> Chunk | None:
        steady = time.monotonic()
        if steady < self.poll_at and not draining:
            return None
        source = self.source
        chunk = source.poll(may_wait=not draining)
        idle = not chunk and time.time() - source.written_at > _IDLE_SECONDS
        self.poll_at = steady + _IDLE_POLL_SECONDS if idle else 0.0
        self.gone_since = (self.gone_since or steady) if source.trouble == GONE else None
        return chunk


class RunInputs:
    def __init__(self) -> None:
        self._all: tuple[RunInput, ...] = ()
        self._errors: tuple[RunInput, ...] = ()

    def __iter__(self) -> Iterator[RunInput]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)

    def add(self, path: str, name: str, position: Position | None) -> RunInput:
        """Without a position, it is a pipe."""
        source = PipeReader(name) if position is None else _follower(path, position)
        added = RunInput(path, name, source)
        self._arrange([*(each for each in self if each.path != path), added])
        return added

    def remove(self, gone: RunInput) -> None:
        self._arrange([each for each in self if each is not gone])

    def read(self, now: float, draining: bool) -> Iterator[tuple[RunInput, Chunk | None]]:
        """One chunk of each input, in order. Stop at an input that has more."""
        # Errors are read first and given last: a step that was written before a crash, but read
        # after it, would pass for a recovery.
        for each in self._errors:
            each.ahead = each.ahead or each.poll(now, draining)
        for each in self._all:
            if self._errors and each in self._errors:
                chunk, each.ahead = each.ahead, None
                yield each, chunk
            else:
                yield each, each.poll(now, draining)

    @property
    def followers(self) -> list[Follower]:
        return [each.source for each in self._all if isinstance(each.source, Follower)]

    @property
    def pipes(self) -> list[str]:
        return [each.name for each in self._all if isinstance(each.source, PipeReader)]

    @property
    def ended(self) -> bool:
        """Whether they are all pipes that have been closed and emptied."""
        return bool(self._all) and all(each.ended for each in self._all)

    def trouble(self, wanted: bool) -> str:
        """Why one cannot be read. Deletion counts if all are gone, and they are `wanted`."""
        gone = 0
        for each in self._all:
            if each.gone_since:
                gone += 1
            elif each.source.trouble:
                return f"{each.name}: {each.source.trouble}"
        return f"{self._all[-1].name}: {GONE}" if wanted and 0 < gone == len(self._all) else ""

    def _arrange(self, inputs: list[RunInput]) -> None:
        self._all = tuple(sorted(inputs, key=lambda each: reading_order(each.name)))
        self._errors = tuple(each for each in self._all[1:] if holds_errors(each.name))


def _follower(path: str, position: Position) -> Follower | RowFollower:
    rows = row_source(path)
    return RowFollower(rows, position) if rows else Follower(path, position)
