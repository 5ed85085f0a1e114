"""Reward fell far below the best level that the run has kept up."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import change_point, middle, part_means, t_quantile
from monitor.formatting import number
from monitor.snapshot import stateful

#: Short windows catch a cliff at once, and long ones a slide that hides in the noise.
WINDOWS = (4, 12, 40, 128)
#: The best level is read over the longest window that fits into the run this many times.
_FITS = 5
#: Values over which the noise is averaged, and how far apart those that are compared lie.
_NOISE_SPAN, _LAG = 64, 4
#: A fall of so many times the noise matters even if it is small beside the reward itself.
_UNMISTAKABLE = 20
#: A rolling mean hides its noise and wanders far, so it must fall this many times as much.
_SMOOTHED = 1.5
#: A reward that is never negative is gone when this share is left, however noisy it was.
_GONE = 0.2


class RewardConfig(DetectorConfig):
    min_drop: float = Field(gt=0)
    min_gain_lost: float = Field(gt=0)
    min_noise_multiple: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


@stateful
class Best(NamedTuple):
    """The best level over one window, and the curve's character at that time."""

    level: float
    noise: float
    wins: float  #: A cautious share of values that were more than next to nothing.


def _level(curve: RecentValues, window: int) -> tuple[float, float]:
    """The median and the highest of the means of a window's quarters. One outlier moves neither."""
    values = curve.values[-window:]
    _, low, high, top = sorted(values if window == 4 else part_means(values, 4))
    return (low + high) / 2, top


def _noise(curve: RecentValues) -> float:
    """Of one value, from the differences between near ones. A cliff at the end is left out.

    Once the run is old enough they are taken further apart, which also sees a reward wander.
    """
    values = curve.values[-_NOISE_SPAN - 4 : -4]
    lag = _LAG if len(values) == _NOISE_SPAN else 1
    pairs = len(values) - lag
    return math.dist(values[lag:], values[:-lag]) / math.sqrt(2 * pairs) if pairs > 0 else 0.0


