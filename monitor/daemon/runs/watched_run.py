"""One watched run: it carries what its inputs give to its pipeline, and on to the saver."""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from enum import IntEnum, auto
from typing import Protocol

from monitor.core import clock
from monitor.core.events import Event, JobGone, SiblingsCompared
from monitor.core.model import IncidentChange, RunIdentity
from monitor.core.run_summary import RunSummary
from monitor.core.snapshot import SnapshotError
from monitor.daemon.console import rate_limited_log
from monitor.daemon.loaded_config import RunConfig
from monitor.daemon.run_job import RunJob
from monitor.daemon.runs.adoption import adopt
from monitor.daemon.runs.inputs import RunInput, RunInputs
from monitor.daemon.runs.outgoing import RunUpdate, Unsaved, shifted
from monitor.daemon.runs.pace import Pace
from monitor.daemon.runs.run_logger import RunLogger
from monitor.daemon.runs.stored_run import RunRow, StoredRun
from monitor.daemon.scheduler import Backlog
from monitor.notify.notification import CurrentState
from monitor.notify.notification_log import Told
from monitor.pipeline.pipeline import Pipeline
from monitor.reports.input_problems import live_problem
from monitor.reports.report import RunReport
from monitor.sources.chunk import Chunk
from monitor.sources.position import Position

_TICK_SECONDS = 1.0
#: A run whose last step is this recent has little need of the clock, so it gets it seldom.
_STEPPING_SECONDS, _SELDOM_SECONDS = 2.0, 10.0
#: A file with no steps among logs that has been silent for so long is a note, and no fault.
_STRAY_SECONDS = 120

