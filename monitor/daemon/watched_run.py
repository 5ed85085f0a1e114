"""One watched run: its inputs, its pipeline, and what has yet to be saved and sent."""

import threading
from collections.abc import Callable, Collection
from dataclasses import replace
from typing import Protocol

from monitor.core import clock
from monitor.core.events import Event, JobGone, SiblingsCompared
from monitor.core.model import IncidentChange, RunIdentity
from monitor.core.run_summary import RunSummary
from monitor.core.snapshot import SnapshotError
from monitor.daemon.console import log, rate_limited_log
from monitor.daemon.finish import note_work, take_finished
from monitor.daemon.inputs import RunInput, RunInputs
from monitor.daemon.loaded_config import RunConfig
from monitor.daemon.reread import Rereader, shifted
from monitor.daemon.run_job import RunJob
from monitor.daemon.run_logger import RunLogger
from monitor.daemon.scheduler import Backlog
from monitor.daemon.state import RunRow
from monitor.daemon.stored_run import StoredRun, pack, unpack
from monitor.daemon.unsaved import RunUpdate, Unsaved
from monitor.notify.notification import CurrentState
from monitor.notify.notification_log import Told
from monitor.pipeline.pipeline import Pipeline, Profile
from monitor.reports.input_problems import live_problem
from monitor.reports.report import RunReport
from monitor.sources.chunk import Chunk
from monitor.sources.position import Position

_TICK_SECONDS = 1.0
#: A run whose last step is this recent has little need of the clock, so it gets it seldom.
_STEPPING_SECONDS, _SELDOM_SECONDS = 2.0, 10.0
_STRAY_SECONDS = 120


#: Is given the changes to a run's incidents, and gives those to send.
Screen = Callable[["WatchedRun", list[IncidentChange]], list[IncidentChange]]


def send_all(run: "WatchedRun", changes: list[IncidentChange]) -> list[IncidentChange]:
    return changes


class Saver(Protocol):
    def save_soon(self, run: "WatchedRun") -> None:
        """There is something to save and send at once."""

    def told(self, names: Collection[str]) -> Told: ...


