"""What the kernel or Slurm says of a job, and the events that this stands for."""

import time
from typing import Literal, NamedTuple, cast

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
from monitor.jobs.slurm import SlurmJob

_SLURM_FAILURES = {
    "FAILED": "exit_code",
    "TIMEOUT": "time_limit",
    "DEADLINE": "time_limit",
    "OUT_OF_MEMORY": "out_of_memory",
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
                survivors = cast(Literal["", "shell", "trainer"], self.detail)
                return [JobExited(status=self.status, survivors=survivors)]
            case "COMPLETED":
                return [JobExited(status=0)]
            case state if state in _SLURM_FAILURES:
                return [self._failure(), JobGone()]
        # Any other job that once ran is back in the queue.
        return [JobStopped(reason=_SLURM_STOPS.get(self.state, "preempted")), JobGone()]

    def _failure(self) -> ErrorLogged:
        cause, text = _SLURM_FAILURES[self.state], f"Slurm job {self.detail} is {self.state}"
        status = self.status if self.state == "FAILED" and self.status else None
        return ErrorLogged(cause=cause, fatal=True, exit_status=status, text=text)
