"""Keeps the history up to date with the runs that this daemon watches."""

import os
import threading
import time
from pathlib import Path

from monitor.core import clock
from monitor.daemon.console import log
from monitor.daemon.fleet import Fleet
from monitor.daemon.on_call import OnCall
from monitor.daemon.runs.watched_run import Phase, WatchedRun
from monitor.errors import UserError
from monitor.history.records import RunRecord, history_folders, last_report, prune, write_record
from monitor.notify.archive import KEPT_SECONDS

#: A run that only goes on is written so often, as far as so much processor time in a round allows.
_REFRESH_SECONDS, _REFRESH_FOR = 60, 0.01


class Historian:
    """It has a thread of its own, since the home folder may hang."""

    def __init__(self, fleet: Fleet, on_call: OnCall, state_dir: Path | None) -> None:
        self._fleet, self._on_call = fleet, on_call
        self._state_dir = os.path.abspath(state_dir) if state_dir else None
        self.folders = history_folders(state_dir)
        self.problem, self._writing = "", threading.Lock()
        #: Of each run when it was last written: its news, the last sign of its job, and the time.
        self._written: dict[WatchedRun, tuple[object, float | None, float]] = {}

    def write(self, seconds: float = 0.05, is_last: bool = False) -> None:
        """Runs with news first, for up to so many `seconds` of processor time."""
        with self._writing:
            began, runs = time.thread_time(), list(self._fleet.runs.values())
            self._written = {run: self._written[run] for run in runs if run in self._written}
            urgent, stale = [], []
            for run in filter(_is_worth_keeping, runs):
                news, alive_at, at = self._written.get(run, (None, None, 0.0))
                is_due = is_last or time.monotonic() - at > _REFRESH_SECONDS
                if news != _news(run):
                    urgent.append(run)
                elif is_due and alive_at != run.pipeline.timeline.alive_at:
                    stale.append(run)
            urgent.sort(key=lambda run: not (run.over or run.pipeline.evaluator.counts))
            stale.sort(key=lambda run: self._written[run][2])
            for queue, limit in ((urgent, seconds), (stale, seconds if is_last else _REFRESH_FOR)):
                for run in queue:
                    if time.thread_time() - began > limit or not self._write(run):
                        return

    def prune(self) -> None:
        try:
            prune(self.folders)
        except UserError as error:
            self._complain(str(error))

    def _recall(self, run: WatchedRun) -> None:
        """Only the history has the times of a run that was read again, as after an upgrade."""
        pipeline, known = run.pipeline, last_report(self.folders, run.report().id)
        with run.lock:
            pipeline.timeline.recall(known, clock.lead(), pipeline.reader.progress)
            run.mark_changed()

    def _write(self, run: WatchedRun) -> bool:
        if run.pipeline.timeline.is_partial:
            self._recall(run)
        with run.lock:
            if run.phase >= Phase.RETIRED:  # Its alerts have expired, and were not recovered from.
                return True
            written = _news(run), run.pipeline.timeline.alive_at, time.monotonic()
            report = run.report(points=True)
            files = [*run.stored.files, *filter(None, [run.stored.job.invocation.output])]
        record = RunRecord(
            run=self._on_call.shown(report),
            at=report.ended_at or report.seen_at or time.time(),
            files=files,
            is_own_job=bool(run.job.own_pid),
            state_dir=self._state_dir,
        )
        for folder in self.folders * (time.time() - record.at < KEPT_SECONDS):
            try:
                write_record(folder, record)
                self.problem = ""
                break
            except OSError as error:
                if folder == self.folders[-1]:
                    self._complain(f"cannot keep the history in {folder}: {error.strerror}")
                    return False
        self._written[run] = written
        return True

    def _complain(self, problem: str) -> None:
        if not self.problem:
            log.warning("%s", problem)
        self.problem = problem


def _is_worth_keeping(run: WatchedRun) -> bool:
    """A file with neither a step nor an alert is no job."""
    pipeline = run.pipeline
    is_job = pipeline.reader.records or pipeline.evaluator.counts or run.job.own_pid
    return run.has_caught_up and bool(is_job)


def _news(run: WatchedRun) -> object:
    """Incidents are replaced when they change, so equal ones are compared by identity alone."""
    evaluator = run.pipeline.evaluator
    state = evaluator.status, evaluator.run.attempt, evaluator.run.job.alive, len(run.inputs.all)
    alerts = [each for each in evaluator.incidents if each.is_alert] if evaluator.counts else []
    return (
        *state,
        run.pipeline.timeline.is_partial,
        run.stored.job.invocation,
        run.stored.job.gpus_seen,
        alerts,
        run.answers,
    )
