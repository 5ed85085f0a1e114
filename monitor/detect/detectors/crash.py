"""The job died: a message that is always fatal, or an error that no step follows."""

import re

from pydantic import Field

from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig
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

#: What each cause is called, most telling first: launchers repeat a failure in vaguer words.
CAUSES = {
    "out_of_memory": "ran out of memory",
    "loss_scale_floor": "gave up at the minimum loss scale",
    "nonfinite": "died on a NaN or infinite value",
    "time_limit": "hit its time limit",
    "node_failure": "lost a node",
    "nccl_timeout": "died of an NCCL timeout",
    "exception": "died of an exception",
    "killed": "was killed",
    "exit_code": "exited with an error",
}
_RANK = {cause: rank for rank, cause in enumerate(CAUSES)}
_LINES = 4
_EXCEPTION = re.compile(r"\b([A-Z]\w{0,60}(?:Error|Exception))\b")


class CrashConfig(DetectorConfig):
    wait_seconds: float = Field(ge=0)


@stateful
class Crash(Detector):
    Config = CrashConfig

    def __init__(self) -> None:
        self.cause = ""  # Of the errors since the last step.
        self.lines: list[str] = []
        self.error_at: float | None = None
        self.step_at: float | None = None
        self.gap = 0.0  # Between the last two steps that came apart.

    def on_step(self, config: CrashConfig, run: RunState, alert: AlertState) -> Verdict:
        self._forget()
        if run.now != self.step_at:
            if run.now is not None and self.step_at is not None:
                self.gap = run.now - self.step_at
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
            case ClockTicked() if self.cause and self.error_at is not None and run.now is not None:
                # A survivor's next step cannot come sooner than its pace allows.
                if run.now - self.error_at >= max(config.wait_seconds, 2 * self.gap):
                    return self._report(run)
            case InputEnded() | JobGone() | JobFinished(source="") | AttemptStarted() if self.cause:
                return self._report(run)
            case JobGone() | InputEnded(job_over=True) if event.log_end == "cut_off":
                return _ended_short(run)
        return None

    def _error(self, run: RunState, event: ErrorLogged) -> Verdict:
        cause = event.cause if event.cause in CAUSES else "exception"
        if not self.cause:
            self.error_at = run.now
        self.cause = min(self.cause or cause, cause, key=_RANK.__getitem__)
        line = event.text.strip()
        if line and "Traceback (most recent" not in line and line not in self.lines:
            self.lines = [*self.lines[: _LINES - 1], line]
        return self._report(run) if event.fatal else None

    def _forget(self) -> None:
        self.cause, self.lines = "", []

    def _report(self, run: RunState) -> Verdict:
        done = run.job.done
        if done:
            when = "after its last step"
        else:
            when = f"after step {run.step}" if run.records else "before its first step"
        what = CAUSES[self.cause]
        if self.cause == "exception" and (named := _EXCEPTION.search("\n".join(self.lines))):
            what += f" ({named[1]})"
        summary = f"The job {what} {when}"
        severity: Severity = "warning" if done else "critical"
        return Finding(severity, summary, run.step, advice_tag=self.cause, lines=tuple(self.lines))


def _ended_short(run: RunState) -> Verdict:
    if run.job.status != "ended" or not run.plan.is_short:
        return None
    where = f"of {run.plan.total}" if run.plan.total else "in the midst of its training"
    summary = f"The job ended at step {run.step} {where}, without saying why"
    return Finding("critical", summary, run.step, advice_tag="killed")
