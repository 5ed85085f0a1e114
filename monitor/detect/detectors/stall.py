"""No progress for far longer than the run's own pace, or an end that may be bad news."""

from pydantic import Field

from monitor.core.events import ClockTicked, Counted, Event, InputEnded, Progressed
from monitor.core.formatting import duration
from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RunState
from monitor.detect.series import Series

#: Waits that must have been timed before they say more about the pace than the log itself does.
_ENOUGH_WAITS = 3
#: So many waits are given to a job that was stopped, or whose other counters go on.
_PATIENCE = 3
_STOPS = {"preempted": "preempted or requeued", "suspended": "suspended"}


@stateful
class Stall(Detector):
    class Config(DetectorConfig):
        min_seconds: float = Field(gt=0)
        factor: float = Field(ge=1)

    step_at: float | None = None
    longest = 0.0  # Wait for a step: an evaluation, a checkpoint, a buffer filling.
    waits = 0
    lines: int | None = None  # At the last tick, if there was one since the last step.
    line_at, is_growing = 0.0, False  # When they changed; and with no step.
    was_over = False

    def on_step(self, config: Config, run: RunState, alert: AlertState) -> Verdict:
        since, until = self.step_at, run.now
        if since is not None and until is not None and since < until and not self.was_over:
            self._learn(config, run, since, until)
        self.step_at, self.lines, self.was_over = until, None, False
        return HEALTHY

    def on_event(self, config: Config, run: RunState, alert: AlertState, event: Event) -> Verdict:
        job, (status, _, severity) = run.job, run.job.ending
        self.was_over |= status != "running" and not job.errors
        if not severity:
            return Healthy(reason="recovered" if status == "finished" else "expired")
        if run.now is None or run.unreadable:
            return None
        if isinstance(event, ClockTicked) and event.lines != self.lines:
            self.is_growing = self.lines is not None
            self.lines, self.line_at = event.lines, run.now
        if status == "crashed":  # That is to be told no later than a stall would be.
            was_overdue, since = job.is_overdue, job.progress_at or job.errors.since or run.now
            job.is_overdue = run.now - since >= self._allowed_silence(config, run)
            if not (was_overdue and job.alive) or job.is_dead:
                return None
        elif status != "running":
            return self._after_end(config, run, run.now, event)
        if isinstance(event, Progressed) or (type(event) is Counted and event.towards_total):
            return self.on_step(config, run, alert) if run.record else HEALTHY
        if not isinstance(event, ClockTicked):
            is_launch = job.relaunched and job.progress_at == run.now
            return Healthy(reason="superseded") if is_launch else None
        if not run.record or job.progress_at is None:
            return self._before_first_step(config, run, run.now - self.line_at)
        return self._in_training(config, run, run.now, run.now - job.progress_at)

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        return self.step_at is not None and run.job.ending.status == "running"

    def _learn(self, config: Config, run: RunState, since: float, until: float) -> None:
        """A wait counts as far as it was watched and allowed: a hang must not become the pace."""
        unwatched = run.clock.unwatched(since, until)
        if self.waits or not unwatched:  # Part of a wait does not show that the pace is quick.
            wait = min(until - since - unwatched, self._allowed_silence(config, run))
            self.longest = max(self.longest, wait)
            self.waits += not unwatched

    def _in_training(self, config: Config, run: RunState, now: float, silence: float) -> Verdict:
        job = run.job
        if silence < config.min_seconds:
            return None
        wait = self._allowed_silence(config, run)
        if job.relaunched:  # It gets its time to start.
            wait = max(wait, config.factor * config.min_seconds)
        if silence < wait or (now - job.counted_at < wait and silence < _PATIENCE * wait):
            return None
        since = "the job was started again after step" if job.relaunched else "step"
        summary = f"No new step for {duration(silence)}, since {since} {run.step}"
        if (pace := self._pace(run)) and not job.relaunched:
            summary += f"; the longest wait before was {duration(max(pace, 1))}"
        if self.is_growing:
            summary += ". The log is still growing"
        if job.ending.severity == "critical":
            tag = "chatter" if self.is_growing else ""
            return Finding("critical", summary, run.step, advice_tag=tag)
        if job.alive:
            summary += f". The training seems to be over, but {job.alive} has not ended"
            return Finding("warning", summary, run.step, advice_tag="lingers")
        summary += ". The job may simply have finished: its log has no ending and no plan"
        return Finding("warning", summary, run.step, advice_tag="doubt")

    def _after_end(self, config: Config, run: RunState, now: float, event: Event) -> Verdict:
        """It was stopped by something other than its user, or has gone and nothing says how."""
        status, how, _ = run.job.ending
        when = f"at step {run.step}" if run.record else "before its first step"
        if status == "ended":
            summary = f"The job ended {when}, and may or may not have finished: nothing says how"
            is_job = run.record or run.trainer
            return Finding("warning", summary, run.step, advice_tag="ended") if is_job else None
        summary = f"The job was {_STOPS.get(how or '', 'stopped from outside')} {when}"
        if isinstance(event, ClockTicked) and (run.record or event.lines):
            away = now - (run.job.ended_at or now)
            if away < _PATIENCE * self._allowed_silence(config, run):
                return None
            summary += f", and is not back after {duration(away)}"
        elif not isinstance(event, InputEnded):
            return None
        return Finding("warning", summary, run.step, advice_tag="stopped")

    def _before_first_step(self, config: Config, run: RunState, silence: float) -> Verdict:
        """While the log grows, the job is starting, or else `blind` speaks."""
        if not (self.lines or run.job.alive) or silence < self._allowed_silence(config, run):
            return None
        summary = f"No training step yet, and no new line for {duration(silence)}"
        if run.job.alive:
            summary += f", though {run.job.alive} is alive"
        is_to_train = run.trainer or run.job.trial_due
        severity: Severity = "critical" if run.job.alive and is_to_train else "warning"
        return Finding(severity, summary, None, advice_tag="startup")

    def _pace(self, run: RunState) -> float:
        """The longest wait for a step, by our clock or, until that has run, by the log's."""
        if self.waits >= _ENOUGH_WAITS:
            return self.longest
        timed, rate = run.get("step_time"), run.get("throughput")
        if timed and timed.count:
            return max(self.longest, max(timed.values) * run.stride)
        if rate and rate.count and rate.traits.derived and min(rate.values) > 0:
            return max(self.longest, run.stride / min(rate.values))
        return self.longest

    def _allowed_silence(self, config: Config, run: RunState) -> float:
        # Until something is known of the pace, the shortest silence that counts stands in for it.
        return max(config.min_seconds, config.factor * (self._pace(run) or config.min_seconds))
