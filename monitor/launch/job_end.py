"""How the job of `run` ends: by its exit status, or by Slurm, which to us is only a SIGTERM."""

import math
import os
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import cast

import psutil

from monitor.core.events import STOP_SIGNALS, Event, JobExited, JobGone, JobStopped
from monitor.core.fallback import fallback
from monitor.detect.causes import is_failing
from monitor.jobs import slurm
from monitor.jobs.exits import ExitWatch
from monitor.jobs.news import JobNews
from monitor.jobs.processes import describe, is_gone
from monitor.launch.messages import CalledOff, Exited

_CHECK_SECONDS = 0.2
#: A job that ends well this soon after SIGINT or SIGTERM was stopped.
_STOP_SECONDS = 120
#: One that Slurm ends gets so long to save a checkpoint. Slurm kills us all after 30 seconds.
_GRACE_SECONDS = 10
#: Slurm kills all that is left once the batch script has died, so its limit is told in advance.
_AHEAD_SECONDS = 5


class JobEnd:
    """Make it while the job lives. `connection` leads to the process that started it."""

    def __init__(self, pid: int, connection: Connection, uses_slurm: bool) -> None:
        self.pid, self._uses_slurm = pid, uses_slurm
        self.has_exited = False  #: So all its output has come.
        self.output = 0  #: Once it has exited, how many bytes of it there are.
        self.is_unheard = False  #: `run` was killed. The job's output is lost, but its end is not.
        self._connection, self._process = connection, describe(pid)
        self._exit = ExitWatch(self._process) if self._process else None
        self._stop: list[Event] = []
        self._by_slurm: list[Event] = []
        self._signalled_at = -math.inf
        self._has_quit = False  # By Ctrl-\.
        self._slurm_id = os.environ.get("SLURM_JOB_ID", "") if uses_slurm else ""
        is_script = os.environ.get("SLURM_TASK_PID") == str(os.getppid())
        self._ask_at = 0.0 if self._slurm_id and not is_script else math.inf

    @property
    def is_wanted(self) -> bool:
        """Whether `run` is there to start the job again, and nobody has stopped or suspended it."""
        was_signalled = time.monotonic() - self._signalled_at < _STOP_SECONDS
        is_ended = self.is_unheard or self._by_slurm or was_signalled or self._has_quit
        return not is_ended and psutil.Process(os.getppid()).status() != psutil.STATUS_STOPPED

    def poll(self, observe: Callable[[Event], None]) -> list[Event]:
        """Waits a little, and gives nothing until it has ended. A signal is observed at once."""
        waited = time.monotonic() - self._signalled_at
        if self.is_unheard:
            return self._by_kernel()
        if not self._connection.poll(_CHECK_SECONDS):
            return self._by_slurm if self._by_slurm and waited > _GRACE_SECONDS else self._limit()
        try:
            message = self._connection.recv()
        except (EOFError, OSError):
            self.is_unheard = True
            return []
        if isinstance(message, Exited):
            # It may have taken a few steps on its way out. If it then failed, that is news.
            was_stopped = waited < _STOP_SECONDS and not is_failing(message.status)
            self.has_exited, self.output = True, message.output
            self._has_quit = message.status == -signal.SIGQUIT
            return [*self._stop * was_stopped, *self._by_slurm, JobExited(status=message.status)]
        self._stop = [JobStopped(reason=STOP_SIGNALS[message.number])]
        self._signalled_at = time.monotonic()
        observe(self._stop[0])
        job = slurm.ask_from_inside(self._slurm_id) if self._slurm_id else None
        if job and not (job.running or self._by_slurm):
            self._by_slurm = JobNews.of_slurm(job).events()
        return []

    @fallback(CalledOff("`runvitals run` was killed"), EOFError)
    def answer(self) -> int | CalledOff:
        """Waits for the answer to a `Restart`."""
        return cast(int | CalledOff, self._connection.recv())

    def next(self, pid: int) -> "JobEnd":
        """That of the next attempt."""
        return JobEnd(pid, self._connection, self._uses_slurm)

    def _by_kernel(self) -> list[Event]:
        if self._process and not is_gone(self._process):
            time.sleep(_CHECK_SECONDS)
            return []
        self.has_exited, status = True, self._exit.status() if self._exit else None
        return [JobGone() if status is None else JobExited(status=status)]

    def _limit(self) -> list[Event]:
        """The controller is asked at the start, and at the limit, which may have been raised."""
        if time.time() < self._ask_at:
            return []
        job = slurm.ask_from_inside(self._slurm_id)
        left = job.ends_at - time.time() if job and job.running else -math.inf
        self._ask_at = time.time() + left - _AHEAD_SECONDS if left > 0 else math.inf
        if abs(left) > _AHEAD_SECONDS:
            return []
        self._by_slurm = JobNews("TIMEOUT", self._slurm_id).events()
        return self._by_slurm
