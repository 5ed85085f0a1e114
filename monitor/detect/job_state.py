"""Whether the job is running, and how it ended, from its logs, its process and its scheduler."""

import signal

from monitor.events import (
    ClockTicked,
    ErrorLogged,
    Event,
    InputEnded,
    JobAlive,
    JobExited,
    JobFinished,
    JobGone,
    JobStopped,
    LogEnd,
    Progressed,
    StepsPlanned,
)
from monitor.model import Status
from monitor.snapshot import stateful

#: What schedulers and launchers say while they tear down a job that has done its work.
_TEARDOWN = frozenset(
    {"time_limit", "killed", "exit_code", "node_failure", "nccl_timeout"}
    | {"segfault", "hangup", "worker_died"}
)
#: For so long after an ending, other files and bars still flush what was written before it.
_FLUSH_SECONDS = 30
#: Other ranks may log a step or two after one has died.
STEPS_TO_RESUME = 3
_STOP_SIGNALS = {signal.SIGINT: "interrupted", signal.SIGTERM: "cancelled"}


def exit_event(status: int) -> JobFinished | JobStopped | ErrorLogged:
    """What an exit status means. A shell gives 128 + N for signal N."""
    number = -status if status < 0 else status - 128
    if not status:
        return JobFinished(reason="exit status 0")
    if number in _STOP_SIGNALS:
        return JobStopped(reason=_STOP_SIGNALS[signal.Signals(number)])
    if number in signal.valid_signals() and number < signal.SIGRTMIN:
        name = signal.Signals(number).name
        text = f"The process was ended by {name}"
        return ErrorLogged(cause="killed", fatal=True, exit_status=-number, text=text)
    text = f"The exit status was {status}"
    return ErrorLogged(cause="exit_code", fatal=True, exit_status=status, text=text)


@stateful
class JobState:
    def __init__(self) -> None:
        self.status: Status = "running"  #: Errors apart: `crashed` and `stalled` are incidents.
        self.ending: str | None = None  #: How the status is known.
        self.done = False  #: It is certain that the training is complete.
        self.error: ErrorLogged | None = None  #: The latest that no step has followed.
        self.is_overdue = False  #: Since its error, it has been silent for as long as a stall.
        self.alive = ""  #: How the job is known to live, while it is.
        self.progress_at: float | None = None
        self._ended_at: float | None = None
        self._ended_in = ""  # The source of the ending.
        self._steps_since = 0
        self._weak_ending = ""  # It waits for the process to go.

    def on_record(self, source: str, now: float | None) -> bool:
        """Whether the record shows the job at work, and was not just written before its ending."""
        self.progress_at, self._weak_ending = now, ""
        if self.status == "running" and not self.error:
            return True
        flushing = self._is_flushing(now)
        if flushing and source != self._ended_in:
            return False
        self._steps_since += 1
        if flushing and self.status != "finished" and self._steps_since < STEPS_TO_RESUME:
            return False
        self.resume()
        return True

    def resume(self) -> None:
        self.status, self.ending, self.done, self.error = "running", None, False, None
        self.is_overdue = False

    def apply(self, event: Event, now: float | None, plan: StepsPlanned) -> None:
        match event:
            case JobFinished(source="") if self.error and plan.is_short:
                # A wrapper script exits with 0 whatever its trainer did.
                self.status, self.alive = "ended", ""
            case JobFinished(certain=True) if self.status != "stopped":
                if not self.done:
                    self._end("finished", event.reason, event, now)
                self.done, self.error = True, None
            case JobFinished(weak=True) if plan.is_short or self.alive:
                self._weak_ending = "" if plan.is_short else event.reason
            case JobFinished() if self.status == "running" and not self.error:
                self._end("finished", event.reason, event, now)
            case JobStopped():
                if not self.done and self.status != "stopped":
                    self._end("stopped", event.reason, event, now)
                self.error = None
            case ErrorLogged() if self.is_failure(event):
                if not self.done:
                    self.resume()
                self._end(self.status, self.ending, event, now)
                self.error = event
            case Progressed() if event.source or not self._is_flushing(now):
                self.resume()
                self.progress_at = now
            case Progressed():
                self.progress_at = now
            case JobAlive():
                if self.status == "ended" or (self.status == "stopped" and not self.alive):
                    self.resume()
                self.alive = event.how
            case JobExited():
                self.alive = ""
            case JobGone() | InputEnded(job_over=True):
                self.alive = ""
                self._check_bar(event, now, plan.more_epochs)
                if self.status == "running" and self._weak_ending and not self.error:
                    self._end("finished", self._weak_ending, event, now)
                if self.status == "running":
                    self._end("ended", "the process is gone", event, now)
            case InputEnded():
                self._check_bar(event, now, plan.more_epochs)
            case ClockTicked() if now and now - (self.progress_at or now) > _FLUSH_SECONDS:
                if not self.alive:
                    self._check_bar(event, now, plan.more_epochs)

    def is_failure(self, error: ErrorLogged) -> bool:
        """Whether an error is more than the noise of a job that was stopped, or has finished."""
        if self.status == "stopped":
            return error.cause == "time_limit" or error.new_launch
        return not self.done or error.cause not in _TEARDOWN or self.error is not None

    def has_closed_bar(self, log_end: LogEnd, plan: StepsPlanned) -> bool:
        """Whether the log will be taken for finished, once its files have had time to flush."""
        return log_end in ("closed_bar", "bar_and_newline") and not (plan.more_epochs or self.alive)

    def _is_flushing(self, now: float | None) -> bool:
        if self.status == "running" and not self.error:
            return False
        return now is None or self._ended_at is None or now - self._ended_at <= _FLUSH_SECONDS

    def _check_bar(
        self, event: ClockTicked | JobGone | InputEnded, now: float | None, more_epochs: bool
    ) -> None:
        """A bar is closed when its loop is left. An epoch's bar is closed after each epoch."""
        # A log that is only read, and not watched, may have got its newline from a copy.
        watched = not isinstance(event, InputEnded) or event.job_over
        closed = event.log_end == "closed_bar" or (watched and event.log_end == "bar_and_newline")
        if closed and not more_epochs and self.status == "running" and not self.error:
            self._end("finished", "a closed progress bar", event, now)

    def _end(self, status: Status, how: str | None, event: Event, now: float | None) -> None:
        self.status, self.ending = status, how
        self._ended_at, self._ended_in, self._steps_since = now, event.source, 0
