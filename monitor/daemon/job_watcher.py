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
        self._answered = False
        self._ask_at = 0.0
        self._failures = 0

    def check_jobs(self, last: bool = False) -> None:
        """At the `last` check, the job is over."""
        config, scanner = self._fleet.loaded.config, self._fleet.processes
        if config.processes:
            scanner.refresh()
        answered, answer = self._answered, self._answer
        age = time.monotonic() - answer.asked_at
        usable = config.slurm and age < _STALE_INTERVALS * max(config.slurm_interval_seconds, 3)
        for run in self._runs():
            job, files, found = run.job, run.job.files(), None
            writers = job.writers.update(files, scanner, last) if config.processes else JobNews()
            if usable and (answer.by_id or answer.by_path):
                found = answer.job_of([path for path, _ in files.inodes], job.slurm_id)
            if job.decide(files, writers, found, answered or not usable):
                run.dirty = True

    def ask_slurm(self) -> None:
        """It is asked only while a job is known to be there, or a file has been written."""
        config = self._fleet.loaded.config
        if not config.slurm or time.monotonic() < self._ask_at:
            return
        if not slurm.is_installed():
            self._answered, self._ask_at = True, time.monotonic() + config.slurm_interval_seconds
            return
        jobs = {run.job: run.job.files() for run in self._runs()}
        ids = {job.slurm_id for job in jobs if job.slurm_id and not job.slurm_ended}
        written = any(job.slurm_asked_for != files.modified_at for job, files in jobs.items())
        if not (written or ids & self._answer.by_id.keys()):
            self._answered |= bool(jobs)
            return
        try:
            paths = {path for files in jobs.values() for path, _ in files.inodes}
            self._answer = slurm.ask(paths, ids, self._answer.by_id)
        except slurm.SlurmError as error:
            if not (self._failures or error.no_cluster):
                log.warning("the states of Slurm's jobs are unknown: %s", error)
            self._failures += 1
        else:
            if self._failures:
                log.info("Slurm answers again")
            self._answered, self._failures = True, 0
            for job, files in jobs.items():
                job.slurm_asked_for = files.modified_at
        intervals = min(2 ** min(self._failures, _MAX_BACK_OFF), _MAX_BACK_OFF)
        self._ask_at = time.monotonic() + intervals * config.slurm_interval_seconds

    def _runs(self) -> list[WatchedRun]:
        return [run for run in self._fleet.everything() if run.job.is_read and run.stored.files]
