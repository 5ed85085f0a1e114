"""The job died: a message that is always fatal, or an error that no step follows."""

from pydantic import Field

from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.causes import Errors
from monitor.detect.run_state import RunState
from monitor.events import (
    AttemptStarted,
    ClockTicked,
    ErrorLogged,
    Event,
    InputEnded,
    JobFinished,
    JobGone,
)
from monitor.model import Severity
from monitor.snapshot import stateful

_LINES = 4
#: A job sets its tracker's status just before it prints why it ends, which may be Ctrl-C.
_LAST_LINES_SECONDS = 3
#: The rank that reports one of these is not the one at fault.
_OF_NO_RANK = frozenset({"nccl_timeout", "lost_peer", "time_limit", "node_failure", "hangup"})


class CrashConfig(DetectorConfig):
    wait_seconds: float = Field(ge=0)


@stateful
class Crash(Detector):
    Config = CrashConfig

    def __init__(self) -> None:
        self.errors = Errors()
        self.new_launch = False
        self.tracker_failed = False
        self.lines: list[str] = []
        self.error_at: float | None = None
        self.step_at: float | None = None
        self.gap = 0.0  # Between the last two steps that came apart.

    def on_step(self, config: CrashConfig, run: RunState, alert: AlertState) -> Verdict:
        self._forget()
        if run.now != self.step_at:
            since, until = self.step_at, run.now
            if since is not None and until is not None and not run.clock.unwatched(since, until):
                self.gap = until - since
            self.step_at = run.now
        return Healthy()

    def on_event(
        self, config: CrashConfig, run: RunState, alert: AlertState, event: Event
    ) -> Verdict:
        if not run.job.error:
            self._forget()
        match event:
            case ErrorLogged() if run.job.error is event:
                return self._error(run, event)
            case ClockTicked() if self.errors and self.error_at is not None and run.now is not None:
                # A survivor's next step cannot come sooner than its pace allows.
                wait = max(config.wait_seconds, 2 * self.gap)
                if self.tracker_failed or run.job.is_overdue:
                    wait = min(wait, _LAST_LINES_SECONDS)
                if run.now - self.error_at >= wait:
                    return self._report(run)
            case InputEnded() | JobGone() | JobFinished(source="") | AttemptStarted() if (
                self.errors
            ):
                return self._report(run)
            case JobGone() | InputEnded(job_over=True):
                is_cut_off = event.log_end in ("cut_off", "epoch_summary")
                if is_cut_off and not run.plan.is_between_epochs(event.log_end):
                    return _ended_short(run)
        return None

    def _error(self, run: RunState, event: ErrorLogged) -> Verdict:
        if not self.errors:
            self.error_at = run.now
        self.errors.add(event)
        self.new_launch |= event.new_launch
        line = event.text.strip()
        if line and "Traceback (most recent" not in line and line not in self.lines:
            self.lines = [*self.lines[: _LINES - 1], line]
        is_status = event.cause == "exit_code" and event.source and event.line is None
        if event.fatal and is_status and run.now is not None and len(self.lines) == 1:
            self.tracker_failed = True
            return None
        return self._report(run) if event.fatal else None

    def _forget(self) -> None:
        if self.errors:
            self.errors, self.lines, self.new_launch = Errors(), [], False
            self.tracker_failed = False

    def _report(self, run: RunState) -> Verdict:
        done = run.job.done
        if done:
            when = "after its last step"
        elif self.new_launch:
            when = "before the first step of its new launch"
        else:
            when = f"after step {run.step}" if run.records else "before its first step"
        cause = self.errors.cause
        rank = cause.rank if self.errors.failed_rank is None else self.errors.failed_rank
        where = "" if rank is None or cause.name in _OF_NO_RANK else f" on rank {rank}"
        summary = f"The job {cause.words}{where} {when}"
        if cause.name == "sigkill":
            summary += ". The usual reason is that the host ran out of memory"
        lines = self.lines
        if cause.line and cause.line not in lines:
            lines = [*lines[: _LINES - 1], cause.line]
        severity: Severity = "warning" if done else "critical"
        return Finding(severity, summary, run.step, advice_tag=cause.name, lines=tuple(lines))


def _ended_short(run: RunState) -> Verdict:
    if run.job.status != "ended" or not run.plan.is_short or run.ends_on_nan:
        return None
    where = f"of {run.plan.total}" if run.plan.total else "in the midst of its training"
    summary = f"The job ended at step {run.step} {where}, without saying why"
    return Finding("critical", summary, run.step, advice_tag="killed")
