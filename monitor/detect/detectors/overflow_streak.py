"""The loss scaler keeps skipping steps, or its scale falls to where nothing can be learned."""

import math

from pydantic import Field

from monitor.core.events import Event, StepsSkipped
from monitor.core.formatting import number
from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RunState
from monitor.detect.series import Series

#: Each clean step makes up for this much of a skipped one, so one skip in five never adds up.
_CLEAN_STEP_CREDIT = 0.25
_LARGE_SHARE = 1 / 3
#: Clean steps in a row that end the start-up search, and that end an incident.
_SETTLED, _RECOVERED = 10, 50
#: Where scalers start. A scale that has grown past it may fall back without meaning anything.
_USUAL_START = 2.0**16
#: A NaN gradient norm on a logged step also stands for the unlogged steps before it, up to this.
_MOST_UNSEEN = 3


@stateful
class OverflowStreak(Detector):
    class Config(DetectorConfig):
        skips: int = Field(ge=1)
        startup_skips: int = Field(ge=1)
        scale_fall: float = Field(gt=1)
        min_scale: float = Field(ge=0)

    reads = "loss_scale"
    may_recur = True

    net_skips = 0.0  # Skipped steps that clean ones have not made up for, at `clean_from`.
    clean_from = 0  # In `RunState.steps_done`.
    sampled = False  # The latest skips were seen only on the logged step itself.
    skipped = 0  # Since `onset`.
    settled = False
    announced = False  # The log tells of skips, so they need not be read off the scale.
    onset: int | None = None
    scale: float | None = None
    scale_before: float | None = None
    peak, peak_step = 0.0, 0

    def on_step(self, config: Config, run: RunState, alert: AlertState) -> Verdict:
        is_clean = run.steps_done - self.clean_from >= max(_RECOVERED, 3 * run.stride)
        if not (alert.finding and is_clean) or self._scale_too_low(config, 8):
            return RELAPSE
        self.net_skips = 0.0
        return HEALTHY

    def on_event(self, config: Config, run: RunState, alert: AlertState, event: Event) -> Verdict:
        if not isinstance(event, StepsSkipped):
            return None
        self._settle(run)
        self.announced, self.sampled = True, event.from_grad_norm
        self._skip(run, alert, min(run.stride, _MOST_UNSEEN) if self.sampled else event.count)
        if event.scale is not None and 0 <= event.scale < math.inf:
            self.scale = event.scale
        return self._check(config, run, event.text)

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        scale = series.last
        before = scale if self.scale is None else self.scale
        if scale < 0:
            return None
        self._settle(run, has_grown=scale > before and not self.announced)
        if 0 < scale <= before / 2 and not self.announced:
            self._skip(run, alert, round(math.log2(before) - math.log2(scale)))
        self.scale = scale
        if self.settled and scale >= self.peak:
            self.peak, self.peak_step = min(scale, _USUAL_START), series.step
        return self._check(config, run, "") if scale < before else None

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        return self.announced or self.scale is not None or run.get("grad_norm") is not None

    def _settle(self, run: RunState, has_grown: bool = False) -> None:
        """Clean steps end the start-up search, and a scaler grows its scale only after some."""
        # The latest step's own values may be still to come, and show that it was skipped.
        is_clean = run.steps_done - self.clean_from >= _SETTLED + run.stride
        if has_grown or (is_clean and not self.settled):
            self.settled, self.net_skips = True, 0.0

    def _skip(self, run: RunState, alert: AlertState, count: int) -> None:
        """They are among the steps from this record to the next."""
        now, net_skips = run.steps_done, self._net_skips(run.steps_done)
        if not net_skips and not alert.finding:
            self.onset, self.skipped, self.scale_before = run.step, 0, self.scale
        elif self.onset and run.step is not None:  # A new attempt's first skip has the old step.
            self.onset = min(self.onset, run.step)
        if self.settled and self.scale is not None and not self.peak:
            self.peak, self.peak_step = min(self.scale, _USUAL_START), run.step or 0
        taken = max(self.clean_from - now, 0) + (run.stride if self.sampled else count)
        self.net_skips, self.clean_from = net_skips + count, now + min(taken, run.stride)
        self.skipped += 1 if self.sampled else count

    def _net_skips(self, steps_done: int) -> float:
        return max(self.net_skips - _CLEAN_STEP_CREDIT * max(steps_done - self.clean_from, 0), 0.0)

    def _skips_too_often(self, config: Config, run: RunState) -> bool:
        """As many skips among clean steps count too, if they are a large share of all."""
        steps = (run.step or 0) + run.stride - (self.onset or 0)
        enough = max(config.skips, _LARGE_SHARE * steps)
        return self.settled and not self.sampled and self.skipped >= enough

    def _scale_too_low(self, config: Config, margin: float = 1) -> bool:
        cutoff = max(config.min_scale, self.peak / config.scale_fall)
        return self.scale is not None and self.scale <= margin * cutoff

    def _check(self, config: Config, run: RunState, text: str) -> Verdict:
        series = run.get("loss_scale")
        lowest = max(1.0, (series and series.traits.floor) or 0.0)
        bottom = self.scale is not None and self.scale <= lowest
        allowed: float = config.skips
        if not self.settled:
            # The search halves the scale until a step is clean, so it may run down to the bottom.
            start = self.scale_before or (series.values[0] if series and series.count else 0.0)
            allowed = max(config.startup_skips, math.log2(max(start, 1)) + config.skips)
        net_skips = self._net_skips(run.steps_done + run.stride)  # If the rest turns out clean.
        streak = net_skips >= allowed or self._skips_too_often(config, run)
        if not streak and not self._scale_too_low(config):
            return None
        critical = bottom or net_skips >= allowed + 2 * config.skips
        return self._finding("critical" if critical else "warning", streak, text)

    def _finding(self, severity: Severity, streak: bool, text: str) -> Finding:
        onset, before = (self.onset, self.scale_before) if streak else (self.peak_step, self.peak)
        since = "since the start" if onset is None else f"since step {onset}"
        scale = "" if self.scale is None else f"is down to {number(self.scale)}"
        if before and self.scale is not None and self.scale < before:
            scale = f"fell from {number(before)} to {number(self.scale)}"
        if not streak:
            summary = f"The loss scale {scale} {since}"
        elif self.sampled:
            summary = f"The gradient norm was not finite on {self.skipped} logged steps {since}"
        else:
            summary = f"{self.skipped} steps were skipped for overflow {since}"
        if streak and scale:
            summary += f", and the loss scale {scale}"
        signal = "grad_norm" if self.scale is None and self.sampled else "loss_scale"
        advice_tag = "" if self.settled else "startup"
        lines = (text,) if text else ()
        return Finding(
            severity, summary, onset, signal, before or None, self.scale, advice_tag, lines
        )
