"""The loss scaler keeps skipping steps, or its scale sinks to where nothing can be learned."""

import math

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.formatting import number
from monitor.model import Event, EventKind, Severity
from monitor.snapshot import stateful

#: Each clean step forgives this much of a skipped one, so skipping one step in five never adds up.
_FORGIVEN = 0.25
#: Clean steps in a row that end the start-up search, and that end an incident.
_SETTLED, _RECOVERED = 10, 50
#: Where scalers start. A scale that has grown past it may fall back without meaning anything.
_USUAL_START = 2.0**16
#: A NaN gradient norm on a logged step also stands for the unlogged steps before it, up to this.
_MOST_UNSEEN = 3


class OverflowConfig(DetectorConfig):
    skips: int = Field(ge=1)
    startup_skips: int = Field(ge=1)
    scale_fall: float = Field(gt=1)
    min_scale: float = Field(ge=0)


@stateful
class OverflowStreak(Detector):
    Config = OverflowConfig
    signals = ("loss_scale",)

    def __init__(self) -> None:
        self.debt = 0.0  # Skipped steps that clean ones have not made up for.
        self.fresh = 0  # Skips since the last logged step.
        self.sampled = False  # They were seen only on that step itself.
        self.skipped = 0  # Since `onset`.
        self.clean = 0  # Steps since the last skip.
        self.settled = False
        self.announced = False  # The log tells of skips, so they need not be read off the scale.
        self.onset: int | None = None
        self.scale: float | None = None
        self.scale_before: float | None = None
        self.peak = 0.0
        self.peak_step: int | None = None
        self.told = ""  # The severity that was reported.

    def on_step(self, keys: OverflowConfig, run: RunState) -> Verdict:
        if self.fresh:
            self.debt, self.fresh, self.clean = self._debt(run), 0, 0
            return None
        self.clean += run.stride
        if self.debt:
            self.debt = max(self.debt - _FORGIVEN * run.stride, 0.0)
        # This step's own values are still to come, and may show that it was skipped.
        if not self.settled and self.clean >= _SETTLED + run.stride:
            self.settled, self.debt = True, 0.0
        if self.told and self.clean >= max(_RECOVERED, 3 * run.stride) and not self._sunk(keys, 8):
            self.told, self.debt = "", 0.0
            return "recovered"
        return None

    def on_event(self, keys: OverflowConfig, run: RunState, event: Event) -> Verdict:
        if event.kind is not EventKind.SKIP:
            return None
        self.announced = True
        self.sampled = event.detail == "grad_norm"
        self._skip(run, min(run.stride, _MOST_UNSEEN) if self.sampled else event.count)
        if event.value is not None and 0 <= event.value < math.inf:
            self.scale = event.value
        return self._judge(keys, run, event.text)

    def on_value(self, keys: OverflowConfig, run: RunState, curve: RecentValues) -> Verdict:
        scale, before = curve.last, self.scale
        if scale < 0:
            return None
        if before is not None and 0 < scale <= before / 2:
            run.scaled = True
            if not self.announced:
                self._skip(run, round(math.log2(before) - math.log2(scale)))
        elif before is not None and scale > before and not self.announced:
            self.settled, self.debt = True, 0.0  # A scaler grows its scale only after clean steps.
        self.scale = scale
        if self.settled and scale >= min(self.peak, _USUAL_START):
            self.peak, self.peak_step = min(scale, _USUAL_START), run.step
        return self._judge(keys, run, "") if before is not None and scale < before else None

    def armed(self, keys: OverflowConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return self.announced or bool(curves) or "grad_norm" in run.curves

    def _skip(self, run: RunState, count: int) -> None:
        if not self.debt and not self.fresh and not self.told:
            self.onset, self.skipped, self.scale_before = run.step, 0, self.scale
        if self.settled and self.scale is not None and not self.peak:
            self.peak, self.peak_step = min(self.scale, _USUAL_START), run.step
        self.fresh += count
        self.skipped += 1 if self.sampled else count

    def _debt(self, run: RunState) -> float:
        """The debt, if the rest of this logging interval turns out clean."""
        clean = 0 if self.sampled else max(run.stride - self.fresh, 0)
        return max(self.debt + self.fresh - _FORGIVEN * clean, 0.0)

    def _sunk(self, keys: OverflowConfig, margin: float = 1) -> bool:
        line = max(keys.min_scale, self.peak / keys.scale_fall)
        return self.scale is not None and self.scale <= margin * line

    def _judge(self, keys: OverflowConfig, run: RunState, text: str) -> Verdict:
        curve = run.curves.get("loss_scale")
        lowest = max(1.0, (curve and curve.traits.floor) or 0.0)
        bottom = self.scale is not None and self.scale <= lowest
        allowed: float = keys.skips
        if not self.settled:
            # The search halves the scale until a step is clean, so it may run down to the bottom.
            start = self.scale_before or (curve.values[0] if curve and curve.count else 0.0)
            allowed = max(keys.startup_skips, math.log2(max(start, 1)) + keys.skips)
        debt = self._debt(run)
        streak = debt >= allowed
        if not streak and not self._sunk(keys):
            return None
        grave = bottom or debt >= allowed + 2 * keys.skips
        severity: Severity = "critical" if grave else "warning"
        if self.told in (severity, "critical"):
            return None
        self.told = severity
        return self._finding(run, streak, text)._replace(severity=severity)

    def _finding(self, run: RunState, streak: bool, text: str) -> Finding:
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
        topic = "" if self.settled else "startup"
        lines = (text,) if text else ()
        return Finding("warning", summary, onset, signal, before or None, self.scale, topic, lines)
