"""What is known of one run's job, and what its pipeline has been told of that."""

import math
import os
import time
from collections import deque
from dataclasses import replace
from itertools import takewhile

from monitor.core.events import Event
from monitor.daemon.runs.stored_run import StoredRun
from monitor.jobs.news import JobNews, weigh
from monitor.jobs.slurm import SlurmJob
from monitor.jobs.writers import RunFiles, RunWriters

#: A job's last lines get so long to come from its node, or through `tee`.
_LAST_LINES_SECONDS = 2.0
#: A file that is written so long after a job's end is another job's.
_REUSED_SECONDS = 60.0
#: After a restart, the first news of a job that was alive is awaited for up to so long.
_DOUBT_SECONDS = 10.0
_MOST_UNTOLD = 16


class RunJob:
    """`JobWatcher` calls `decide`. The run's own thread calls the rest, and waits for nothing."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored, self._job = stored, stored.job
        self.writers = RunWriters(stored.job.writers)
        self.step: int | None = None
        self.steps_left = False
        self.own_pid: int | None = None  #: Of the command that `run` has started.
        self.own_variables: dict[str, str] = {}  #: That only that command's processes have.
        self.own_slurm_id = ""  #: Of the job that `run` is in.
        self.is_doomed = False  #: `run` is about to kill it.
        self.is_gone = False  #: It is known to have ended, which is told when its input has too.
        self.is_read = False  #: Its files have been read to their end once.
        self.must_repeat = False  #: A new pipeline knows nothing of what the old one was told.
        self._real_paths: dict[str, str] = {}
        self._latest = stored.job.told
        self._untold: deque[tuple[float, JobNews]] = deque(maxlen=_MOST_UNTOLD)  # With when due.
        self._doubted_until = time.monotonic() + _DOUBT_SECONDS * self.is_told_alive

    @property
    def slurm_ended(self) -> bool:
        """Whether Slurm has no more to say of the job that is known."""
        told = self._job.told
        return told.detail == self._job.slurm_id and SlurmJob("", told.state).ended

    @property
    def is_told_alive(self) -> bool:
        return self._job.told.state == "alive"

    @property
    def is_in_doubt(self) -> bool:
        """It was alive when the daemon stopped, and may have ended long since."""
        return self.is_told_alive and time.monotonic() < self._doubted_until

    def files(self) -> RunFiles:
        files, real = list(self._stored.files.items()), self._real_paths
        return RunFiles(
            [(real.get(path, path), at.inode) for path, (_, at) in files],
            max((at.mtime_ns for _, (_, at) in files), default=0) / 1e9,
            self.step,
            self.steps_left,
        )

    def decide(
        self, files: RunFiles, writers: JobNews | None, job: SlurmJob | None, slurm_known: bool
    ) -> bool:
        """Weigh the news of the `writers`, if any, and Slurm's. Gives whether to save the run.

        Unless `slurm_known`, Slurm's first answer is yet to come.
        """
        known = self._job
        before = replace(known)
        if job and job.ended and 0 < job.ends_at < files.modified_at - _REUSED_SECONDS:
            job = None
        known.slurm_id = job.id if job else known.slurm_id
        if not self.own_pid:
            invocation = self.writers.invocation or known.invocation
            known.invocation = invocation.in_slurm(job) if job else invocation
        # Of a job that has ended, or that Slurm has yet to tell of, a lack of writers says nothing.
        is_settled = self._latest.is_ending and not (writers and writers.state == "alive")
        if job is None and (is_settled or (known.slurm_id and not slurm_known)):
            writers = None
        if (news := weigh(writers, job)) and news != self._latest:
            wait = _LAST_LINES_SECONDS if news.failed or (job and not job.running) else 0.0
            self._untold.append((time.monotonic() + wait, news))
            self._latest = news
        if news and news.state == "alive":
            self._doubted_until = 0.0
        self._store_writers()
        return known != before

    def before_reading(self, draining: bool) -> int:
        """How much news may be told once the files have been read to their end from now."""
        known, paths = self._real_paths, list(self._stored.files)
        self._real_paths = {path: known.get(path) or os.path.realpath(path) for path in paths}
        now = math.inf if draining else time.monotonic()
        return len(list(takewhile(lambda untold: untold[0] <= now, list(self._untold))))

    def after_reading(self, due: int, readable: bool) -> list[Event]:
        """The events that the pipeline is now owed."""
        known = self._job
        self.is_read = True
        still_holds = self.is_told_alive or self.step == known.step
        events = known.told.events() if self.must_repeat and still_holds else []
        self.must_repeat = False
        for _ in range(due):
            if self._untold[0][1].state == "gone" and not readable:  # The log may say why.
                break
            known.told, known.step = self._untold.popleft()[1], self.step
            events += known.told.events()
            self._store_writers()
        return events

    def _store_writers(self) -> None:
        """Until its news is told, a restart must find the writers that have gone."""
        if not self._untold:
            self._job.writers = self.writers.saved
