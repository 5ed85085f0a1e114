"""The job died: a message that is always fatal, or an error that no step follows."""

from pydantic import Field

from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.causes import Errors
from monitor.detect.run_state import RunState
from monitor.events import (
    AttemptStarted,
    ClockTicked,
    ErrorLogged,
    Event,
    InputEnded,
    JobAlive,
    JobFinished,
    JobGone,
    JobStarting,
    Progressed,
)
from monitor.model import Severity
from monitor.snapshot import stateful

_LINES = 4
#: A job sets its tracker's status just before it prints why it ends, which may be Ctrl-C.
_LAST_LINES_SECONDS = 3
#: Ranks that are still starting say so for this long after one of them has died.
_STRAGGLER_SECONDS = 5
#: The rank that reports one of these is not the one at fault.
_OF_NO_RANK = frozenset({"nccl_timeout", "lost_peer", "time_limit", "node_failure", "hangup"})
_SAID_AFTER_EXIT = frozenset({"exit_code", "killed", "sigkill", "time_limit", "node_failure"})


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
        self.stepped = False  # In this launch.
        self.gone = False  # By its process or its scheduler.
        self.exited = False  # The same, or by its launcher's word.
        self.relaunched = False  # Since its death.
        self.died_again = False  # And that is yet to be reported.

    def on_step(self, config: CrashConfig, run: RunState, alert: AlertState) -> Verdict:
        self._forget()
        self.stepped, self.exited = True, False
        self.gone = self.relaunched = self.died_again = False
        if run.now != self.step_at:
            since, until = self.step_at, run.now
            if since is not None and until is not None and not run.clock.unwatched(since, until):
                self.gap = until - since
            self.step_at = run.now
        return HEALTHY

    def on_event(
        self, config: CrashConfig, run: RunState, alert: AlertState, event: Event
    ) -> Verdict:
        if isinstance(event, Progressed) and event.source:  # Steps follow it in its own file.
            return self.on_step(config, run, alert)
        if not run.job.error:
            self._forget()
        self._follow_launches(run, alert, event)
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
                    return self._as_news(_ended_short(run))
        return None

    def _follow_launches(self, run: RunState, alert: AlertState, event: Event) -> None:
        """A job that is started again, and dies before its first step, has died twice."""
        is_error = isinstance(event, ErrorLogged) and run.job.error is event
        if self.relaunched and (is_error or (isinstance(event, JobGone) and self.gone)):
            self.relaunched = self.stepped = self.exited = self.gone = False
            if alert.is_open:
                self._forget()
                self.died_again = self.new_launch = True
        match event:
            case JobGone():
                self.exited = self.gone = True
            case ErrorLogged() if is_error:
                self.gone |= event.line is None and not event.source
                self.exited |= self.gone or event.cause in _SAID_AFTER_EXIT
            case JobAlive() if event.how and self.gone:
                self.relaunched |= bool(self.errors) or alert.is_open
            case JobStarting() if self.errors or alert.is_open:
                begun_anew = event.line is None
                waited = (run.now or 0) - (self.error_at or run.now or 0) >= _STRAGGLER_SECONDS
                self.relaunched |= self.stepped or self.exited or begun_anew or waited

    def _as_news(self, finding: Finding | None) -> Verdict:
        if finding and self.died_again:
            finding, self.died_again = finding._replace(supersedes=True), False
        return finding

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
        return self._as_news(
            Finding(severity, summary, run.step, advice_tag=cause.name, lines=tuple(lines))
        )


def _ended_short(run: RunState) -> Finding | None:
    if run.job.status != "ended" or not run.plan.is_short or run.ends_on_nan:
        return None
    where = f"of {run.plan.total}" if run.plan.total else "in the midst of its training"
    summary = f"The job ended at step {run.step} {where}, without saying why"
    return Finding("critical", summary, run.step, advice_tag="killed")