@stateful
class RewardCollapse(Detector):
    Config = RewardConfig
    signals = ("reward",)
    per_signal = True

    def __init__(self) -> None:
        self.bests = [Best(-math.inf, 0.0, 0.0)] * len(WINDOWS)
        self.tier = 0  # The window whose best level is the bar.
        self.start = 0.0
        self.line = -math.inf  # A level above it is no collapse.
        self.low: float | None = None  # The level that was reported, while the incident is open.
        self.fired_at = self.fired_window = 0
        self.recovered_at = 0  # No best level is read from values before this count.

    def on_value(self, keys: RewardConfig, run: RunState, curve: RecentValues) -> Verdict:
        count = curve.count
        if self.low is not None:
            if count % 4 or curve.last <= self.line:
                return None
            return self._recovery(curve, self.low)
        if not count % (WINDOWS[self.tier] // 4) and count >= WINDOWS[0]:
            self._learn(keys, curve)
        if curve.last >= self.line:
            return None
        for window in WINDOWS:
            due = count >= window + 4 and not count % (window // 4)
            if due and (level := self._fallen(keys, curve, window)) is not None:
                return self._finding(curve, level, window)
        if streak := _gone(curve.values, self.bests[self.tier].level, keys.false_alarm_rate):
            return self._finding(curve, middle(curve.values[-streak:]), streak)
        return None

    def armed(self, keys: RewardConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return self.line > -math.inf

    def t_quantile(
        self, keys: RewardConfig, run: RunState, curve: RecentValues
    ) -> tuple[float, float] | None:
        if self.line == -math.inf:
            return None
        best, noise, _ = self.bests[self.tier]
        # A reward that is never negative is gone near zero, however noisy it was.
        gone = _GONE * best if best > 0 and self.start >= 0 else -math.inf
        return best, min(self.line, max(best - keys.min_noise_multiple * noise, gone))

    def _learn(self, keys: RewardConfig, curve: RecentValues) -> None:
        count, bests = curve.count, self.bests
        if count == WINDOWS[0]:
            self.start = _level(curve, WINDOWS[0])[0]
        elif count == WINDOWS[1]:
            self.start = min(self.start, _level(curve, WINDOWS[1])[0])
        # Only the bar's own window and the next are read, each once in a quarter of its length.
        every, sound = WINDOWS[self.tier] // 4, count - self.recovered_at
        for tier in range(self.tier, min(self.tier + 2, len(WINDOWS))):
            window = WINDOWS[tier]
            if sound >= window and count % (window // 4) < every:
                if (level := _level(curve, window)[0]) >= bests[tier].level:
                    bests[tier] = Best(level, _noise(curve), _wins(curve.values, level))
                if sound >= _FITS * window:
                    self.tier = tier
        best, noise, _ = bests[self.tier]
        if curve.traits.smoothed:
            relative = _SMOOTHED * keys.min_drop * abs(best)
        else:
            relative = min(keys.min_drop * abs(best), _UNMISTAKABLE * noise or math.inf)
        self.line = best - max(relative, keys.min_gain_lost * (best - self.start))

    def _fallen(self, keys: RewardConfig, curve: RecentValues, window: int) -> float | None:
        """The level of the last values, if it is too low for noise."""
        level, top = _level(curve, window)
        best, noise, wins = self.bests[self.tier]
        drop = best - level
        if level >= self.line or best - top < drop / 2:
            return None
        # A run that goes quiet as it falls gets no finer test.
        noise = max(noise, _noise(curve))
        if drop < min(keys.min_drop * abs(best), _UNMISTAKABLE * noise):
            return None
        if drop < keys.min_noise_multiple * noise or len(set(curve.values)) <= 2:
            # Wins and losses: the fall counts only if wins have become too rare for chance.
            if level > _GONE * best or min(curve.values) < 0:
                if drop < keys.min_noise_multiple * noise:
                    return None
            elif _drought(curve.values[-window:], best, wins) > keys.false_alarm_rate:
                return None
        error = noise * math.sqrt(1 / window + 1 / WINDOWS[self.tier])
        if drop <= t_quantile(keys.false_alarm_rate, 2 * min(curve.count, _NOISE_SPAN)) * error:
            return None
        if window == WINDOWS[0] and _is_luck(curve.values, top, drop, keys.false_alarm_rate):
            return None
        return level

    def _finding(self, curve: RecentValues, level: float, window: int) -> Finding:
        self.low, self.fired_at, self.fired_window = level, curve.count, window
        best = self.bests[self.tier].level
        onset = curve.step_back(change_point(curve.values, (best + level) / 2))
        summary = f"{curve.label} fell from {number(best)} to {number(level)} since step {onset}"
        return Finding("critical", summary, onset, curve.signal, best, level)

    def _recovery(self, curve: RecentValues, low: float) -> Verdict:
        window = max(self.fired_window, WINDOWS[1])
        if curve.count - self.fired_at < window:
            return None
        # Back for good: most of the way up, and in no quarter of the window down again.
        line = max(low, self.line)
        means = part_means(curve.values[-window:], 4)
        if min(means) <= line or sum(means) / 4 < (line + self.bests[self.tier].level) / 2:
            return None
        self.low, self.recovered_at = None, curve.count
        return "recovered"


def _wins(values: Sequence[float], best: float) -> float:
    """Less two standard errors, since a best level is read at a lucky time."""
    if best <= 0:
        return 0.0
    share = 1 - bisect_right(sorted(values), _GONE * best) / len(values)
    return max(share - 2 * math.sqrt(share * (1 - share) / len(values)), 0.0)


def _drought(values: Sequence[float], best: float, wins: float) -> float:
    """The chance of so few wins among `values`, if they still came at the rate `wins`."""
    size, won = len(values), sum(value > _GONE * best for value in values)
    return sum(math.comb(size, n) * wins**n * (1 - wins) ** (size - n) for n in range(won + 1))


def _gone(values: Sequence[float], best: float, rate: float) -> int:
    """How many of the last values are next to nothing, if that is too many for chance.

    It needs no measure of noise, which one early dip or the fall itself inflates in a short run.
    """
    line = _GONE * best
    if best <= 0 or max(values[-WINDOWS[0] :]) > line or min(values) < 0:
        return 0
    high = [value > line for value in values]
    if True not in high:
        return 0
    streak = high[::-1].index(True)
    earlier = high[high.index(True) : -streak]  # Not the time before it had learned anything.
    chance = (earlier.count(False) + 1) / (len(earlier) + 2)
    was_usual = earlier.count(True) >= WINDOWS[0] and chance < 0.5
    return streak if was_usual and chance**streak < rate else 0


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