class WatchedRun:
    """One thread at a time polls it. Files are read outside the lock, so nothing waits on them."""

    def __init__(
        self,
        run_config: RunConfig,
        stored: StoredRun,
        snapshot: bytes | None,
        saver: Saver,
    ) -> None:
        self.name = run_config.found.identity.name
        self.stored = stored
        self.inputs = RunInputs()
        self.job = RunJob(stored)
        self.rereader = Rereader(stored, self.inputs)
        self.unsaved = Unsaved()
        self.trouble: str | None = None  #: Why it cannot be read; None until it has caught up.
        self.dirty = self.retired = self.ended = False
        self.silence = 0.0  #: In seconds, when it was last read to its end.
        #: Its PATH also gives runs that have steps, or that may prove to after a restart.
        self.among_logs = bool(stored.files)
        self.ending: list[Event] = []  #: How its job ended; told when its input has ended too.
        self.screen: Screen = send_all
        self._run_config = self._applied_config = run_config
        self._snapshot, self._saver = snapshot, saver
        self.lock = threading.RLock()
        self._pipeline: Pipeline | None = None  # Made at the first poll, so start-up is quick.
        self._logger = RunLogger(self.name, stored.backfill)
        self._report: RunReport | None = None
        self._ticked_at = self._paused_for = 0.0
        self._abandoned = False
        self._failure = ""
        self._failed_before = False
        for path, (name, position) in stored.files.items():
            self.inputs.add(path, name, position)

    @property
    def identity(self) -> RunIdentity:
        return self._run_config.found.identity

    @property
    def profile(self) -> Profile:
        return self._applied_config.profile

    @property
    def group(self) -> int:
        return next((follower.device for follower in self.inputs.followers), 0)

    @property
    def over(self) -> bool:
        pipeline = self._pipeline
        return pipeline is not None and pipeline.evaluator.status not in ("running", "stalled")

    @property
    def is_loaded(self) -> bool:
        return self._pipeline is not None

    @property
    def has_steps(self) -> bool:
        pipeline = self._pipeline
        return pipeline is not None and pipeline.reader.records > 0

    @property
    def in_training(self) -> bool:
        """Whether its silence would call for an alert."""
        stepless = self._pipeline is not None and not self.has_steps
        return not (stepless or self.stored.backfill.dormant or self.over)

    @property
    def reported_silent(self) -> bool:
        """Whether it has stalled, or has gone blind for want of its files."""
        pipeline = self._pipeline
        if pipeline is None or self.trouble is None or self.inputs.pipes:
            return False
        kinds = ("stall", "blind") if self.trouble else ("stall",)
        return any(each.active and each.kind in kinds for each in pipeline.incidents)

    def add(self, path: str, name: str, position: Position | None) -> None:
        with self.lock:
            self.inputs.add(path, name, position)
            self._report = None
            if position is not None:
                self.stored.files[path] = (name, position)

    def give_header(self, name: str, header: bytes) -> None:
        """Before a table is added that is to be read from its middle."""
        with self.lock:
            self._apply(lambda pipeline: pipeline.feed(name, header, self.now()))

    def name_file(self, path: str, name: str) -> None:
        """Note the name that a file has alone."""
        with self.lock:
            self.stored.aliases.pop(path, None)
            if name != self.name:
                self.stored.aliases[path] = name

    def drop(self, gone: RunInput) -> None:
        with self.lock:
            self.inputs.remove(gone)
            self.stored.files.pop(gone.path, None)
            self.stored.aliases.pop(gone.path, None)
            self._apply(lambda pipeline: pipeline.close(gone.name, self.now()))
            self.mark_changed()

    def abandon(self) -> None:
        """Stop reading and judging, and end nothing: other runs go on with its files."""
        with self.lock:
            self._abandoned = self.retired = True
            self._pipeline = None

    def reconfigure(self, run_config: RunConfig) -> None:
        """Settings that differ from those in force are applied at the next poll."""
        old = self._run_config
        if (old.reading, old.judging) != (run_config.reading, run_config.judging):
            self._run_config = run_config

    def poll(self, draining: bool) -> Backlog:
        if self._pipeline is None or self._applied_config is not self._run_config:
            self._load()
        if self.stored.rereading:
            if again := self.rereader.next_chunk(self.now()):
                each, chunk = again
                if chunk:
                    self._feed(each, chunk)
                return Backlog.HISTORY if chunk else Backlog.NOTHING
            self._finish_rereading()
        now, news = self.now(), self.job.before_reading(draining)
        for each, chunk in self.inputs.read(now, draining):
            if chunk is None:
                self._note_idle(each, now)
                continue
            self._feed(each, chunk)
            if each.lag:
                if now >= self._logger.due:
                    self._describe(caught_up=False)
                return Backlog.HISTORY if chunk.history else Backlog.LIVE
        self._observe_job(news)
        every = self._tick_seconds(now)
        if now // every != self._ticked_at // every:  # Runs tick together, and so alert together.
            self.tick()
        if self.stored.backfill.held:
            self._send_what_is_still_wrong(now)
        if now >= self._logger.due:
            self._describe()
        self._tell_if_finished(now)
        if self.inputs.ended:
            if not (self.ending or draining):  # The signal that stops us may have stopped the job.
                self.ending = [JobGone()]
            self.end()
        return Backlog.NOTHING

    def tick(self, hung: str = "") -> None:
        """Let time pass. The run has been read to its end, unless a read has `hung`."""
        with self.lock:
            if self._pipeline is None or self.ended:
                return
            now, stored = self.now(), self.stored
            self._ticked_at, self.silence = now, now - max(stored.written_at, stored.seen_at)
            trouble = hung or self._failure or self.inputs.trouble(self.in_training)
            if (trouble := trouble or stored.fault) != self.trouble:
                if not stored.is_placeholder:
                    self._logger.trouble(self.trouble, trouble)
                if self.trouble is None:  # It has caught up, and there is something to tell.
                    self._logger.due = now
                self.trouble, self._report = trouble, None
                self._apply(lambda pipeline: pipeline.unreadable(trouble, now))
            self._apply(lambda pipeline: pipeline.tick(now, self._is_stray(pipeline, now)))

    def current(self) -> CurrentState:
        """For a message that is being sent. Values wait until it has caught up with its log."""
        with self.lock:
            job, pipeline = self.job, None if self.trouble is None else self._pipeline
            own = [job.own_pid] if job.own_pid and not self.ending else []
            return CurrentState(
                values=pipeline.latest_values() if pipeline else {},
                pids=tuple(dict.fromkeys(own + job.writers.pids())),
                slurm_id=job.slurm_id
                or (self.identity.labels.get("job_id") if job.own_pid else None),
            )

    def note_pause(self, seconds: float) -> None:
        """The daemon has read nothing for so long."""
        self._paused_for += seconds

    def observe(self, event: Event) -> None:
        """Tell the pipeline something of the job itself, at once."""
        with self.lock:
            self._apply(lambda pipeline: pipeline.observe(event, self.now()))
            self.mark_changed()

    def summary(self) -> RunSummary | None:
        """None until it has caught up with its log."""
        with self.lock:
            return self._pipeline.summary() if self._pipeline and self.trouble is not None else None

    def compared(self, standing: SiblingsCompared) -> None:
        with self.lock:
            if not self.retired:
                self._apply(lambda pipeline: pipeline.compared(standing, self.now()))
                self._report = None

    def end(self) -> None:
        """No more input will come."""
        with self.lock:
            if not self.ended:
                for event in self.ending:
                    self.observe(event)
                self._apply(
                    lambda pipeline: pipeline.end(self.now(), self._applied_config.job_over)
                )
                self.mark_changed()
                self._describe()
                self.ended = True
                self._tell_if_finished(self.now())

    def retire(self) -> None:
        """End its incidents, and have the store forget it."""
        with self.lock:
            if self.stored.is_placeholder and not self.stored.fault:
                self._apply(lambda pipeline: pipeline.unreadable("", self.now()))
            self._apply(lambda pipeline: pipeline.expire(self.now()))
            self.retired = True
            self._saver.save_soon(self)

    def report(self, points: bool = False) -> RunReport:
        with self.lock:
            lag = sum(each.lag for each in self.inputs)
            if not points and self._report and self._report.lag_bytes == lag:
                return self._report
            report = RunReport(run=self.name, labels=self._run_config.found.identity.labels)
            if self._pipeline:
                report = self._pipeline.report(points)
            names = [each.name for each in self.inputs]
            trainer = self._pipeline.reader.trainer if self._pipeline else None
            trouble = self.stored.fault or self.trouble
            report = replace(
                report,
                path=report.path if report.path in names else next(iter(names), None),
                paths=names,
                labels=self._with_job_id(report.labels),
                aliases=list(self.identity.aliases),
                lag_bytes=lag,
                last_step_at=report.last_step_at and clock.to_wall(report.last_step_at),
                incidents=[shifted(each, clock.lead()) for each in report.incidents],
                input_problem=live_problem(report, trouble, trainer, empty=not report.paths),
                dormant=self.stored.backfill.dormant or bool(self.stored.backfill.held),
            )
            if not points:
                self._report = report
            return report

    def update(self) -> RunUpdate | None:
        """Take what is to be saved and sent. The positions in it agree with the snapshot."""
        with self.lock:
            if self._abandoned:
                return None
            row = None if self.retired else RunRow(self.name, self.stored.encode(), self._packed())
            identity = self._applied_config.found.identity
            identity = replace(identity, labels=self._with_job_id(identity.labels))
            unsaved, self.unsaved, self.dirty = self.unsaved, Unsaved(), False
            return RunUpdate(identity, unsaved, row)

    def read_again(self, replay: bool = False) -> None:
        """Start from nothing. Unless `replay`, what was read before is history."""
        self._pipeline = self._snapshot = self.trouble = self._report = None
        self._logger.reading_again(replay)
        self.job.repeat()
        self.rereader.begin(replay)

    def _finish_rereading(self) -> None:
        with self.lock:
            if self._pipeline and self.rereader.is_due_to_finish:
                trouble, now = self.inputs.trouble(self.in_training), self.now()
                if self.trouble is None:  # Else `blind` would end before the first tick.
                    self._apply(lambda it: it.unreadable(trouble or self.stored.fault, now))
                told = self._saver.told({*self.identity.names, *self.unsaved.replaces})
                unsent = self.unsaved.changes
                unsent += self.rereader.finish(self._pipeline, told, unsent, now)
                self.mark_changed()
                self._save_soon()

    def _send_what_is_still_wrong(self, now: float) -> None:
        """Only once every file is read to its end: one that lags may end in an old failure."""
        with self.lock:
            if self._pipeline and not (self.stored.rereading or self.ended):
                self._publish(self.stored.backfill.release(self._pipeline.incidents, now))

    def _observe_job(self, news: int) -> None:
        """The run has been read to its end, so it may be told what became of its job."""
        with self.lock:
            if self._pipeline and not (self.ended or self.retired):
                job, state = self.job, self._pipeline.evaluator.run.job
                job.step = self._pipeline.reader.step
                job.steps_left = state.plan.is_short and not state.closing
                for event in job.after_reading(news, readable=not self.trouble):
                    self.observe(event)
                    if state.alive:  # However old its log is, its trouble is not history.
                        self.stored.backfill.wake(self.now(), stepped=not state.relaunched)

    def _tell_if_finished(self, now: float) -> None:
        with self.lock:
            if self._pipeline and not self.retired:
                own_job = self.job.own_pid is not None
                if job := take_finished(self.stored, self._pipeline, now, self.ended, own_job):
                    self.unsaved.finished, self.dirty = job, True
                    self._save_soon()

    def _with_job_id(self, labels: dict[str, str]) -> dict[str, str]:
        return {"job_id": self.job.slurm_id} | labels if self.job.slurm_id else labels

    def now(self) -> float:
        with self.lock:
            now = clock.now()
            if self._paused_for:
                paused_for, self._paused_for = self._paused_for, 0.0
                if self._pipeline:
                    self._pipeline.resume(now, paused_for)
            return now

    def _tick_seconds(self, now: float) -> float:
        last_step_at = self._pipeline.last_step_at if self._pipeline else None
        stepping = self.trouble == "" and abs(now - (last_step_at or 0)) < _STEPPING_SECONDS
        return _SELDOM_SECONDS if stepping else _TICK_SECONDS

    def _load(self) -> None:
        """Make the pipeline, or bring it under new settings."""
        with self.lock:
            if self._abandoned:
                return
            new, stored, now = self._run_config, self.stored, self.now()
            if self._pipeline:
                self._snapshot, self._pipeline = self._packed(), None
            if self._snapshot and stored.reading == new.reading:
                try:
                    self._pipeline = Pipeline.restore(
                        unpack(self._snapshot), new.profile, new.found.identity
                    )
                except SnapshotError as error:
                    rate_limited_log.info(
                        "%s: reading the log again; as for its snapshot, %s", self.name, error
                    )
            if self._pipeline and self.trouble is None:
                self._logger.resumed(self._pipeline.incidents, stored.backfill)
            was_read = stored.rereading or any(at.offset for _, at in stored.files.values())
            if self._pipeline is None and (was_read or stored.backfill.sent):
                self.read_again(self.rereader.replaying)
            self._pipeline = self._pipeline or Pipeline(new.found.identity, new.profile)
            if self.trouble is None and (self._snapshot or stored.rereading):
                self._pipeline.resume(now)
            stored.reading, self._applied_config, self._snapshot = new.reading, new, None
            self.mark_changed()

    def _packed(self) -> bytes | None:
        if any(follower.rereading for follower in self.inputs.followers):
            return None  # It is behind the positions.
        if self._pipeline is None or self.stored.compressed:
            return self._snapshot
        try:
            return pack(self._pipeline.snapshot(self._applied_config.profile))
        except Exception as error:  # It is only a cache, and the alerts beside it must go out.
            self._fail(error)
            return None

    def _feed(self, each: RunInput, chunk: Chunk) -> None:
        with self.lock:
            if self._pipeline is None:
                return
            now, stored, reader = self.now(), self.stored, self._pipeline.reader
            # A file server's clock may differ from ours, so it is asked only about the past.
            is_past = chunk.history or self.trouble is None
            when = min(clock.from_wall(chunk.written_at), now) if is_past else now
            stored.written_at, self.silence = max(stored.written_at, when), 0.0
            if chunk.position:
                stored.files[each.path] = (each.name, chunk.position)
            stored.compressed |= each.is_compressed
            if not chunk.history:
                stored.backfill.wake(now)
            records, self._failure = reader.records, ""
            if chunk.data and not (chunk.history or self.over):
                note_work(stored, when, from_start=not records)
            if chunk.restart:
                self._apply(lambda it: it.restart(each.name, when, chunk.rotated, chunk.rerun))
            self._apply(lambda pipeline: pipeline.feed(each.name, chunk.data, when), chunk.history)
            if not chunk.history and reader.records != records:
                stored.backfill.wake(now, stepped=True)
                note_work(stored, when, from_start=True)  # It goes on after an ending.
            self.mark_changed()
            self._logger.note_input(now)
            if chunk.rotated:  # What came before it may not be there to read again.
                self._save_soon()

    def _is_stray(self, pipeline: Pipeline, now: float) -> bool:
        """A folder of runs also holds notes and the logs of silent ranks, which are no fault."""
        silent = self.among_logs and now - self.stored.written_at > _STRAY_SECONDS
        return silent and not (pipeline.reader.records or pipeline.reader.trainer)

    def _note_idle(self, each: RunInput, now: float) -> None:
        """An input had nothing new, but may have been moved, or be written where we cannot see."""
        source, stored = each.source, self.stored
        if source.trouble and clock.from_wall(source.written_at) > stored.written_at + 1:
            stored.written_at = clock.from_wall(source.written_at)
            stored.backfill.wake(now, stepped=True)
            self.mark_changed()
        known = stored.files.get(each.path)
        if known and source.position and known[1] is not source.position:
            with self.lock:
                stored.files[each.path], self.dirty = (each.name, source.position), True

    def _apply(
        self, call: Callable[[Pipeline], list[IncidentChange]], history: bool = False
    ) -> None:
        if (pipeline := self._pipeline) is None:
            return
        attempts = pipeline.reader.attempts
        try:
            changes = call(pipeline)
        except Exception as error:  # A fault of ours makes this run blind, and stops no other.
            self._fail(error)
            self._failure = f"the log, because runvitals failed on it ({type(error).__name__})"
            return
        if pipeline.reader.attempts != attempts and not self.stored.rereading:
            self.stored.finish_told = False
        if changes:
            self.mark_changed()
            self._publish(self.stored.backfill.filter(changes, history))

    def _fail(self, error: Exception) -> None:
        if not self._failed_before:
            self._failed_before = True
            log.error("%s: a fault in runvitals; please report it", self.name, exc_info=error)

    def _publish(self, new_changes: list[IncidentChange]) -> None:
        if not (new_changes := self.screen(self, new_changes)):
            return
        self.mark_changed()
        self._describe(caught_up=False)
        for change in new_changes:
            self._logger.announce(change)
        self.unsaved.changes += [
            IncidentChange(what, shifted(each, clock.lead())) for what, each in new_changes
        ]
        if any(change.incident.is_alert for change in new_changes):
            self._save_soon()

    def _describe(self, caught_up: bool = True) -> None:
        with self.lock:
            if not (self._pipeline and self.inputs) or self.trouble:
                return
            reader, report = self._pipeline.reader, self.report()
            if caught_up or report.records or report.skipped_input:
                self._logger.describe(report, reader.trainer, empty=not reader.sources)
            if caught_up:
                self._logger.caught_up(report, self.stored.backfill)
            else:
                self._logger.note_input(self.now())

    def mark_changed(self) -> None:
        self._report, self.dirty = None, True

    def _save_soon(self) -> None:
        if not self.retired:
            self._saver.save_soon(self)
