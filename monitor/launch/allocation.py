"""Whether Slurm is ending the job that `run` is part of. To us, that is only a SIGTERM."""

import math
import os
import time

from monitor.core.events import Event
from monitor.jobs import slurm
from monitor.jobs.news import JobNews

#: Slurm kills all that is left once the batch script has died, so its limit is told in advance.
_AHEAD_SECONDS = 5


class Allocation:
    def __init__(self, is_enabled: bool) -> None:
        self._id = os.environ.get("SLURM_JOB_ID", "") if is_enabled else ""
        is_script = os.environ.get("SLURM_TASK_PID") == str(os.getppid())
        self._ask_at = 0.0 if self._id and not is_script else math.inf

    def ending(self) -> list[Event]:
        """After a SIGTERM."""
        job = slurm.ask_from_inside(self._id) if self._id else None
        return JobNews.of_slurm(job).events() if job and not job.running else []

    def time_limit(self) -> list[Event]:
        """The controller is asked at the start, and at the limit, which may have been raised."""
        if time.time() < self._ask_at:
            return []
        job = slurm.ask_from_inside(self._id)
        left = job.ends_at - time.time() if job and job.running else -math.inf
        self._ask_at = time.time() + left - _AHEAD_SECONDS if left > 0 else math.inf
        return JobNews("TIMEOUT", self._id).events() if abs(left) <= _AHEAD_SECONDS else []
