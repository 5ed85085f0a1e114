"""The job died: at once if that is certain, and else when no progress has followed its error."""

import re
from dataclasses import replace

from pydantic import Field

from monitor.core.events import (
    AttemptStarted,
    ClockTicked,
    ErrorLogged,
    Event,
    InputEnded,
    Progressed,
)
from monitor.core.model import Cause, Restart
from monitor.core.redaction import excerpt, redact
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.causes import LAUNCHER, Fault
from monitor.detect.errors import Errors
from monitor.detect.job_state import JobState
from monitor.detect.run_state import RunState

#: A job sets its tracker's status just before it prints why it ends, which may be Ctrl-C.
_LAST_LINES_SECONDS = 3
#: So many waits are given to an error that is followed by a count, such as an evaluation's.
_PATIENCE = 10
_LINE, _OTHER_LINES = 500, 2
_SILENT = ErrorLogged(cause="vanished")
_BUILD_PATH = re.compile(r"(?<![\w./-])[\w./+-]{1,600}/(?=[\w-]{1,80}\.(?:cc|[ch]pp|cu|h):\d)")


@stateful
class Crash(Detector):
    class Config(DetectorConfig):
        wait_seconds: float = Field(ge=0)

    step_at: float | None = None
    gap = 0.0  # Between the last two steps that came apart.
    told: Errors | None = None  # Those that were last reported.
    shown: object = None  # What was then known of them.

    def on_step(self, config: Config, run: RunState, alert: AlertState) -> Verdict:
        if run.now != self.step_at:
            since, until = self.step_at, run.now
            if since is not None and until is not None and not run.clock.unwatched(since, until):
                self.gap = until - since
            self.step_at = run.now
        return None if alert.finding and run.job.loop else HEALTHY

    def on_event(self, config: Config, run: RunState, alert: AlertState, event: Event) -> Verdict:
        job = run.job
        if job.ending.status != "crashed":
            goes_on = isinstance(event, Progressed) and job.ended_at is None and not job.loop
            return HEALTHY if goes_on or job.ending.status == "finished" else None
        is_last = isinstance(event, InputEnded | AttemptStarted)
        if not (
            job.is_dead or is_last or (type(event) is ClockTicked and self._has_waited(config, run))
        ):
            return None
        errors = job.errors or _unexplained(job)
        shown = job.is_dead, job.ending.severity, errors.cause, errors.suspects
        is_another = alert.is_open and self.told not in (None, job.errors)
        if alert.is_open and shown == self.shown and not is_another:
            return None
        # One that was sent before the log was read again has no cause here, and keeps its own.
        known = alert.finding if alert.is_open else None
        revises = bool(known and known.cause and known.certain <= job.is_dead)
        self.told, self.shown = job.errors, shown
        return _finding(run, errors)._replace(supersedes=is_another, revises=revises)

    def _has_waited(self, config: Config, run: RunState) -> bool:
        job = run.job
        # A survivor's next step cannot come sooner than its pace allows.
        since, wait = job.errors.since, max(config.wait_seconds, 2 * self.gap)
        if job.is_overdue or (job.signs.tracker and not job.alive):
            since, wait = job.ended_at, min(wait, _LAST_LINES_SECONDS)
        if since is None or run.now is None:
            return False
        is_counting = job.neared_at > max(since, run.now - wait)
        return run.now - since >= wait * (_PATIENCE if is_counting else 1)


def _unexplained(job: JobState) -> Errors:
    """No error was logged: there is only a tracker's word, if that, and any clues."""
    errors, tracker = Errors(), job.signs.tracker
    errors.add_clues(job.clues, job.own_causes)
    error = ErrorLogged(cause=tracker.cause, text=tracker.text) if tracker else _SILENT
    errors.add(replace(error, fatal=True), job.own_causes)
    return errors


def _finding(run: RunState, errors: Errors) -> Finding:
    job, fault = run.job, errors.cause
    summary, restart = _summary(run, errors, fault), fault.known.restart
    if (deaths := job.loop.alike(errors.summary)) > 1:
        summary += f". It is a crash loop: {deaths} deaths of this cause, with no progress"
        restart = "no"
    finding = Finding(job.ending.severity or "critical", summary, run.step, certain=job.is_dead)
    return _explained(finding, errors, restart)


def trial_finding(errors: Errors, line: str, step: int | None) -> Finding:
    """A trial has died, and the job has not. If it has no errors, only its `line` says why."""
    when = "" if step is None else f" after step {step}"
    if not errors:
        return Finding("warning", f"It failed{when}: {excerpt(line)}", step, lines=(line,))
    fault = errors.cause
    summary = f"It {fault.words}{f' in {fault.where}' * bool(fault.where)}{when}"
    return _explained(Finding("warning", summary, step), errors, fault.known.restart)


def _explained(finding: Finding, errors: Errors, restart: Restart) -> Finding:
    fault = errors.cause
    known = fault.known
    cause = Cause(
        kind=known.kind,
        line=_quoted(fault) or None,
        rank=fault.rank,
        host=fault.host and redact(fault.host),
        where=None if known.kind == "peer" else fault.where and redact(fault.where),
        restart=restart,
    )
    return finding._replace(
        advice_tag=known.name, advice=known.advice, lines=_lines(errors, fault), cause=cause
    )


def _summary(run: RunState, errors: Errors, fault: Fault) -> str:
    job = run.job
    if fault.known.name == _SILENT.cause:
        where = f"of {job.plan.total}" if job.plan.total else "in the midst of its training"
        return f"The job ended at step {run.step} {where}, without saying why"
    if job.signs.done:
        when = "after its last step"
    elif errors.of_new_launch:
        when = "before the first step of its new launch"
    else:
        when = f"after step {run.step}" if run.records else "before its first step"
    place = f" in {fault.where}" if fault.where else ""
    if fault.known.kind != "peer":
        rank = "" if fault.rank is None else f" on rank {fault.rank}"
        return f"The job {fault.words}{place}{rank} {when}"
    summary = f"The job {fault.words} {when}. What reported it is a victim, and only waited{place}"
    if suspects := errors.suspects:
        ranks = f"Rank{'s' * (len(suspects) > 1)} {', '.join(map(str, suspects))}"
        summary += f". {ranks} did not report it, so look there first"
    return summary


def _quoted(fault: Fault) -> str:
    """A long line is cut around its cause."""
    line = fault.shown
    start = max(min(fault.at - _LINE // 2, len(line) - _LINE), 0)
    return line[start : start + _LINE]


def _lines(errors: Errors, cause: Fault) -> tuple[str, ...]:
    """The cause's, and then the first of each other sort, but for a launcher's."""
    by_sort = {cause.known.name: cause.line}
    for fault in errors.faults:
        if fault.order < LAUNCHER - 1 and fault.known.name != "wrapped":
            by_sort.setdefault(fault.known.name, fault.line)
    return tuple(_BUILD_PATH.sub("", line) for line in by_sort.values() if line)[: 1 + _OTHER_LINES]