#: Is given the changes to a run's incidents, and gives those to send.
Screen = Callable[["WatchedRun", list[IncidentChange]], list[IncidentChange]]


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
    """One thread at a time polls it. Files are read outside the lock, so nothing waits on them."""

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
        self.silence = 0.0  #: In seconds, when it was last read to its end.
        #: Its PATH also gives runs that have steps, or that may prove to after a restart.
        self.among_logs = bool(stored.files)
        self.ending: list[Event] = []  #: How its job ended; told when its input has ended too.
        self.screen: Screen | None = None
        self._saver, self._snapshot = saver, snapshot
        self._applied = config  # The one that the pipeline is under.
        self._pipeline = Pipeline(self.identity, config.profile)
        self._logger, self._pace = RunLogger(self.name, stored.backfill), Pace()
        self._report: RunReport | None = None
        self._ticked_at = 0.0
        self._failure = ""

    @property
    def identity(self) -> RunIdentity:
        return self.config.found.identity

    @property
    def group(self) -> int:
        return next((follower.device for follower in self.inputs.followers), 0)

    @property
    def over(self) -> bool:
        return self._pipeline.evaluator.status not in ("running", "stalled")

    @property
    def may_have_steps(self) -> bool:
        return self.phase < Phase.LIVE or self._pipeline.reader.records > 0

    @property
    def in_training(self) -> bool:
        """Whether its silence would call for an alert."""
        return self.may_have_steps and not (self.stored.backfill.dormant or self.over)

    @property
    def reported_silent(self) -> bool:
        """Whether it has stalled, or has gone blind for want of its files."""
        kinds = ("stall", "blind") if self.trouble else ("stall",)
        is_silent = any(each.active and each.kind in kinds for each in self._pipeline.incidents)
        return is_silent and self.phase is Phase.LIVE and not self.inputs.pipes

    def add(self, path: str, name: str, position: Position | None, header: bytes = b"") -> None:
        """A table that is to be read from its middle needs its `header`."""
        with self.lock:
            if header:
                self._apply(lambda pipeline, now: pipeline.feed(name, header, now))
            self.inputs.add(path, name, position)
            self._mark_changed()

    def drop(self, gone: RunInput) -> None:
        with self.lock:
            self.inputs.remove(gone)
            self._apply(lambda pipeline, now: pipeline.close(gone.name, now))
            self._mark_changed()

    def reconfigure(self, config: RunConfig) -> None:
        """Settings that differ from those in force are applied at the next poll."""
        self.stored.pattern = config.found.pattern
        if (self.config.reading, self.config.judging) != (config.reading, config.judging):
            self.config = config

    def set_fault(self, fault: str) -> None:
        self.stored.fault, self._report = fault, None

    def poll(self, draining: bool) -> Backlog:
        if self.phase is Phase.STORED or self._applied is not self.config:
            self._load()
        now = clock.now()
        if self.phase is Phase.REREADING:
            if again := self.inputs.read_again(now):
                self._take(*again)
                return Backlog.HISTORY if again[1] else Backlog.NOTHING
            self._finish_rereading()
        news = self.job.before_reading(draining)
        for each, chunk in self.inputs.read(now, draining):
            self._take(each, chunk)
            if chunk and each.lag:
                return Backlog.HISTORY if chunk.history else Backlog.LIVE
        with self.lock:
            if Phase.REREADING < self.phase < Phase.ENDED:
                self._at_end(news, now, draining)
        return Backlog.NOTHING

    def tick(self, hung: str = "") -> None:
        """Let time pass. The run has been read to its end, unless a read has `hung`."""
        with self.lock:
            now, stored, reader = clock.now(), self.stored, self._pipeline.reader
            self._ticked_at, self.silence = now, now - max(stored.written_at, stored.seen_at)
            trouble = hung or self._failure or self.inputs.trouble(self.in_training) or stored.fault
            if trouble != self.trouble or self.phase is Phase.CATCHING_UP:
                if not stored.is_placeholder:
                    self._logger.trouble(self.trouble, trouble)
                self.trouble, self._report = trouble, None
                self._apply(lambda pipeline, now: pipeline.unreadable(trouble, now))
            is_quiet = self.among_logs and now - stored.written_at > _STRAY_SECONDS
            is_stray = is_quiet and not (reader.records or reader.trainer)
            self._apply(lambda pipeline, now: pipeline.tick(now, is_stray))

    def note_pause(self, seconds: float) -> None:
        """The daemon has read nothing for so long."""
        with self.lock:
            self._pipeline.resume(clock.now(), seconds)

    def observe(self, event: Event) -> None:
        """Tell the pipeline something of the job itself, at once."""
        with self.lock:
            self._apply(lambda pipeline, now: pipeline.observe(event, now))
            self._mark_changed()

    def compared(self, standing: SiblingsCompared) -> None:
        with self.lock:
            self._apply(lambda pipeline, now: pipeline.compared(standing, now))
            self._report = None

    def end(self) -> None:
        """No more input will come."""
        with self.lock:
            if self.phase < Phase.ENDED:
                for event in self.ending:
                    self.observe(event)
                self._apply(lambda pipeline, now: pipeline.end(now, self._applied.job_over))
                self.phase = Phase.ENDED
                self._mark_changed()
                self._describe(caught_up=True)
                self._tell_if_finished(clock.now())

    def retire(self) -> None:
        """End its incidents, and have the store forget it."""
        with self.lock:
            if self.stored.is_placeholder and not self.stored.fault:
                self._apply(lambda pipeline, now: pipeline.unreadable("", now))
            self._apply(lambda pipeline, now: pipeline.expire(now))
            self.phase = Phase.RETIRED
            self._saver.save_soon(self)

    def abandon(self) -> None:
        """Stop reading and judging, and end nothing: other runs go on with its files."""
        with self.lock:
            self.phase = Phase.GONE

    def read_again(self, replay: bool = False) -> None:
        """Start from nothing. Unless `replay`, what was read before is history."""
        self._applied, self._snapshot, self.phase = self.config, None, Phase.REREADING
        self._pipeline = Pipeline(self.identity, self.config.profile)
        self._pipeline.resume(clock.now())
        self._logger.reading_again(replay)
        self.stored.backfill.reading_again(replay)
        self.job.repeat()
        self.inputs.rewind(replay)
        self._mark_changed()

    def current(self) -> CurrentState:
        """For a message that is being sent. Values wait until it has caught up with its log."""
        with self.lock:
            job = self.job
            own = [job.own_pid] if job.own_pid and not self.ending else []
            return CurrentState(
                values=self._pipeline.latest_values() if self.phase >= Phase.LIVE else {},
                pids=tuple(dict.fromkeys(own + job.writers.pids())),
                slurm_id=job.slurm_id
                or (self.identity.labels.get("job_id") if job.own_pid else None),
            )

    def summary(self) -> RunSummary | None:
        """None until it has caught up with its log."""
        with self.lock:
            return self._pipeline.summary() if self.phase >= Phase.LIVE else None

    def report(self, points: bool = False) -> RunReport:
        with self.lock:
            lag = sum(each.lag for each in self.inputs)
            if points:
                return self._new_report(lag, points)
            if not (self._report and self._report.lag_bytes == lag):
                self._report = self._new_report(lag, points)
            return self._report

    def update(self) -> RunUpdate | None:
        """Take what is to be saved and sent. The positions in it agree with the snapshot."""
        with self.lock:
            if self.phase is Phase.GONE:
                return None
            if self.phase is Phase.RETIRED:
                self.phase, row = Phase.GONE, None
            else:
                snapshot = self._packed()
                row = RunRow(self.name, self.stored.encode(), snapshot)
            identity = replace(self._applied.found.identity, labels=self._labels())
            unsaved, self.unsaved, self.dirty = self.unsaved, Unsaved(), False
            return RunUpdate(identity, unsaved, row)

    def _load(self) -> None:
        """Restore the pipeline, or bring it under new settings."""
        with self.lock:
            config, snapshot = self.config, self._packed()
            if self.phase >= Phase.RETIRED:
                return
            if not snapshot or self.stored.reading != config.reading:
                self.read_again(self.phase is Phase.REREADING and self.inputs.replaying)
                return
            try:
                self._pipeline = Pipeline.restore(snapshot, config.profile, self.identity)
            except SnapshotError as error:
                why = f"as for its snapshot, {error}"
                rate_limited_log.info("%s: reading the log again; %s", self.name, why)
                self.read_again()
                return
            if self.phase is Phase.STORED:
                self.phase = Phase.CATCHING_UP
                self._pipeline.resume(clock.now())
                self._logger.resumed(self._pipeline.incidents)
            self._applied, self._snapshot = config, None
            self._mark_changed()

    def _packed(self) -> bytes | None:
        """None if the pipeline is behind the positions, or cannot be saved."""
        if self.phase is Phase.STORED:
            return self._snapshot
        is_behind = self.phase is Phase.REREADING or any(f.rereading for f in self.inputs.followers)
        if is_behind or self.stored.compressed:
            return None
        self.stored.reading = self._applied.reading
        try:
            return self._pipeline.snapshot(self._applied.profile)
        except Exception as error:  # It is only a cache, and the alerts beside it must go out.
            self._logger.fault(error)
            return None

    def _take(self, each: RunInput, chunk: Chunk | None) -> None:
        """With no chunk, the file may yet have been moved, or be written where we cannot see."""
        source, stored = each.source, self.stored
        known = stored.files.get(each.path)
        if not (chunk or source.trouble or (known and known[1] is not source.position)):
            return
        with self.lock:
            if self.phase >= Phase.RETIRED:
                return
            self.inputs.note_position(each, chunk.position if chunk else source.position)
            if chunk:
                self._feed(each.name, chunk)
            elif source.trouble and clock.from_wall(source.written_at) > stored.written_at + 1:
                self.inputs.note_written(clock.from_wall(source.written_at))
                stored.backfill.wake(clock.now(), stepped=True)
            elif known == stored.files.get(each.path):
                return
            self._mark_changed()

    def _feed(self, name: str, chunk: Chunk) -> None:
        now, stored, reader = clock.now(), self.stored, self._pipeline.reader
        # A file server's clock may differ from ours, so it is asked only about the past.
        is_past = chunk.history or self.phase < Phase.LIVE
        when = min(clock.from_wall(chunk.written_at), now) if is_past else now
        self.inputs.note_written(when)
        records, self.silence, self._failure = reader.records, 0.0, ""
        if not chunk.history:
            stored.backfill.wake(now)
            if chunk.data and stored.finish.working_since is None and not self.over:
                stored.finish.note_work(when, from_start=not records)
        if chunk.restart:
            self._apply(lambda it, _: it.restart(name, when, chunk.rotated, chunk.rerun))
        self._apply(lambda pipeline, _: pipeline.feed(name, chunk.data, when), chunk.history)
        if not chunk.history and reader.records != records:
            stored.backfill.wake(now, stepped=True)
            stored.finish.note_work(when, from_start=True)  # It goes on after an ending.
        self._logger.note_input(now)
        if chunk.rotated:  # What came before it may not be there to read again.
            self._saver.save_soon(self)

    def _finish_rereading(self) -> None:
        with self.lock:
            if self.phase is Phase.REREADING:
                stored, unsaved = self.stored, self.unsaved
                trouble = self.inputs.trouble(self.in_training) or stored.fault
                # Or else `blind` would end before the first tick.
                self._apply(lambda pipeline, now: pipeline.unreadable(trouble, now))
                told = self._saver.told({*self.identity.names, *unsaved.replaces})
                unsaved.changes += adopt(self._pipeline, stored.backfill, told, unsaved.changes)
                if self._pipeline.evaluator.status != "finished":
                    stored.finish.note_unfinished()
                self.phase = Phase.CATCHING_UP
                self._mark_changed()
                self._saver.save_soon(self)

    def _at_end(self, news: int, now: float, draining: bool) -> None:
        """What waits until every file is read to its end: one that lags may explain the silence."""
        pipeline, backfill = self._pipeline, self.stored.backfill
        self._observe_job(news, now)
        is_stepping = now - (pipeline.last_step_at or 0) < _STEPPING_SECONDS and not self.trouble
        every = _SELDOM_SECONDS if is_stepping else _TICK_SECONDS
        # Runs tick together, and so alert together.
        if now // every != self._ticked_at // every or self.phase is Phase.CATCHING_UP:
            self.tick()
            self.phase = Phase.LIVE
            self._pace.sample(pipeline.reader.step, pipeline.last_step_at)
        if backfill.held:
            self._publish(backfill.release(pipeline.incidents, now))
        if now >= self._logger.due:
            self._describe(caught_up=True)
        self._tell_if_finished(now)
        if self.inputs.ended:
            if not (self.ending or draining):  # The signal that stops us may have stopped the job.
                self.ending = [JobGone()]
            self.end()

    def _observe_job(self, news: int, now: float) -> None:
        job, state = self.job, self._pipeline.evaluator.run.job
        job.step = self._pipeline.reader.step
        job.steps_left = state.plan.is_short and not state.closing
        for event in job.after_reading(news, readable=not self.trouble):
            self.observe(event)
            if state.alive:  # However old its log is, its trouble is not history.
                self.stored.backfill.wake(now, stepped=not state.relaunched)

    def _tell_if_finished(self, now: float) -> None:
        stored, ended, own_job = self.stored, self.phase is Phase.ENDED, bool(self.job.own_pid)
        if job := stored.finish.take(self._pipeline, stored.written_at, now, ended, own_job):
            self.unsaved.finished.append(job)
            self._saver.save_soon(self)

    def _apply(
        self, call: Callable[[Pipeline, float], list[IncidentChange]], history: bool = False
    ) -> None:
        """`call` is given the pipeline and the time."""
        if not Phase.STORED < self.phase < Phase.ENDED:
            return
        attempts = self._pipeline.reader.attempts
        try:
            changes = call(self._pipeline, clock.now())
        except Exception as error:  # A fault of ours makes this run blind, and stops no other.
            self._logger.fault(error)
            self._failure = f"the log, because runvitals failed on it ({type(error).__name__})"
            return
        if self._pipeline.reader.attempts != attempts and self.phase is not Phase.REREADING:
            self.stored.finish.note_unfinished()
            self._pace.restart()
        if changes:
            self._mark_changed()
            self._publish(self.stored.backfill.filter(changes, history))

    def _publish(self, changes: list[IncidentChange]) -> None:
        if changes := self.screen(self, changes) if self.screen else changes:
            self._mark_changed()
            self._describe(caught_up=False)
            for what, incident in changes:
                self._logger.announce(what, incident)
                self.unsaved.changes.append(IncidentChange(what, shifted(incident, clock.lead())))
            if any(change.incident.is_alert for change in changes):
                self._saver.save_soon(self)

    def _describe(self, caught_up: bool) -> None:
        if self.inputs and not self.trouble:
            self._logger.describe(self.report(), self._pipeline.reader, caught_up)

    def _new_report(self, lag: int, points: bool) -> RunReport:
        report, backfill, lead = self._pipeline.report(points), self.stored.backfill, clock.lead()
        names, trouble = [each.name for each in self.inputs], self.stored.fault or self.trouble
        dormant, trainer = backfill.dormant or bool(backfill.held), self._pipeline.reader.trainer
        return replace(
            report,
            path=report.path if report.path in names else next(iter(names), None),
            paths=names,
            labels=self._labels(),
            aliases=list(self.identity.aliases),
            lag_bytes=lag,
            last_step_at=report.last_step_at and report.last_step_at + lead,
            seconds_left=None if dormant else self._pace.seconds_left(report),
            incidents=[shifted(each, lead) for each in report.incidents],
            input_problem=live_problem(report, trouble, trainer, empty=not report.paths),
            dormant=dormant,
        )

    def _labels(self) -> dict[str, str]:
        labels = self._applied.found.identity.labels
        return {"job_id": self.job.slurm_id} | labels if self.job.slurm_id else labels

    def _mark_changed(self) -> None:
        self._report, self.dirty = None, True
