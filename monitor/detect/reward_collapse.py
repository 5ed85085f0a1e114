"""Reward fell far below the best level that the run has surely reached."""

import math
from collections.abc import Sequence
from itertools import pairwise

from pydantic import Field

from monitor.detect.contract import Detector, Finding, Settings, Verdict
from monitor.detect.run import Curve, Run
from monitor.detect.stats import change_point, limit, part_means
from monitor.snapshot import stateful
from monitor.text import number

#: Short windows catch a cliff at once, and long ones a slide that hides in the noise.
WINDOWS = (4, 12, 40, 128)
#: Values over which the noise is averaged.
_NOISE_SPAN = 64
#: A fall of so many times the noise matters even if it is small beside the reward itself.
_UNMISTAKABLE = 20


class RewardKeys(Settings):
    min_drop: float = Field(gt=0)
    min_gain_lost: float = Field(gt=0)
    min_noise_multiple: float = Field(ge=0)
    false_alarm_rate: float = Field(ge=1e-15, le=0.1)


def _level(curve: Curve, window: int) -> tuple[float, float]:
    """The median and the highest of the means of a window's quarters. One outlier moves neither."""
    values = curve.values[-window:]
    _, low, high, top = sorted(values if window == 4 else part_means(values, 4))
    return (low + high) / 2, top


@stateful
class RewardCollapse(Detector):
    Keys = RewardKeys
    signals = ("reward",)
    per_signal = True

    def __init__(self) -> None:
        self.variance = 0.0  # Of one value, from the differences between neighbours.
        self.best = self.surely = -math.inf
        self.best_window = 0
        self.start = 0.0
        self.line = -math.inf  # A level above it is no collapse.
        self.low: float | None = None  # The level that was reported, while the incident is open.
        self.fired_at = self.fired_window = 0

    def on_value(self, keys: RewardKeys, run: Run, curve: Curve) -> Verdict:
        count = curve.count
        if self.low is not None:
            return None if count % 4 else self._recovery(keys, curve, self.low)
        if count > 5:
            # The latest values are left out: a cliff is not noise.
            step = curve.values[-5] - curve.values[-6]
            self.variance += (step * step / 2 - self.variance) / min(count - 5, _NOISE_SPAN)
        if not count % 2:
            self._learn(keys, curve)
        if curve.last >= self.line:
            return None
        for window in WINDOWS:
            if count < window + 4:
                break
            if not count % (window // 4) and (finding := self._judge(keys, curve, window)):
                return finding
        return None

    def armed(self, keys: RewardKeys, run: Run, curves: list[Curve]) -> bool:
        return bool(curves) and curves[0].count >= 7

    def _learn(self, keys: RewardKeys, curve: Curve) -> None:
        count = curve.count
        for window in WINDOWS:
            if count < window or count % (window // 2) or count > 32 * window < 32 * WINDOWS[2]:
                continue
            level, _ = _level(curve, window)
            if count == window and window <= WINDOWS[1]:
                self.start = level if window == 4 else min(self.start, level)
            noise = math.sqrt(self.variance if count > 8 else _variance(curve.values[:count]))
            # A lucky stretch must not become the bar, so short windows count for less.
            surely = level - 3 * noise / math.sqrt(window)
            if surely > self.surely:
                self.best, self.surely, self.best_window = level, surely, window
        noise = math.sqrt(self.variance)
        relative = min(keys.min_drop * abs(self.best), _UNMISTAKABLE * noise or math.inf)
        self.line = self.best - max(relative, keys.min_gain_lost * (self.best - self.start))

    def _judge(self, keys: RewardKeys, curve: Curve, window: int) -> Finding | None:
        level, top = _level(curve, window)
        drop, noise = self.best - level, math.sqrt(self.variance)
        if level >= self.line or self.best - top < drop / 2:
            return None
        error = noise * math.sqrt(1 / window + 1 / self.best_window)
        if drop <= limit(keys.false_alarm_rate, min(2 * curve.count, 2 * _NOISE_SPAN)) * error:
            return None
        if drop < keys.min_noise_multiple * min(noise, _variance(curve.values[-window:]) ** 0.5):
            return None
        if window == WINDOWS[0] and _is_luck(curve, top, keys.false_alarm_rate):
            return None
        self.low, self.fired_at, self.fired_window = level, curve.count, window
        onset = curve.step_back(change_point(curve.values, self.best - drop / 3))
        summary = (
            f"{curve.label} fell from {number(self.best)} to {number(level)} since step {onset}"
        )
        return Finding("critical", summary, onset, curve.signal, self.best, level)

    def _recovery(self, keys: RewardKeys, curve: Curve, low: float) -> Verdict:
        window = max(self.fired_window, WINDOWS[1])
        if curve.count - self.fired_at < window:
            return None
        # Back for good: most of the way up, in every quarter of the window.
        line = max(low, self.line)
        means = part_means(curve.values[-window:], 4)
        if min(means) <= line or sum(means) / 4 < (line + self.best) / 2:
            return None
        self.low = None
        return "recovered"


def _variance(values: Sequence[float]) -> float:
    return sum((b - a) ** 2 for a, b in pairwise(values)) / (2 * len(values) - 2)


def _is_luck(curve: Curve, top: float, rate: float) -> bool:
    """Whether a run that dips to `top` as often as this one has could stay there by chance.

    This is what keeps rewards of 0 or 1 quiet, whose noise is nothing like a bell curve.
    """
    low = [value <= top for value in curve.values]
    streak = low[::-1].index(False) if False in low else len(low)
    dips = sum(after > before for before, after in pairwise(low[:-streak]))
    return bool((dips / max(low.count(False), 1)) ** streak > rate)
