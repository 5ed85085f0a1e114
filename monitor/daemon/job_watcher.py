"""Follows the runs' processes and Slurm jobs, on threads that reading never waits for."""

import time

from monitor.daemon.console import log
from monitor.daemon.fleet import Fleet
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.jobs import slurm
from monitor.jobs.news import JobNews

#: A controller that fails is asked ever more seldom, up to so many intervals apart.
_MAX_BACK_OFF = 8
#: For so many intervals, Slurm's last answer stands in for one that does not come.
_STALE_INTERVALS = 10


class JobWatcher:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._answer = slurm.Answer({}, {}, time.monotonic())
        #: When each run's files had last been written, at the last answer. None before the first.
        self._asked_about: dict[str, float] | None = None
        self._ask_at = 0.0
        self._failures = 0

    def check_jobs(self, last: bool = False) -> None:
        """At the `last` check, the job is over."""
        config, scanner = self._fleet.loaded.config, self._fleet.processes
        if config.processes:
            scanner.refresh()
        answered, answer = self._asked_about is not None, self._answer
        age = time.monotonic() - answer.asked_at
        usable = config.slurm and age < _STALE_INTERVALS * max(config.slurm_interval_seconds, 3)
        for run in self._runs():
            job, files = run.job, run.job.files()
            writers = job.writers.update(files, scanner, last) if config.processes else JobNews()
            paths = [path for path, _ in files.inodes]
            found = (
                answer.job_of(paths, run.stored.job.slurm_id) if usable and answer.by_id else None
            )
            if job.decide(files, writers, found, answered or not usable):
                run.dirty = True

    def ask_slurm(self) -> None:
        """It is asked only while a job is known to be there, or a file has been written."""
        config = self._fleet.loaded.config
        if not config.slurm or time.monotonic() < self._ask_at:
            return
        runs = self._runs()
        files = {run.name: run.job.files() for run in runs}
        written_at = {name: each.modified_at for name, each in files.items()}
        ids = {run.stored.job.slurm_id for run in runs if not run.job.slurm_ended} - {""}
        if not runs or (written_at == self._asked_about and ids.isdisjoint(self._answer.by_id)):
            return
        try:
            paths = {path for each in files.values() for path, _ in each.inodes}
            self._answer = slurm.ask(paths, ids, self._answer.by_id)
        except slurm.SlurmError as error:
            if not (self._failures or error.no_cluster):
                log.warning("the states of Slurm's jobs are unknown: %s", error)
            self._failures += 1
        else:
            if self._failures:
                log.info("Slurm answers again")
            self._asked_about, self._failures = written_at, 0
        intervals = min(2 ** min(self._failures, _MAX_BACK_OFF), _MAX_BACK_OFF)
        self._ask_at = time.monotonic() + intervals * config.slurm_interval_seconds

    def _runs(self) -> list[WatchedRun]:
        return [run for run in self._fleet.everything() if run.job.is_read and run.stored.files]
