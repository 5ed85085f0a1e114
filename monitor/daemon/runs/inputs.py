"""The files and pipes of one run: the order in which they are read, and how far that has come."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from monitor.core import clock
from monitor.core.naming import holds_errors, reading_order
from monitor.daemon.runs.stored_run import StoredRun
from monitor.parse.decode.encodings import GZIP_MAGIC, GzipCutter
from monitor.sources.chunk import GONE, Chunk
from monitor.sources.follower import Follower
from monitor.sources.pipe import PipeReader
from monitor.sources.position import Position
from monitor.sources.trackers.follower import RowFollower
from monitor.sources.trackers.sources import row_source

#: A file that has been silent for so long is polled only so often.
_IDLE_SECONDS, _IDLE_POLL_SECONDS = 3600, 2.0
#: Other files may be written for so long after the error that ended their job.
_FLUSH_SECONDS = 30


@dataclass(slots=True, eq=False)
class RunInput:
    path: str  #: Absolute.
    name: str  #: As it was found, and as the pipeline knows it.
    source: Follower | RowFollower | PipeReader
    ahead: Chunk | None = None  #: Read, and not yet given out.
    gone_since: float | None = None
    is_compressed: bool = False
    _poll_at: float = 0.0
    _cutter: GzipCutter = field(default_factory=GzipCutter)
    _rest: Chunk | None = None  # Of a compressed chunk, which is given out a piece at a time.

    @property
    def lag(self) -> int:
        return self.source.lag + (len(self._rest.data) if self._rest else 0)

    def poll(self, now: float, draining: bool) -> Chunk | None:
        source, chunk, self._rest = self.source, self._rest, None
        if not chunk and (draining or now >= self._poll_at):
            chunk = source.poll(not draining)
            idle = not chunk and time.time() - source.written_at > _IDLE_SECONDS
            self._poll_at = now + _IDLE_POLL_SECONDS if idle else 0.0
            self.gone_since = (self.gone_since or now) if source.trouble == GONE else None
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


class RunInputs:
    """Only `read` and `read_again` touch files. The rest is called under the run's lock."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored = stored
        self.replaying = False  #: What is read again is news, and not history.
        #: In the order of reading. It is replaced and never changed, so any thread may go over it.
        self.all: list[RunInput] = []
        for path, (name, position) in list(stored.files.items()):
            self.add(path, name, position)

    def add(self, path: str, name: str, position: Position | None) -> None:
        """Without a position, it is a pipe."""
        source: Follower | RowFollower | PipeReader
        if position is None:
            source = PipeReader(name)
        else:
            rows = row_source(path)
            source = RowFollower(rows, position) if rows else Follower(path, position)
            self._stored.files[path] = (name, position)
        others = (each for each in self.all if each.path != path)
        inputs = [*others, RunInput(path, name, source)]
        self.all = sorted(inputs, key=lambda each: reading_order(each.name))

    def remove(self, gone: RunInput) -> None:
        self._stored.files.pop(gone.path, None)
        self.all = [each for each in self.all if each.path != gone.path]

    def read(self, now: float, draining: bool) -> Iterator[tuple[RunInput, Chunk | None]]:
        """One chunk of each input, in order. Stop at an input that has more."""
        # Errors are read first and given last: a step that was written before a crash, but read
        # after it, would pass for a recovery.
        errors = [each for each in self.all[1:] if holds_errors(each.name)]
        for each in errors:
            each.ahead = each.ahead or each.poll(now, draining)
        for each in self.all:
            chunk, each.ahead = each.ahead, None
            yield each, chunk if chunk or each in errors else each.poll(now, draining)

    def rewind(self, replay: bool) -> None:
        """Have the files give again what lies before their positions: as history, or as news."""
        self.replaying = replay
        for path, (name, position) in list(self._stored.files.items()):
            if position.cursor:
                history = max(position.offset, position.history)
                position = Position(history=history, mtime_ns=position.mtime_ns)
            self.add(path, name, position._replace(history=0) if replay else position)
        for follower in self.followers:
            if follower.position.offset:
                follower.rewind(history=not replay)

    def read_again(self, now: float) -> tuple[RunInput, Chunk | None] | None:
        """After `rewind`. No chunk while a file is being copied over; None if none has more."""
        latest = max((each.source.written_at for each in self.all), default=0.0)

        def is_recent(each: RunInput) -> bool:
            """An old error that is read after the steps that followed it would be a new crash."""
            return not holds_errors(each.name) or each.source.written_at > latest - _FLUSH_SECONDS

        for each in sorted((each for each in self.all if each.source.rereading), key=is_recent):
            chunk = each.poll(now, draining=True)
            if chunk or (each.lag and not each.source.trouble):
                return each, chunk
        return None

    def note_written(self, at: float) -> None:
        self._stored.written_at = max(self._stored.written_at, min(at, clock.now()))

    @property
    def lag(self) -> int:
        return sum(each.lag for each in self.all)

    @property
    def followers(self) -> list[Follower]:
        return [each.source for each in self.all if isinstance(each.source, Follower)]

    @property
    def pipes(self) -> list[str]:
        return [each.name for each in self.all if isinstance(each.source, PipeReader)]

    @property
    def ended(self) -> bool:
        """Whether they are all pipes that have been closed and emptied."""
        return bool(self.all) and all(each.source.ended and not each.lag for each in self.all)

    def trouble(self, wanted: bool) -> str:
        """Why one cannot be read. Deletion counts if all are gone, and they are `wanted`."""
        for each in self.all:
            if each.source.trouble and not each.gone_since:
                return f"{each.name}: {each.source.trouble}"
        all_gone = self.all and all(each.gone_since for each in self.all)
        return f"{self.all[-1].name}: {GONE}" if wanted and all_gone else ""
