"""The run is lastingly slower than the best speed that it has kept up."""

import math

from pydantic import Field

from monitor.detect.baseline import BLOCK, Baseline
from monitor.detect.contract import Detector, Finding, Settings, Verdict
from monitor.detect.run import Curve, Run
from monitor.detect.stats import middle
from monitor.snapshot import stateful
from monitor.text import number

#: The first steps compile, fill caches and start with empty buffers: they say nothing of speed.
_WARM_UP = 2
_LEAST_BASELINE = 8
#: A note needs a run so steady that the slowdown is this many times its noise.
_STEADY = 5


class ThroughputKeys(Settings):
    min_drop: float = Field(gt=0, lt=1)
    note_drop: float = Field(gt=0, lt=1)
    for_steps: int = Field(ge=2, le=3 * BLOCK)
    false_alarm_rate: float = Field(ge=1e-15, le=0.1)


def _response_length(run: Run, window: int) -> float:
    curve = run.curves.get("response_length")
    return max(middle(curve.values[-window:]), 0.0) if curve and curve.count else 0.0


def _outranked(run: Run, curve: Curve) -> bool:
    """One speed is judged. The trainer's own beats a clock's, and a rate beats a duration."""
    if curve.signal == "step_time":
        rate = run.curves.get("throughput")
        return bool(rate and rate.count and rate.traits.derived <= curve.traits.derived)
    timed = run.curves.get("step_time") if curve.signal == "throughput" else None
    return bool(timed and timed.count and timed.traits.derived < curve.traits.derived)


@stateful
class ThroughputDrop(Detector):
    Keys = ThroughputKeys
    signals = ("throughput", "step_time")
    per_signal = True

    def __init__(self) -> None:
        self.baseline = Baseline()
        self.length = 0.0  # Of responses, at the best speed.
        self.told = 0.0  # The limit that was passed, while an incident is open.
        self.quiet = 0  # Values to wait before looking for recovery.

    def on_value(self, keys: ThroughputKeys, run: Run, curve: Curve) -> Verdict:
        if curve.count <= _WARM_UP or curve.last <= 0:
            return None
        if not self.told and _outranked(run, curve):
            return None
        baseline = self.baseline
        speed = -math.log(curve.last) if curve.signal == "step_time" else math.log(curve.last)
        alert = -math.log1p(-keys.min_drop)
        if baseline.add(speed, learn=self.told < alert):
            self.length = _response_length(run, BLOCK)
        if baseline.size < _LEAST_BASELINE:
            return None
        gap = 0.0
        if self.told < alert and baseline.best - speed > alert / 2:
            gap = self._gap(keys, run, curve, keys.for_steps, alert)
        if baseline.count % 8:
            return self._finding(curve, gap, alert, True) if gap else None
        if self.told < alert and (
            gap := gap or self._gap(keys, run, curve, max(BLOCK, keys.for_steps), alert)
        ):
            return self._finding(curve, gap, alert, True)
        if not self.told:
            note = max(-math.log1p(-keys.note_drop), _STEADY * baseline.noise)
            if baseline.best - speed > note and (gap := self._gap(keys, run, curve, BLOCK, note)):
                return self._finding(curve, gap, min(note, alert * 0.99), False)
        elif baseline.count >= self.quiet and baseline.is_back(
            self.told / 2 + self._excuse(run, curve, BLOCK)
        ):
            self.told = 0.0
            return "recovered"
        return None

    def armed(self, keys: ThroughputKeys, run: Run, curves: list[Curve]) -> bool:
        return self.baseline.size >= _LEAST_BASELINE

    def _gap(
        self, keys: ThroughputKeys, run: Run, curve: Curve, window: int, least: float
    ) -> float:
        gap = self.baseline.shortfall(window, least, keys.false_alarm_rate)
        return gap if gap and gap - self._excuse(run, curve, window) >= least else 0.0

    def _excuse(self, run: Run, curve: Curve, window: int) -> float:
        """The slowdown that responses explain: long ones take time, short ones waste a batch."""
        length = _response_length(run, window)
        if not length or not self.length:
            return 0.0
        change = math.log(length) - math.log(self.length)
        return max(change, 0.0) if curve.signal == "step_time" else abs(change)

    def _finding(self, curve: Curve, gap: float, passed: float, alert: bool) -> Finding:
        baseline = self.baseline
        self.told, self.quiet = passed, baseline.count + BLOCK
        sign, verb, unit = (-1, "rose", " s") if curve.signal == "step_time" else (1, "fell", "")
        before, after = math.exp(sign * baseline.best), math.exp(sign * (baseline.best - gap))
        onset = curve.step_back(baseline.since(gap))
        summary = (
            f"{curve.label} {verb} from {number(before)}{unit} to {number(after)}{unit} "
            f"since step {onset}: {-math.expm1(-gap):.0%} less speed"
        )
        return Finding("warning" if alert else "info", summary, onset, curve.signal, before, after)
