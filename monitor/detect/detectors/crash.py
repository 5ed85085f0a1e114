"""The job died: a message that is always fatal, or an error that no step follows."""

import re

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RunState
from monitor.model import Event, EventKind, Severity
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
#: What schedulers and launchers say while they tear down a job that has done its work.
_TEARDOWN = {"time_limit", "killed", "exit_code", "node_failure", "nccl_timeout"}
#: Other ranks may log a step or two after one has died.
_STEPS_TO_RECOVER = 3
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
        self.steps_owed = 0  # Before a crash that was reported counts as survived.

    def on_step(self, keys: CrashConfig, run: RunState) -> Verdict:
        if self.cause:
            self._forget(run)
        if run.now != self.step_at:
            if run.now is not None and self.step_at is not None:
                self.gap = run.now - self.step_at
            self.step_at = run.now
        if not self.steps_owed:
            return None
        self.steps_owed -= 1
        return None if self.steps_owed else "recovered"

    def on_event(self, keys: CrashConfig, run: RunState, event: Event) -> Verdict:
        match event.kind:
            case EventKind.TRACEBACK | EventKind.FATAL:
                return self._error(run, event)
            case EventKind.STOPPED | EventKind.FINISHED:
                self._forget(run)
            case EventKind.TICK if self.cause and self.error_at is not None and run.now is not None:
                # A survivor's next step cannot come sooner than its pace allows.
                if run.now - self.error_at >= max(keys.wait_seconds, 2 * self.gap):
                    return self._report(run)
            case EventKind.END if self.cause:
                return self._report(run)
            case EventKind.END if event.count and run.said == "running":
                return self._vanished(run)
        return None

    def _error(self, run: RunState, event: Event) -> Verdict:
        fatal = event.kind is EventKind.FATAL
        cause = event.detail if event.detail in CAUSES else "exception"
        if run.said == "stopped" and cause != "time_limit":
            return None
        if run.said == "finished" and cause in _TEARDOWN and not self.cause:
            return None
        if not self.cause:
            self.error_at = run.now
        self.cause = min(self.cause or cause, cause, key=_RANK.__getitem__)
        line = event.text.strip()
        if line and "Traceback (most recent" not in line and line not in self.lines:
            self.lines = [*self.lines[: _LINES - 1], line]
        run.failing = True
        return self._report(run) if fatal else None

    def _forget(self, run: RunState) -> None:
        self.cause, self.lines, run.failing = "", [], False

    def _report(self, run: RunState) -> Verdict:
        if self.steps_owed == _STEPS_TO_RECOVER:
            return None
        self.steps_owed = _STEPS_TO_RECOVER
        done = run.said == "finished"
        if done:
            when = "after its last step"
        else:
            when = f"after step {run.step}" if run.records else "before its first step"
        what = CAUSES[self.cause]
        if self.cause == "exception" and (named := _EXCEPTION.search("\n".join(self.lines))):
            what += f" ({named[1]})"
        summary = f"The job {what} {when}"
        severity: Severity = "warning" if done else "critical"
        return Finding(severity, summary, run.step, topic=self.cause, lines=tuple(self.lines))

    def _vanished(self, run: RunState) -> Verdict:
        if run.step is None or run.total_steps is None or run.step + run.stride > run.total_steps:
            return None
        summary = f"The job ended at step {run.step} of {run.total_steps}, without saying why"
        return Finding("critical", summary, run.step, topic="killed")
