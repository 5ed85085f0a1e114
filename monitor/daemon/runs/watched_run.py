"""One watched run: it guards its pipeline, and keeps what comes of that for the saver.

`reading.py` feeds it from its inputs, and `restoring.py` brings its pipeline back.
"""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from enum import IntEnum, auto
from typing import Protocol

from monitor.core import clock
from monitor.core.events import Event, SiblingsCompared
from monitor.core.model import Incident, IncidentChange, RunIdentity
from monitor.core.run_summary import RunSummary
from monitor.daemon.loaded_config import RunConfig
from monitor.daemon.run_job import RunJob
from monitor.daemon.runs.inputs import RunInput, RunInputs
from monitor.daemon.runs.outgoing import Unsaved, shifted
from monitor.daemon.runs.pace import Pace
from monitor.daemon.runs.reporting import report_of
from monitor.daemon.runs.run_logger import RunLogger
from monitor.daemon.runs.stored_run import StoredRun
from monitor.notify.notification_log import Told
from monitor.pipeline.pipeline import Pipeline
from monitor.reports.report import RunReport
from monitor.sources.position import Position

#: A file with no steps among logs that has been silent for so long is a note, and no fault.
_STRAY_SECONDS = 120

#: Is given the changes to a run's incidents, and gives those to send.
Screen = Callable[["WatchedRun", list[IncidentChange]], list[IncidentChange]]
#: Is given the pipeline and the time.
_PipelineCall = Callable[[Pipeline, float], list[IncidentChange]]


class Phase(IntEnum):
    """A run goes down this list. Only new settings for reading send it back, to `REREADING`."""

    STORED = auto()  #: Its snapshot is loaded at the first poll, so that start-up is quick.
    REREADING = auto()  #: It has no snapshot, and reads its files again up to their positions.
    CATCHING_UP = auto()  #: It has yet to be read to its end, so no time passes for it.
    LIVE = auto()
    ENDED = auto()  #: No more input will come.
    RETIRED = auto()  #: The store is yet to forget it.
    GONE = auto()  #: It is forgotten, or other runs go on with its files.


class Saver(Protocol):
    def save_soon(self, run: "WatchedRun") -> None:
        """There is something to save and send at once."""

    def told(self, names: Collection[str]) -> Told: ...


