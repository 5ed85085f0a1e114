"""One watched run: its files, its pipeline, and what has yet to be saved and sent."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from monitor.daemon.console import announce, chatter, describe, log
from monitor.daemon.record import Record, pack, unpack
from monitor.daemon.rota import Left
from monitor.daemon.setup import Assignment
from monitor.model import Change, Incident, RunIdentity
from monitor.pipeline import Pipeline
from monitor.report import RunReport
from monitor.snapshot import SnapshotError
from monitor.store import Row
from monitor.tail.follower import Follower
from monitor.tail.naming import natural_order
from monitor.tail.position import Position
from monitor.tail.source import GONE, Chunk
from monitor.tail.stream import Stream

_TICK_SECONDS = 1.0
_IDLE_SECONDS, _IDLE_POLL_SECONDS = 3600, 2.0
#: How long a deleted file is waited for.
GONE_SECONDS = 600


@dataclass(slots=True)
class Input:
    path: str  #: Absolute.
    name: str  #: As it was found, and as the pipeline knows it.
    source: Follower | Stream
    poll_at: float = 0.0
    gone_since: float | None = None


class Update(NamedTuple):
    """What one transaction does for a run."""

    identity: RunIdentity
    changes: list[Change]
    row: Row | None  #: None: forget the run.
    reread: list[Incident] | None  #: All its incidents, once its log has been read again.


class Run:
    """One thread at a time visits it. Files are read outside the lock, so nothing waits on them."""

    def __init__(
        self, assignment: Assignment, record: Record, notify: Callable[["Run"], None]
    ) -> None:
        """`notify` is called when there is something to save and send at once."""
        self.assignment, self.record = assignment, record
        self.name = assignment.found.identity.name
        self.inputs: list[Input] = []
        self.fault = ""  #: Why it cannot be read, where no input says so.
        self.dirty = self.retired = False
        self._notify = notify
        self._lock = threading.RLock()
        self._stored: Row | None = None
        self._loaded: Pipeline | None = None
        self._judged_by = assignment
        self._changes: list[Change] = []
        self._reread: list[Incident] | None = None
        self._report: RunReport | None = None
        self._trouble: str | None = None
        self._tick_at = 0.0
        self._described: list[str] = []
        self._describe_at: float | None = 0.0
        self._describe_gap = 0.25
        self._withheld = record.gate.withheld + len(record.gate.held)
        self._failed = False

    def resume(self, row: Row, replay: bool) -> None:
        """Carry on from the stored state, which is unpacked only when the run is first visited."""
        gate = self.record.gate
        self._stored = row
        for path, (name, position) in self.record.files.items():
            self.add(path, name, Follower(path, position))
        if replay and (gate.withheld or gate.held):
            gate.release_at = 0.0
            self._read_again(replay=True)
        elif self.record.reading != self.assignment.reading:
            self._read_again()

    def add(self, path: str, name: str, source: Follower | Stream) -> None:
        with self._lock:
            inputs = [*self.inputs, Input(path, name, source)]
            self.inputs = sorted(inputs, key=lambda each: natural_order(each.name))
            if isinstance(source, Follower):
                self.record.files[path] = (name, source.position)

    @property
    def group(self) -> int:
        source = self.inputs[0].source if self.inputs else None
        return source.device if isinstance(source, Follower) else 0

    @property
    def trouble(self) -> str:
        return self._trouble or ""

    @property
    def status(self) -> str:
        return self._loaded.judge.status if self._loaded else "running"

    @property
    def in_training(self) -> bool:
        """Whether its silence would be news."""
        if self.record.gate.dormant or (self._loaded and not self._loaded.reader.records):
            return False
        return self.status in ("running", "stalled")

    def visit(self, hurry: bool) -> Left:
        if self._loaded is None or self._judged_by is not self.assignment:
            self._load()
        now = time.time()
        for each in self.inputs:
            if now < each.poll_at and not hurry:
                continue
            source = each.source
            if chunk := source.poll(patient=not hurry):
                self._feed(each, chunk)
                if source.lag:
                    return Left.HISTORY if chunk.history else Left.NEWS
            elif isinstance(source, Follower):
                self._note_idle(each, source, now)
        if now >= self._tick_at or now < self._tick_at - _TICK_SECONDS:
            self.tick(now)
        if self._describe_at is not None and now >= self._describe_at:
            self._describe(now)
        return Left.NOTHING

    def tick(self, now: float, hung: str = "") -> None:
        """Let time pass. The run has been read to its end, unless it is `hung`."""
        with self._lock:
            pipeline, gate = self._loaded, self.record.gate
            if pipeline is None:
                return
            self._tick_at = now + _TICK_SECONDS
            trouble = hung or self.fault or self._input_trouble()
            if trouble != self._trouble:
                if trouble and not self.fault:
                    chatter.warning("%s: cannot read %s", self.name, trouble)
                elif self._trouble and not trouble and self.inputs:
                    chatter.info("%s: it can be read again", self.name)
                self._trouble = trouble
                self._take(pipeline.unreadable(trouble, now))
            self._take(pipeline.tick(now))
            if gate.held and not hung:
                self._tell(gate.release(pipeline.incidents, now))
            if self.record.rereading and not hung:
                self.record.rereading = False
                self._reread = gate.settle(pipeline.incidents)
                self._notify(self)

    def end(self, job_over: bool) -> None:
        """No more input will come."""
        with self._lock:
            if self._loaded:
                self._take(self._loaded.end(time.time(), job_over))
                self._report, self.dirty = None, True
                self._describe(time.time())

    def retire(self) -> None:
        """End its incidents, and have the store forget it."""
        with self._lock:
            if self._loaded:
                now = time.time()
                if self.record.stand_in and not self.fault:
                    self._take(self._loaded.unreadable("", now))
                self._take(self._loaded.expire(now))
            self.retired = True
            self._notify(self)

    def drop(self, gone: Input) -> None:
        with self._lock:
            self.inputs = [each for each in self.inputs if each is not gone]
            self.record.files.pop(gone.path, None)
            if self._loaded:
                self._take(self._loaded.close(gone.name, time.time()))
            self._report, self.dirty = None, True

    def report(self, points: bool = False) -> RunReport:
        with self._lock:
            if self._loaded is None:
                identity = self.assignment.found.identity
                report = RunReport(run=self.name, labels=identity.labels)
            elif points or self._report is None:
                report = self._loaded.report(points)
            else:
                report = self._report
            lag = sum(each.source.lag for each in self.inputs)
            names = [each.name for each in self.inputs]
            if lag != report.lag_bytes or names != report.paths:
                path = report.path if report.path in names else next(iter(names), None)
                report = replace(report, lag_bytes=lag, paths=names, path=path)
            if self.record.gate.aliases:
                report = replace(
                    report, incidents=[*map(self.record.gate.as_sent, report.incidents)]
                )
            if self._loaded and not points:
                self._report = report
            return report

    def update(self) -> Update:
        """Take what is to be saved and sent. The positions in it agree with the snapshot."""
        with self._lock:
            row = None
            if not self.retired:
                blob = self._stored.snapshot if self._stored else None
                if self._loaded:
                    blob = pack(self._loaded.snapshot(self._judged_by.profile))
                row = Row(self.name, self.record.encode(), blob)
            update = Update(self.assignment.found.identity, self._changes, row, self._reread)
            self._changes, self._reread, self.dirty = [], None, False
            return update

    def _load(self) -> None:
        """Make the pipeline, or bring it under the settings that are now in force."""
        with self._lock:
            old, new = self._judged_by, self.assignment
            if self._loaded and (old.reading, old.judging) == (new.reading, new.judging):
                self._judged_by = new._replace(profile=old.profile)
                self.assignment = self._judged_by
                return
            try:
                if old.reading != new.reading:
                    self._read_again()
                elif self._loaded:
                    self._loaded = Pipeline.restore(self._loaded.snapshot(old.profile), new.profile)
                elif self._stored and self._stored.snapshot:
                    self._loaded = Pipeline.restore(unpack(self._stored.snapshot), new.profile)
            except SnapshotError as error:
                chatter.info(
                    "%s: reading the log again; its snapshot is no use: %s", self.name, error
                )
                self._read_again()
            self._loaded = self._loaded or Pipeline(new.found.identity, new.profile)
            self._loaded.identity = new.found.identity
            self.record.reading = new.reading
            self._judged_by, self._stored, self._report, self.dirty = new, None, None, True

    def _read_again(self, replay: bool = False) -> None:
        """Start from nothing. What was read before is history, so it is not sent a second time."""
        record = self.record
        self._loaded = self._stored = self._trouble = None
        record.rereading, record.gate.held, record.gate.withheld = True, [], 0
        record.gate.aliases = {}
        self._withheld = 0 if replay else 1 << 62
        for each in self.inputs:
            if isinstance(each.source, Follower):
                old = each.source.position
                position = Position(history=0 if replay else max(old.offset, old.history))
                each.source.close()
                each.source = Follower(each.path, position)
                record.files[each.path] = (each.name, position)

    def _feed(self, each: Input, chunk: Chunk) -> None:
        with self._lock:
            pipeline, record, source = self._loaded, self.record, each.source
            if pipeline is None:
                return
            now = time.time()
            # A file server's clock may differ from ours, so it is asked only about the past.
            past = chunk.history or self._trouble is None
            when = min(chunk.written_at, now) if past else now
            record.written_at = max(record.written_at, when)
            records, rotated = pipeline.reader.records, False
            if isinstance(source, Follower):
                rotated = (
                    source.position.offset - len(chunk.data) != record.files[each.path][1].offset
                )
                record.files[each.path] = (each.name, source.position)
            if not chunk.history:
                record.gate.wake(now)
            try:
                if chunk.restart:
                    self._take(pipeline.restart(each.name, when), chunk.history)
                self._take(pipeline.feed(each.name, chunk.data, when), chunk.history)
                self.fault = ""
            except Exception as error:  # A fault of ours in one run must stop no other.
                self.fault = f"{each.name}: runvitals failed on it ({type(error).__name__})"
                log.error("%s: cannot read %s", self.name, self.fault, exc_info=not self._failed)
                self._failed = True
            if not chunk.history and pipeline.reader.records != records:
                record.gate.wake(now, stepped=True)
            if record.gate.held and not any(
                at.offset < at.history for _, at in record.files.values()
            ):
                self._tell(record.gate.release(pipeline.incidents, now))
            self._report, self.dirty, each.poll_at, each.gone_since = None, True, 0.0, None
            if self._describe_at is None:
                self._describe_at = now + self._describe_gap
            if rotated or chunk.restart and not each.name.endswith(".json"):
                self._notify(self)  # What came before can no longer be read again.

    def _note_idle(self, each: Input, source: Follower, now: float) -> None:
        if now - source.written_at > _IDLE_SECONDS:
            each.poll_at = now + _IDLE_POLL_SECONDS
        elif source.trouble and source.written_at > self.record.written_at:
            self.record.gate.wake(now, stepped=True)  # It is being written, and we cannot see it.
        each.gone_since = (each.gone_since or now) if source.trouble == GONE else None
        stored = self.record.files.get(each.path)
        if stored and stored[1] is not source.position:
            with self._lock:
                self.record.files[each.path] = (each.name, source.position)
                self.dirty = True

    def _input_trouble(self) -> str:
        for each in self.inputs:
            trouble = each.source.trouble
            if trouble and trouble != GONE:
                return f"{each.name}: {trouble}"
        if self.inputs and all(each.gone_since for each in self.inputs) and self.in_training:
            return f"{self.inputs[-1].name}: {GONE}"
        return ""

    def _take(self, changes: list[Change], history: bool = False) -> None:
        if changes:
            self._report, self.dirty = None, True
            self._tell(self.record.gate.sift(changes, history))

    def _tell(self, news: list[Change]) -> None:
        if news and not self.retired:
            for change in news:
                announce(self.name, change)
            self._changes += news
            if any(change.incident.is_alert for change in news):
                self._notify(self)

    def _describe(self, now: float) -> None:
        """Say what has been recognised, and look for news of that kind ever less often."""
        with self._lock:
            self._describe_at, self._describe_gap = None, min(self._describe_gap * 2, 60)
            if not self._loaded or not self.inputs or self._trouble:
                return
            report, gate = self.report(), self.record.gate
            empty = not self.record.written_at or (
                bool(self.record.files)
                and not any(at.offset for _, at in self.record.files.values())
            )
            lines = describe(report, self._loaded.reader.lines, empty)
            for line in lines:
                if line not in self._described:
                    chatter.info("%s: %s: %s", self.name, report.path, line)
            self._described = lines
            held = sum(i.is_alert and i.id in gate.held for i in report.incidents)
            if gate.withheld + held > self._withheld:
                self._withheld = count = gate.withheld + held
                what = (
                    "1 alert in its history was"
                    if count == 1
                    else f"{count} alerts in its history were"
                )
                chatter.info("%s: %s not sent; --replay sends everything", self.name, what)
