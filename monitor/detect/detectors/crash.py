"""The job died: at once if that is certain, and else when no progress has followed its error."""

from pydantic import Field

from monitor.core.events import (
    AttemptStarted,
    ClockTicked,
    ErrorLogged,
    Event,
    InputEnded,
    Progressed,
)
from monitor.core.model import Cause
from monitor.core.redaction import excerpt
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.causes import Errors
from monitor.detect.run_state import RunState

#: A job sets its tracker's status just before it prints why it ends, which may be Ctrl-C.
_LAST_LINES_SECONDS = 3
#: So many waits are given to an error that is followed by a count, such as an evaluation's.
_PATIENCE = 10
#: The rank that reports one of these is not the one at fault.
_OF_NO_RANK = frozenset({"nccl_timeout", "lost_peer", "time_limit", "node_failure", "hangup"})


class CrashConfig(DetectorConfig):
    wait_seconds: float = Field(ge=0)


@stateful
class Crash(Detector):
    Config = CrashConfig

    def __init__(self) -> None:
        self.step_at: float | None = None
        self.gap = 0.0  # Between the last two steps that came apart.
        self.told: int | None = None  # The number of the failure that was last reported.

    def on_step(self, config: CrashConfig, run: RunState, alert: AlertState) -> Verdict:
        if run.now != self.step_at:
            since, until = self.step_at, run.now
            if since is not None and until is not None and not run.clock.unwatched(since, until):
                self.gap = until - since
            self.step_at = run.now
        return None if alert.finding and run.job.loop else HEALTHY

    def on_event(
        self, config: CrashConfig, run: RunState, alert: AlertState, event: Event
    ) -> Verdict:
        job = run.job
        if job.ending.status != "crashed":
            goes_on = isinstance(event, Progressed) and job.ended_at is None and not job.loop
            return HEALTHY if goes_on or job.ending.status == "finished" else None
        is_last = isinstance(event, InputEnded | AttemptStarted)
        if not (
            job.is_dead or is_last or (type(event) is ClockTicked and self._has_waited(config, run))
        ):
            return None
        is_another = alert.is_open and self.told not in (None, job.failures)
        self.told = job.failures
        return _finding(run)._replace(certain=job.is_dead, supersedes=is_another)

    def _has_waited(self, config: CrashConfig, run: RunState) -> bool:
        job = run.job
        # A survivor's next step cannot come sooner than its pace allows.
        since, wait = job.errors.since, max(config.wait_seconds, 2 * self.gap)
        if job.is_overdue or (job.tracker and not job.alive):
            since, wait = job.ended_at, min(wait, _LAST_LINES_SECONDS)
        if since is None or run.now is None:
            return False
        is_counting = job.neared_at > max(since, run.now - wait)
        return run.now - since >= wait * (_PATIENCE if is_counting else 1)


def _finding(run: RunState) -> Finding:
    job, errors = run.job, run.job.errors
    if not errors and job.tracker:
        errors = Errors()
        errors.add(ErrorLogged(cause=job.tracker.cause, text=job.tracker.text))
    if not errors:
        where = f"of {job.plan.total}" if job.plan.total else "in the midst of its training"
        summary = f"The job ended at step {run.step} {where}, without saying why"
        return Finding("critical", summary, run.step, advice_tag="killed", cause=Cause())
    if job.done:
        when = "after its last step"
    elif errors.of_new_launch:
        when = "before the first step of its new launch"
    else:
        when = f"after step {run.step}" if run.records else "before its first step"
    cause = errors.cause
    rank = cause.rank if errors.failed_rank is None else errors.failed_rank
    where = "" if rank is None or cause.name in _OF_NO_RANK else f" on rank {rank}"
    summary = f"The job {cause.words}{where} {when}"
    if cause.name == "sigkill":
        summary += ". The usual reason is that the host ran out of memory"
    severity = job.ending.severity or "critical"
    why = Cause(line=excerpt(cause.line) or None, rank=rank if where else None)
    if cause.name == "exception":
        why = Cause(kind="code", line=why.line, rank=why.rank, restart="no")
    return Finding(
        severity, summary, run.step, advice_tag=cause.name, lines=errors.lines, cause=why
    )
