"""One watched run: it guards its pipeline, and keeps what comes of that for the saver.

`reading.py` feeds it, `restoring.py` brings its pipeline back, and `ending.py` ends it.
"""

import threading
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from enum import IntEnum, auto
from typing import Protocol

from monitor.core import clock
from monitor.core.events import Event, SiblingsCompared
from monitor.core.model import Incident, IncidentChange, RunIdentity
from monitor.daemon.loaded_config import RunConfig
from monitor.daemon.runs.inputs import RunInputs
from monitor.daemon.runs.outgoing import Unsaved, shifted
from monitor.daemon.runs.pace import Pace
from monitor.daemon.runs.reporting import report_of
from monitor.daemon.runs.run_job import RunJob
from monitor.daemon.runs.run_logger import RunLogger
from monitor.daemon.runs.stored_run import StoredRun
from monitor.notify.notification_log import Told
from monitor.pipeline.pipeline import Pipeline
from monitor.reports.report import RunReport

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
        self.screens: Sequence[Screen] = ()
        #: Alerts that are being added to. Until each `release`, nothing is said, saved or sent.
        self.holds = 0
        self._unsaid = 0  # So many of the last unsaved changes, which the console has yet to show.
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
        return (
            not self.has_caught_up or self.pipeline.reader.records > 0 or self.stored.was_training
        )

    @property
    def in_training(self) -> bool:
        """Whether its silence would call for an alert."""
        return self.may_have_steps and not (self.stored.backfill.dormant or self.over)

    @property
    def is_alive(self) -> bool:
        """Whether its pipeline knows of a process, or of a job in Slurm."""
        return bool(self.pipeline.evaluator.run.job.alive)

    def reconfigure(self, config: RunConfig) -> None:
        """Settings that differ from those in force are applied at the next poll."""
        self.stored.pattern = config.found.pattern
        if (self.config.reading, self.config.judging) != (config.reading, config.judging):
            self.config = config

    def set_fault(self, fault: str) -> None:
        self.stored.fault, self._report = fault, None

    def observe(self, event: Event) -> None:
        """Tell the pipeline something of the job itself, at once."""
        self.apply(lambda pipeline, now: pipeline.observe(event, now))

    def compared(self, standing: SiblingsCompared) -> None:
        self.apply(lambda pipeline, now: pipeline.compared(standing, now))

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

    def apply(self, call: _PipelineCall, history: bool = False, is_tick: bool = False) -> None:
        """A tick that changes no incident is not worth saving."""
        with self.lock:
            is_fed = Phase.STORED < self.phase < Phase.ENDED
            attempts = self.pipeline.reader.attempts
            try:
                changes = call(self.pipeline, clock.now()) if is_fed else []
            except Exception as error:  # A fault of ours makes this run blind, and stops no other.
                self.logger.fault(error)
                self.failure = f"the log, because runvitals failed on it ({type(error).__name__})"
                return
            if self.pipeline.reader.attempts != attempts and self.phase is not Phase.REREADING:
                self.stored.finish.told = False
                self.pace = Pace()
            if changes or not is_tick:
                self.mark_changed()
            if changes:
                self.publish(self.stored.backfill.filter(changes, history))

    def publish(self, changes: list[IncidentChange]) -> None:
        for screen in self.screens:
            changes = screen(self, changes)
        self.send(changes)

    def send(self, changes: list[IncidentChange]) -> None:
        """The console waits for a held alert too, so that it says what the receivers hear."""
        for what, incident in changes:
            self.unsaved.changes.append(IncidentChange(what, shifted(incident, clock.lead())))
            self._unsaid += 1
            self.mark_changed()
            if incident.is_alert:
                self.saver.save_soon(self)
        if self._unsaid and not self.holds:
            self.describe(caught_up=False)
            for change in self.unsaved.changes[-self._unsaid :]:
                self.logger.announce(*change)
            self._unsaid = 0

    def release(self) -> None:
        """End one of the `holds`."""
        with self.lock:
            self.holds -= 1
            self.send([])
            self.saver.save_soon(self)

    def show(self, incident: Incident) -> Incident:
        """Have reports give it in place of the pipeline's own of that id."""
        self.amend(incident.id, lambda _: incident)
        return incident

    def amend(self, incident_id: str, change: Callable[[Incident], Incident]) -> None:
        """Change an incident as it is shown, and as far as it has yet to be sent."""
        with self.lock:
            self.pipeline.evaluator.amend(incident_id, change)
            self.unsaved.changes = [
                each.amended(incident_id, change) for each in self.unsaved.changes
            ]
            self.mark_changed()

    def describe(self, caught_up: bool) -> None:
        if self.inputs.all and not self.trouble:
            self.logger.describe(self.report(), self.pipeline.reader, caught_up)

    def labelled(self) -> RunIdentity:
        identity, job_id = self.identity, self.stored.job.slurm_id
        return (
            replace(identity, labels={"job_id": job_id} | identity.labels) if job_id else identity
        )

    def mark_changed(self) -> None:
        self._report, self.dirty = None, True