class WatchedRun:
    """Any thread may call it. Whoever changes one of its attributes holds `lock`."""

    def __init__(
        self,
        config: RunConfig,
        stored: StoredRun,
        saver: Saver,
        phase: Phase = Phase.CATCHING_UP,
        snapshot: bytes | None = None,
    ) -> None:
        self.name, self.config = config.found.identity.name, config
        self.stored, self.phase = stored, phase
        self.lock = threading.RLock()
        self.inputs, self.job, self.unsaved = RunInputs(stored), RunJob(stored), Unsaved()
        self.trouble = ""  #: Why it cannot be read.
        self.dirty = False
        self.answers = 0  #: How often the person on call has answered one of its alerts.
        self.silence = 0.0  #: In seconds, when it was last read to its end.
        #: Its PATH also gives runs that have steps, or that may prove to after a restart.
        self.among_logs = bool(stored.files)
        self.ending: list[Event] = []  #: How its job ended; told when its input has ended too.
        self.screen: Screen | None = None
        self.holds = 0  #: Alerts that are being added to. Until they are whole, it is not saved.
        self.saver, self.snapshot = saver, snapshot
        self.applied = config  #: The one that the pipeline is under.
        #: It is fed only through `apply`.
        self.pipeline = Pipeline(self.identity, config.profile, launch=stored.launch)
        self.logger, self.pace = RunLogger(self.name, stored.backfill), Pace()
        self._report: tuple[object, RunReport] | None = None
        self.ticked_at = 0.0
        self.failure = ""  #: A fault of ours, since which nothing has been read.

    @property
    def identity(self) -> RunIdentity:
        return self.config.found.identity

    @property
    def group(self) -> int:
        return next((follower.device for follower in self.inputs.followers), 0)

    @property
    def over(self) -> bool:
        return self.pipeline.evaluator.status not in ("running", "stalled")

    @property
    def has_caught_up(self) -> bool:
        return self.phase >= Phase.LIVE

    @property
    def may_have_steps(self) -> bool:
        return not self.has_caught_up or self.pipeline.reader.records > 0

    @property
    def in_training(self) -> bool:
        """Whether its silence would call for an alert."""
        return self.may_have_steps and not (self.stored.backfill.dormant or self.over)

    @property
    def reported_silent(self) -> bool:
        """Whether it has stalled, or has gone blind for want of its files."""
        kinds = ("stall", "blind") if self.trouble else ("stall",)
        is_silent = any(each.active and each.kind in kinds for each in self.pipeline.incidents)
        return is_silent and self.phase is Phase.LIVE and not self.inputs.pipes

    def add(self, path: str, name: str, position: Position | None, header: bytes = b"") -> None:
        """A table that is to be read from its middle needs its `header`."""
        with self.lock:
            if header:
                self.apply(lambda pipeline, now: pipeline.feed(name, header, now))
            self.inputs.add(path, name, position)
            self.mark_changed()

    def drop(self, gone: RunInput) -> None:
        with self.lock:
            self.inputs.remove(gone)
            self._change(lambda pipeline, now: pipeline.close(gone.name, now))

    def reconfigure(self, config: RunConfig) -> None:
        """Settings that differ from those in force are applied at the next poll."""
        self.stored.pattern = config.found.pattern
        if (self.config.reading, self.config.judging) != (config.reading, config.judging):
            self.config = config

    def set_fault(self, fault: str) -> None:
        self.stored.fault, self._report = fault, None

    def tick(self, hung: str = "") -> None:
        """Let time pass. The run has been read to its end, unless a read has `hung`."""
        with self.lock:
            now, stored, reader = clock.now(), self.stored, self.pipeline.reader
            self.ticked_at, self.silence = now, now - max(stored.written_at, stored.seen_at)
            trouble = hung or self.failure or self.inputs.trouble(self.in_training) or stored.fault
            if trouble != self.trouble or self.phase is Phase.CATCHING_UP:
                if not stored.is_placeholder:
                    self.logger.trouble(self.trouble, trouble)
                self.trouble, self._report = trouble, None
                self.apply(lambda pipeline, now: pipeline.unreadable(trouble, now))
            is_quiet = self.among_logs and now - stored.written_at > _STRAY_SECONDS
            is_stray = is_quiet and not (reader.records or reader.trainer)
            self.apply(lambda pipeline, now: pipeline.tick(now, is_stray))

    def note_pause(self, seconds: float) -> None:
        """The daemon has read nothing for so long."""
        with self.lock:
            self.pipeline.resume(clock.now(), seconds)

    def observe(self, event: Event) -> None:
        """Tell the pipeline something of the job itself, at once."""
        self._change(lambda pipeline, now: pipeline.observe(event, now))

    def compared(self, standing: SiblingsCompared) -> None:
        self._change(lambda pipeline, now: pipeline.compared(standing, now))

    def end(self) -> None:
        """No more input will come."""
        with self.lock:
            if self.phase < Phase.ENDED:
                for event in self.ending:
                    self.observe(event)
                self._change(lambda pipeline, now: pipeline.end(now, self.applied.job_over))
                self.phase = Phase.ENDED
                self.describe(caught_up=True)
                self.tell_if_finished(clock.now())

    def retire(self) -> None:
        """End its incidents, and have the store forget it."""
        with self.lock:
            if self.stored.is_placeholder and not self.stored.fault:
                self.apply(lambda pipeline, now: pipeline.unreadable("", now))
            self.apply(lambda pipeline, now: pipeline.expire(now))
            self.phase = Phase.RETIRED
            self.saver.save_soon(self)

    def abandon(self) -> None:
        """Stop reading and judging, and end nothing: other runs go on with its files."""
        with self.lock:
            self.phase = Phase.GONE

    def summary(self) -> RunSummary | None:
        """None until it has caught up with its log."""
        with self.lock:
            return self.pipeline.summary() if self.has_caught_up else None

    def report(self, points: bool = False) -> RunReport:
        """Without `points`, it is kept until something changes."""
        with self.lock:
            parts = self.pipeline, self.labelled(), self.stored, self.inputs, self.pace
            if points:
                return report_of(*parts, self.trouble, points)
            basis = self.inputs.lag, clock.lead()
            if not (self._report and self._report[0] == basis):
                self._report = basis, report_of(*parts, self.trouble, points)
            return self._report[1]

    def tell_if_finished(self, now: float) -> None:
        stored, ended, own_job = self.stored, self.phase is Phase.ENDED, bool(self.job.own_pid)
        if job := stored.finish.take(self.pipeline, stored.written_at, now, ended, own_job):
            self.unsaved.finished.append(job)
            self.saver.save_soon(self)

    def _change(self, call: _PipelineCall) -> None:
        with self.lock:
            self.apply(call)
            self.mark_changed()

    def apply(self, call: _PipelineCall, history: bool = False) -> None:
        if not Phase.STORED < self.phase < Phase.ENDED:
            return
        attempts = self.pipeline.reader.attempts
        try:
            changes = call(self.pipeline, clock.now())
        except Exception as error:  # A fault of ours makes this run blind, and stops no other.
            self.logger.fault(error)
            self.failure = f"the log, because runvitals failed on it ({type(error).__name__})"
            return
        if self.pipeline.reader.attempts != attempts and self.phase is not Phase.REREADING:
            self.stored.finish.note_unfinished()
            self.pace.restart()
        if changes:
            self.mark_changed()
            self.publish(self.stored.backfill.filter(changes, history))

    def publish(self, changes: list[IncidentChange]) -> None:
        if changes := self.screen(self, changes) if self.screen else changes:
            self.mark_changed()
            self.describe(caught_up=False)
            for what, incident in changes:
                self.logger.announce(what, incident)
                self.unsaved.changes.append(IncidentChange(what, shifted(incident, clock.lead())))
            if any(change.incident.is_alert for change in changes):
                self.saver.save_soon(self)

    def show(self, incident: Incident) -> Incident:
        """Have reports give it in place of the pipeline's own of that id."""
        self.pipeline.evaluator.amend(incident.id, lambda _: incident)
        self.mark_changed()
        return incident

    def amend(self, incident_id: str, change: Callable[[Incident], Incident]) -> None:
        """Change an incident as it is shown, and as far as it has yet to be sent."""
        with self.lock:
            self.pipeline.evaluator.amend(incident_id, change)
            self.unsaved.changes = [
                IncidentChange(what, change(incident) if incident.id == incident_id else incident)
                for what, incident in self.unsaved.changes
            ]
            self.mark_changed()

    def describe(self, caught_up: bool) -> None:
        if self.inputs and not self.trouble:
            self.logger.describe(self.report(), self.pipeline.reader, caught_up)

    def labelled(self) -> RunIdentity:
        identity, job_id = self.identity, self.job.slurm_id
        return (
            replace(identity, labels={"job_id": job_id} | identity.labels) if job_id else identity
        )

    def mark_changed(self) -> None:
        self._report, self.dirty = None, True
