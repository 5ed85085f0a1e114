"""What is known of one run's job, and what its pipeline has been told of that."""

import os
import time
from typing import NamedTuple

from monitor.daemon.stored_run import StoredRun
from monitor.events import ErrorLogged, Event, JobAlive, JobFinished, JobGone, JobStopped
from monitor.jobs.slurm import SlurmJob
from monitor.jobs.writers import RunFiles, RunWriters

#: A job's last lines get so long to come from its node.
_LAST_LINES_SECONDS = 2.0
#: A file that is written so long after a job's end is another job's.
_REUSED_SECONDS = 60.0
_SLURM_FAILURES = {
    "FAILED": "exit_code",
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "OUT_OF_MEMORY": "out_of_memory",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
}
_SLURM_STOPS = {"CANCELLED": "cancelled", "SUSPENDED": "suspended", "STOPPED": "suspended"}


class JobNews(NamedTuple):
    """Nothing is known if it is all empty."""

    state: str = ""  #: `alive`, `closed`, `gone`, or a state of Slurm's other than running.
    detail: str = ""  #: What is alive, or the Slurm job's id.
    status: int = 0

    @property
    def is_ending(self) -> bool:
        return self.state not in ("", "alive")

    def event(self) -> Event:
        if not self.is_ending:
            return JobAlive(how=self.detail)
        if self.state == "gone":
            return JobGone()
        if self.state == "closed":
            return JobFinished(reason="its process closed its files", certain=False, weak=True)
        if self.state == "COMPLETED":
            return JobFinished(reason="Slurm's state COMPLETED")
        if cause := _SLURM_FAILURES.get(self.state):
            text = f"Slurm job {self.detail} ended as {self.state}"
            if self.state == "FAILED" and self.status < 0:
                cause, text = "killed", f"{text}, by signal {-self.status}"
            elif self.state == "FAILED" and self.status:
                text += f", with exit status {self.status}"
            return ErrorLogged(cause=cause, fatal=True, text=text)
        # Any other job that once ran is back in the queue.
        return JobStopped(reason=_SLURM_STOPS.get(self.state, "preempted"))


class Proposal(NamedTuple):
    """News that the pipeline is yet to be told."""

    news: JobNews
    due_at: float
    files: RunFiles  #: As they stood when it was made.


class RunJob:
    """`JobWatcher` calls `decide`. The run's own thread calls the rest, and waits for nothing."""

    def __init__(self, stored: StoredRun) -> None:
        self._stored, saved = stored, stored.job
        self.writers = RunWriters(saved.get("writers", {}))
        self.slurm_id: str = saved.get("slurm_id", "")
        self.slurm_asked_for = -1.0  #: The files' time when Slurm was last asked about them.
        self.step: int | None = None
        self.own_pid: int | None = None  #: Of the command that `run` has started.
        self.is_read = False  #: Its files have been read to their end once.
        self._real_paths: dict[str, str] = {}
        self._told = JobNews(*saved.get("told", ()))
        self._told_at_step: int | None = saved.get("step")
        self._proposal: Proposal | None = None
        self._repeat = False

    @property
    def slurm_ended(self) -> bool:
        """Whether Slurm has no more to say of the job that is known."""
        return self._told.detail == self.slurm_id and SlurmJob("", self._told.state).ended

    def files(self) -> RunFiles:
        files, real = list(self._stored.files.items()), self._real_paths
        return RunFiles(
            [(real.get(path, path), at.inode) for path, (_, at) in files],
            max((at.mtime_ns for _, (_, at) in files), default=0) / 1e9,
            self.step,
        )

    def decide(
        self, files: RunFiles, writers: str | None, job: SlurmJob | None, slurm_known: bool
    ) -> bool:
        """Weigh the state of the `writers`, if any, and Slurm's. Gives whether to save the run.

        Unless `slurm_known`, Slurm's first answer is yet to come.
        """
        reused = job and job.ended_at and files.modified_at > job.ended_at + _REUSED_SECONDS
        if job and not reused:
            self.slurm_id = job.id
        news: JobNews | None
        if job and job.running:
            news = JobNews("alive", "its Slurm job")
        elif job and not reused and not (job.ended and writers == "alive"):
            news = JobNews(job.state, job.id, job.status)
        elif writers is None or (self.slurm_id and not slurm_known):
            news = None
        elif writers == "alive":
            news = JobNews("alive", "its process")
        elif writers in ("closed", "gone"):
            is_known = self._told.is_ending and self._told.state != "closed"
            news = None if is_known else JobNews(writers)
        else:
            news = None if self._told.is_ending else JobNews()
        self._propose(news, files)
        return self._store()

    def before_reading(self) -> Proposal | None:
        """What may be told once the files have been read to their end from now."""
        if self._real_paths.keys() != self._stored.files.keys():
            known, paths = self._real_paths, list(self._stored.files)
            self._real_paths = {path: known.get(path) or os.path.realpath(path) for path in paths}
        proposal = self._proposal
        return proposal if proposal and time.monotonic() >= proposal.due_at else None

    def after_reading(
        self, proposal: Proposal | None, step: int | None, readable: bool
    ) -> list[Event]:
        """The events that the pipeline is now owed."""
        self.step, self.is_read = step, True
        events: list[Event] = []
        if self._repeat:
            self._repeat = False
            if self._told.is_ending and step == self._told_at_step:
                events.append(self._told.event())
            else:
                self._told = JobNews()
        if proposal is None or proposal.news == self._told:
            return events
        news = proposal.news
        if news.state == "gone" and not (readable and self.files() == proposal.files):
            return events
        if news.is_ending and self._told.state == "alive":
            events.append(JobAlive(how=""))
        self._proposal = None
        self._told, self._told_at_step = news, step
        self._store()
        return [*events, news.event()]

    def repeat(self) -> None:
        """A new pipeline reads the log again, and knows nothing of what the old one was told."""
        self._repeat = True

    def _propose(self, news: JobNews | None, files: RunFiles) -> None:
        if news is None or news == self._told:
            self._proposal = None
        elif news.state == "gone":  # The files have already rested.
            self._proposal = Proposal(news, 0.0, files)
        elif not self._proposal or self._proposal.news != news:
            wait = _LAST_LINES_SECONDS if news.is_ending else 0.0
            self._proposal = Proposal(news, time.monotonic() + wait, files)

    def _store(self) -> bool:
        saved = {
            "writers": self.writers.saved,
            "slurm_id": self.slurm_id,
            "told": self._told,
            "step": self._told_at_step,
        }
        old, self._stored.job = self._stored.job, saved
        return old != saved
