"""What the kernel or Slurm says of a job, and the events that this stands for."""

import time
from typing import NamedTuple

from monitor.core.events import (
    ErrorLogged,
    Event,
    JobAlive,
    JobExited,
    JobFinished,
    JobGone,
    JobStopped,
    StopReason,
)
from monitor.detect.causes import is_failing
from monitor.jobs.slurm import SlurmJob

_SLURM_FAILURES = {
    "FAILED": "exit_code",
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "OUT_OF_MEMORY": "host_memory",
    "NODE_FAIL": "node_failure",
    "BOOT_FAIL": "node_failure",
    "REQUEUED_NODE_FAIL": "node_failure",
    "HELD": "held",
}
_SLURM_STOPS: dict[str, StopReason] = {
    "CANCELLED": "cancelled",
    "SUSPENDED": "suspended",
    "STOPPED": "suspended",
}


class JobNews(NamedTuple):
    """Nothing is known if it is all empty. It is stored."""

    #: `alive`, `exited`, `gone` with no status, `closed` if it lives on without the run's files,
    #: or a state of Slurm's other than running.
    state: str = ""
    detail: str = ""  #: What is alive, also after an exit; or the Slurm job's id.
    status: int = 0
    since: float = 0.0  #: When what is alive started.

    @staticmethod
    def of_slurm(job: SlurmJob) -> "JobNews":
        if job.running:
            return JobNews("alive", "its Slurm job", since=job.started_at)
        return JobNews(job.state, job.id, job.status)

    @property
    def failed(self) -> bool:
        return is_failing(self.status)

    @property
    def is_ending(self) -> bool:
        """Whether the whole job is over."""
        outlived = self.state == "exited" and self.detail
        return self.state not in ("", "alive", "closed") and not outlived

    def events(self) -> list[Event]:
        match self.state:
            case "" | "alive":
                return [JobAlive(how=self.detail, age=time.time() - self.since)]
            case "gone":
                return [JobGone()]
            case "closed":
                reason = "its process closed its files"
                return [JobAlive(how=""), JobFinished(reason=reason, certain=False, weak=True)]
            case "exited":
                return [JobExited(status=self.status, survivors=self.detail)]
            case "COMPLETED":
                return [JobExited(status=0)]
            case state if cause := _SLURM_FAILURES.get(state):
                text = f"Slurm job {self.detail} is {state}"
                status = self.status if state == "FAILED" and self.status else None
                error = ErrorLogged(cause=cause, fatal=True, exit_status=status, text=text)
                return [error, JobGone()]
        # Any other job that once ran is back in the queue.
        return [JobStopped(reason=_SLURM_STOPS.get(self.state, "preempted")), JobGone()]


def weigh(writers: JobNews | None, job: SlurmJob | None) -> JobNews | None:
    """Slurm knows best, but for a failure that its script passes over, or a file's next writer."""
    if job is None or (writers and writers.state == "alive" and job.ended):
        return writers
    if writers and writers.status and job.running:
        return writers._replace(detail=writers.detail or "shell")
    if writers and writers.failed and job.state == "COMPLETED":
        return writers
    return JobNews.of_slurm(job)
