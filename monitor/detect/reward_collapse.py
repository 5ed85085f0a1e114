"""Reward fell far below the best level that the run has kept up."""

import math
from collections.abc import Sequence
from itertools import pairwise

from pydantic import Field

from monitor.detect.contract import Detector, FalseAlarmRate, Finding, Settings, Verdict
from monitor.detect.run import Curve, Run
from monitor.detect.stats import change_point, limit, part_means
from monitor.snapshot import stateful
from monitor.text import number

#: Short windows catch a cliff at once, and long ones a slide that hides in the noise.
WINDOWS = (4, 12, 40, 128)
#: The best level is read over the longest window that fits into the run this many times.
_FITS = 5
#: Values over which the noise is averaged.
_NOISE_SPAN = 64
#: A fall of so many times the noise matters even if it is small beside the reward itself.
_UNMISTAKABLE = 20
#: A rolling mean hides its noise and wanders far, so it must fall this many times as much.
_SMOOTHED = 1.5
#: A reward that is never negative is gone when this share is left, however noisy it was.
_GONE = 0.2


class RewardKeys(Settings):
    min_drop: float = Field(gt=0)
    min_gain_lost: float = Field(gt=0)
    min_noise_multiple: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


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
        self.bests = [(-math.inf, 0.0)] * len(WINDOWS)  # Each with the variance at that time.
        self.tier = 0  # The window whose best level is the bar.
        self.start = 0.0
        self.line = -math.inf  # A level above it is no collapse.
        self.low: float | None = None  # The level that was reported, while the incident is open.
        self.fired_at = self.fired_window = 0

    def on_value(self, keys: RewardKeys, run: Run, curve: Curve) -> Verdict:
        count = curve.count
        if self.low is not None:
            return None if count % 4 else self._recovery(curve, self.low)
        if count > 5:
            # The latest values are left out: a cliff is not noise.
            step = curve.values[-5] - curve.values[-6]
            self.variance += (step * step / 2 - self.variance) / min(count - 5, _NOISE_SPAN)
        if not count % max(WINDOWS[self.tier] // 4, 1) and count >= WINDOWS[0]:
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
        return self.line > -math.inf

    def _learn(self, keys: RewardKeys, curve: Curve) -> None:
        if curve.count == WINDOWS[0]:
            self.start = _level(curve, WINDOWS[0])[0]
        elif curve.count == WINDOWS[1]:
            self.start = min(self.start, _level(curve, WINDOWS[1])[0])
        for tier, window in enumerate(WINDOWS):
            if tier >= self.tier and curve.count >= window and self._due(curve, window):
                self.bests[tier] = max(self.bests[tier], (_level(curve, window)[0], self.variance))
                if curve.count >= _FITS * window:
                    self.tier = tier
        best, noise = self._bar()
        if curve.traits.smoothed:
            relative = _SMOOTHED * keys.min_drop * abs(best)
        else:
            relative = min(keys.min_drop * abs(best), _UNMISTAKABLE * noise or math.inf)
        self.line = best - max(relative, keys.min_gain_lost * (best - self.start))

    def _bar(self) -> tuple[float, float]:
        """The best level, and the noise. A run that goes quiet as it falls gets no finer test."""
        best, variance = self.bests[self.tier]
        return best, math.sqrt(max(variance, self.variance))

    def _due(self, curve: Curve, window: int) -> bool:
        return curve.count % (window // 4) < WINDOWS[self.tier] // 4

    def _judge(self, keys: RewardKeys, curve: Curve, window: int) -> Finding | None:
        level, top = _level(curve, window)
        best, noise = self._bar()
        drop = best - level
        if level >= self.line or best - top < drop / 2:
            return None
        gone = level <= _GONE * best and min(curve.values) >= 0
        if drop < keys.min_noise_multiple * noise and not gone:
            return None
        error = noise * math.sqrt(1 / window + 1 / WINDOWS[self.tier])
        if drop <= limit(keys.false_alarm_rate, 2 * min(curve.count, _NOISE_SPAN)) * error:
            return None
        if window == WINDOWS[0] and _is_luck(curve.values, top, drop, keys.false_alarm_rate):
            return None
        self.low, self.fired_at, self.fired_window = level, curve.count, window
        onset = curve.step_back(change_point(curve.values, best - drop / 2))
        summary = f"{curve.label} fell from {number(best)} to {number(level)} since step {onset}"
        return Finding("critical", summary, onset, curve.signal, best, level)

    def _recovery(self, curve: Curve, low: float) -> Verdict:
        window = max(self.fired_window, WINDOWS[1])
        if curve.count - self.fired_at < window:
            return None
        # Back for good: most of the way up, and in no quarter of the window down again.
        line = max(low, self.line)
        means = part_means(curve.values[-window:], 4)
        if min(means) <= line or sum(means) / 4 < (line + self._bar()[0]) / 2:
            return None
        self.low = None
        return "recovered"


def _is_luck(values: Sequence[float], top: float, drop: float, rate: float) -> bool:
    """Whether a run that dips this low as often as this one has could stay there by chance.

    This is what keeps rewards of 0 or 1 quiet, whose noise is nothing like a bell curve.
    """
    chances = []
    for line in (top, top + drop / 3):
        low = [value <= line for value in values]
        streak = low[::-1].index(False) if False in low else len(low)
        dips = sum(after > before for before, after in pairwise(low[: len(low) - streak]))
        chances.append((dips / max(low.count(False), 1)) ** streak)
    return min(chances) > rate
