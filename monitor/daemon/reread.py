"""Reading a run's files again, so that it ends up believing what its receivers were told."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from monitor.core import clock
from monitor.core.model import Incident, IncidentChange
from monitor.core.naming import holds_errors
from monitor.daemon.backfill import BackfillFilter
from monitor.daemon.inputs import RunInput, RunInputs
from monitor.daemon.stored_run import StoredRun
from monitor.notify.notification_log import Told
from monitor.pipeline.pipeline import Pipeline
from monitor.sources.chunk import Chunk
from monitor.sources.follower import Follower
from monitor.sources.position import Position
from monitor.sources.trackers.follower import RowFollower

#: Other files may be written for so long after the error that ended their job.
_FLUSH_SECONDS = 30


class Rereader:
    """Of one run. Only `next_chunk` reads files; the rest is called under the run's lock."""

    def __init__(self, stored: StoredRun, inputs: RunInputs) -> None:
        self.replaying = False  #: What is read again is news, and not history.
        self._stored, self._inputs = stored, inputs

    def begin(self, replay: bool) -> None:
        """For a new pipeline."""
        backfill, self.replaying = self._stored.backfill, replay
        backfill.held, backfill.withheld = [], 0
        if replay:
            backfill.release_at = 0.0
        self.rewind(dict(self._stored.files))

    def rewind(self, files: Mapping[str, tuple[str, Position]]) -> None:
        """Have these files give again what lies before their positions."""
        self._stored.rereading = True
        for path, (name, position) in files.items():
            if position.cursor:
                history = max(position.offset, position.history)
                position = Position(history=history, mtime_ns=position.mtime_ns)
            if self.replaying:
                position = position._replace(history=0)
            source = self._inputs.add(path, name, position).source
            self._stored.files[path] = (name, position)
            if isinstance(source, Follower) and position.offset:
                source.rewind(history=not self.replaying)

    def next_chunk(self, now: float) -> tuple[RunInput, Chunk | None] | None:
        """No chunk while the input is being copied over itself. None if no input has more."""
        for each in _rewound(self._inputs):
            chunk = each.poll(now, draining=True)
            if chunk or (each.lag and not each.source.trouble):
                return each, chunk
        return None

    @property
    def is_due_to_finish(self) -> bool:
        return self._stored.rereading and not _rewound(self._inputs, readable=True)

    def finish(
        self, pipeline: Pipeline, told: Told, unsent: Iterable[IncidentChange], now: float
    ) -> list[IncidentChange]:
        """Have the pipeline go on with what was sent. Gives what the outbox must learn of that.

        `unsent` are the changes that the outbox is yet to be given.
        """
        changes = _adopt(pipeline, self._stored.backfill, told, unsent, now)
        self._stored.finish_told &= pipeline.evaluator.status == "finished"
        self._stored.rereading = self.replaying = False
        return changes


def shifted(incident: Incident, seconds: int) -> Incident:
    """With its times on another clock."""
    start, end = incident.started_at, incident.ended_at
    return replace(incident, started_at=start and start + seconds, ended_at=end and end + seconds)


def _rewound(inputs: Iterable[RunInput], readable: bool = False) -> list[RunInput]:
    """The inputs that have yet to give again what was read of them, in the order to read them."""
    inputs = list(inputs)
    latest = max((each.source.written_at for each in inputs), default=0.0)

    def is_recent(each: RunInput) -> bool:
        """An old error that is read after the steps that followed it would be a new crash."""
        return not holds_errors(each.name) or each.source.written_at > latest - _FLUSH_SECONDS

    behind = [
        each for each in inputs if _is_behind(each) and not (readable and each.source.trouble)
    ]
    return sorted(behind, key=is_recent)


def _is_behind(each: RunInput) -> bool:
    source = each.source
    if isinstance(source, RowFollower):
        return bool(source.lag) and source.position.offset < source.position.history
    return isinstance(source, Follower) and source.rereading


def _adopt(
    pipeline: Pipeline,
    backfill: BackfillFilter,
    told: Told,
    unsent: Iterable[IncidentChange],
    now: float,
) -> list[IncidentChange]:
    latest = {each.id: each for each in (*told.active, *(change.incident for change in unsent))}
    used = told.ended | latest.keys()
    ended = told.ended | {each.id for each in latest.values() if not each.active}
    was_open = [each for each in latest.values() if each.id not in ended]
    sent = {each.key: each.id for each in was_open}
    sent |= {key: id_ for key, id_ in backfill.sent.items() if id_ not in ended}
    pipeline.adopt(sent, [shifted(each, -clock.lead()) for each in was_open], used)
    backfill.adopted(pipeline.incidents, [*sent.values(), *(each.id for each in was_open)])
    known, changes = {i.id: shifted(i, clock.lead()) for i in pipeline.incidents}, []
    for old in was_open:
        new = known.get(old.id)
        if new and new.active:
            changes += [IncidentChange("escalated", new)] * (new != old)
        else:
            reason, step = (new.end_reason, new.end_step) if new else ("expired", None)
            over = replace(old, end_reason=reason, end_step=step, ended_at=clock.to_wall(now))
            changes.append(IncidentChange("ended", over))
    return changes
