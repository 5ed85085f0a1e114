"""The run is lastingly slower than the best speed that it has kept up."""

import math

from pydantic import Field

from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, Baseline
from monitor.detect.contract import Detector, FalseAlarmRate, Finding, Settings, Verdict
from monitor.detect.run import Curve, Run
from monitor.detect.stats import middle
from monitor.model import Severity
from monitor.snapshot import stateful
from monitor.text import number

#: The first steps compile, fill caches and start with empty buffers: they say nothing of speed.
_WARM_UP = 2
_LEAST_BASELINE = 8
#: However quick the steps, this many slow ones are enough.
_ENOUGH = 24
#: Two dips that passed by themselves within this many values are a habit, such as an epoch's start.
_HABIT_SPAN = 192
#: A note needs a run so steady that the slowdown is this many times its noise.
_STEADY = 5


class ThroughputKeys(Settings):
    min_drop: float = Field(gt=0, lt=1)
    note_drop: float = Field(gt=0, lt=1)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    min_seconds: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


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
        self.outranked = False
        self.length = 0.0  # Of responses, at the best speed.
        self.dip = 0  # Slow values in a row.
        self.dips: list[tuple[int, int]] = []  # When the last two ended, and their lengths.
        self.alerted = False
        self.passed = 0.0  # The limit that was passed, while a note or an alert is open.

    def on_value(self, keys: ThroughputKeys, run: Run, curve: Curve) -> Verdict:
        if curve.count <= _WARM_UP or not curve.count % BLOCK:
            self.outranked = not self.passed and _outranked(run, curve)
        if self.outranked or curve.count <= _WARM_UP or curve.last <= 0:
            return None
        baseline = self.baseline
        speed = -math.log(curve.last) if curve.signal == "step_time" else math.log(curve.last)
        if baseline.add(speed, learn=not self.alerted):
            self.length = _response_length(run, BLOCK)
        if baseline.size < _LEAST_BASELINE:
            return None
        behind, alert = baseline.best - speed, -math.log1p(-keys.min_drop)
        if behind > alert / 2:
            self.dip += 1
            looks = self.dip >= keys.for_steps or not baseline.count % 8
            if looks and not self.alerted and (gap := self._lasting(keys, run, curve, alert)):
                self.alerted, self.passed = True, alert
                return self._finding(curve, gap)
        elif self.dip:
            if keys.for_steps <= 2 * self.dip <= 2 * LONGEST_WINDOW:
                self.dips = [*self.dips[-1:], (baseline.count, self.dip)]
            self.dip = 0
        if baseline.count % 8:
            return None
        if self.passed:
            if not baseline.is_back(self.passed / 3 + self._excuse(run, curve, BLOCK)):
                return None
            self.alerted, self.passed = False, 0.0
            return "recovered"
        note = max(-math.log1p(-keys.note_drop), _STEADY * baseline.noise)
        if behind > note and (gap := self._gap(keys, run, curve, BLOCK, note)):
            self.passed = note
            return self._finding(curve, gap)
        return None

    def armed(self, keys: ThroughputKeys, run: Run, curves: list[Curve]) -> bool:
        return self.baseline.size >= _LEAST_BASELINE

    def _lasting(self, keys: ThroughputKeys, run: Run, curve: Curve, least: float) -> float:
        """The slowdown over the shortest window that makes a level, or over a quieter long one."""
        window = keys.for_steps
        timed = run.curves.get("step_time")
        if timed and timed.count and (seconds := middle(timed.values[-8:]) * run.stride) > 0:
            window = max(window, math.ceil(min(keys.min_seconds / seconds, _ENOUGH)))
        if len(self.dips) == 2 and self.baseline.count - self.dip - self.dips[0][0] < _HABIT_SPAN:
            window = max(window, min(3 * max(length for _, length in self.dips), LONGEST_WINDOW))
        gap = self._gap(keys, run, curve, window, least)
        return gap or self._gap(keys, run, curve, max(window, BLOCK), least)

    def _gap(
        self, keys: ThroughputKeys, run: Run, curve: Curve, window: int, least: float
    ) -> float:
        gap = self.baseline.shortfall(window, least, keys.false_alarm_rate)
        if not gap or gap - self._excuse(run, curve, window) < least:
            return 0.0
        # A pause leaves a trail in averaged speeds. What is already passing needs nobody.
        recent, half = self.baseline.values[-window:], window // 2
        return gap if middle(recent[half:]) - middle(recent[:half]) < gap / 5 else 0.0

    def _excuse(self, run: Run, curve: Curve, window: int) -> float:
        """The slowdown that responses explain: long ones take time, short ones waste a batch."""
        length = _response_length(run, window)
        if not length or not self.length:
            return 0.0
        change = math.log(length) - math.log(self.length)
        return max(change, 0.0) if curve.signal == "step_time" else abs(change)

    def _finding(self, curve: Curve, gap: float) -> Finding:
        baseline = self.baseline
        sign, verb, unit = (-1, "rose", " s") if curve.signal == "step_time" else (1, "fell", "")
        before, after = math.exp(sign * baseline.best), math.exp(sign * (baseline.best - gap))
        onset = curve.step_back(baseline.since(gap))
        summary = (
            f"{curve.label} {verb} from {number(before)}{unit} to {number(after)}{unit} "
            f"since step {onset}: {-math.expm1(-gap):.0%} less speed"
        )
        severity: Severity = "warning" if self.alerted else "info"
        return Finding(severity, summary, onset, curve.signal, before, after)
