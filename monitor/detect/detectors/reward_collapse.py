"""Reward fell far below the best level that the run has kept up."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import NamedTuple

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import decline_length, part_means, t_quantile

#: Short windows catch a sudden fall at once, and long ones a slow one that hides in the noise.
WINDOWS = (4, 12, 40, 128)
#: The best level is read over the longest window that fits into the run this many times.
_FITS = 5
#: Values over which the noise is averaged, and how far apart those that are compared lie.
_NOISE_SPAN, _LAG = 64, 4
#: A fall of so many times the noise matters even if it is small beside the reward itself.
_LARGE_NOISE_MULTIPLE = 20
#: A rolling mean hides its noise and wanders far, so it must fall this many times as much.
_SMOOTHED_FACTOR = 1.5
#: How it has wandered is remembered as so many means of so many values.
_WANDER_BLOCKS, _WANDER_BLOCK = 128, 8
#: A reward that is never negative is near zero when this share is left, however noisy it was.
_NEAR_ZERO = 0.2


class RewardConfig(DetectorConfig):
    min_drop: float = Field(gt=0)
    min_gain_lost: float = Field(gt=0)
    min_noise_multiple: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


@stateful
class BestLevel(NamedTuple):
    """The best level over one window, and its noise and win rate at that time."""

    level: float
    noise: float
    win_rate: float  #: A cautious share of values that were not near zero.


def _level(series: RecentValues, window: int) -> tuple[float, float]:
    """The median and the highest of the means of a window's quarters. One outlier moves neither."""
    values = series.values[-window:]
    _, low, high, top = sorted(values if window == 4 else part_means(values, 4))
    return (low + high) / 2, top


def _noise(series: RecentValues) -> float:
    """Of one value, from the differences between near ones. A sudden fall at the end is left out.

    Once the run is old enough they are taken further apart, which also sees a reward wander.
    """
    values = series.values[-_NOISE_SPAN - 4 : -4]
    lag = _LAG if len(values) == _NOISE_SPAN else 1
    pairs = len(values) - lag
    return math.dist(values[lag:], values[:-lag]) / math.sqrt(2 * pairs) if pairs > 0 else 0.0


@stateful
class RewardCollapse(Detector):
    Config = RewardConfig
    signals = ("reward",)
    per_signal = may_recur = True

    def __init__(self) -> None:
        self.bests = [BestLevel(-math.inf, 0.0, 0.0)] * len(WINDOWS)
        self.window_index = 0  # The window whose best level is the baseline.
        self.start = 0.0
        self.wandering: deque[float] = deque(maxlen=_WANDER_BLOCKS)
        self.good_step = 0  # The latest at which the reward was at its best level.
        self.cutoff = -math.inf  # A level above it is no collapse.
        self.fired_window = 0  # Of the latest finding.
        self.recovered_at = 0  # No best level is read from values before this count.

    def on_value(
        self, config: RewardConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        count = series.count
        if series.traits.smoothed:
            # Its first values are means of a few episodes.
            self.recovered_at = max(self.recovered_at, WINDOWS[0])
            if not count % _WANDER_BLOCK:
                self.wandering.append(fmean(series.values[-_WANDER_BLOCK:]))
        if alert.finding:
            if count % 4:
                return None
            return self._recovery(series, alert.finding.after or 0.0, alert.count)
        if not count % (WINDOWS[self.window_index] // 4) and count >= WINDOWS[0]:
            self._learn(config, series)
        if series.last < 0 and (streak := self._at_floor(config, series)):
            return self._finding(series, series.last, streak)
        if series.last >= self.cutoff:
            return None
        for window in WINDOWS:
            due = count >= window + 4 and not count % (window // 4)
            if due and (level := self._fallen(config, series, window)) is not None:
                return self._finding(series, level, window)
        best = self.bests[self.window_index].level
        if streak := _near_zero_streak(series.values, best, config.false_alarm_rate):
            return self._finding(series, median(series.values[-streak:]), streak)
        return None

    def armed(self, config: RewardConfig, run: RunState, all_series: list[RecentValues]) -> bool:
        return self.cutoff > -math.inf

    def threshold(
        self, config: RewardConfig, run: RunState, series: RecentValues
    ) -> tuple[float, float] | None:
        best, noise, _ = self.bests[self.window_index]
        if self.cutoff == -math.inf or self._has_wandered_to((best + 2 * self.cutoff) / 3, best):
            return None
        # A reward that is never negative has collapsed near zero, however noisy it was.
        near_zero = _NEAR_ZERO * best if best > 0 and self.start >= 0 else -math.inf
        return best, min(self.cutoff, max(best - config.min_noise_multiple * noise, near_zero))

    def _has_wandered_to(self, low: float, best: float) -> bool:
        """Whether a rolling mean, whose noise is slow, has been this low twice and come back."""
        returns, high, is_low = 0, (low + best) / 2, None
        for level in self.wandering:
            if level >= high:
                returns, is_low = returns + bool(is_low), False
            elif level <= low and is_low is not None:
                is_low = True
        return returns >= 2

    def _at_floor(self, config: RewardConfig, series: RecentValues) -> int:
        """The same as near zero, for a reward whose lowest value, a penalty, keeps coming."""
        floor, values = series.last, series.values
        if values[-WINDOWS[0] :].count(floor) < WINDOWS[0] or min(values) < floor:
            return 0
        best = self.bests[self.window_index].level - floor
        return _near_zero_streak([v - floor for v in values], best, config.false_alarm_rate)

    def _learn(self, config: RewardConfig, series: RecentValues) -> None:
        count, bests = series.count, self.bests
        if count == WINDOWS[0]:
            self.start = _level(series, WINDOWS[0])[0]
        elif count == WINDOWS[1]:
            self.start = min(self.start, _level(series, WINDOWS[1])[0])
        # Only the baseline's window and the next are read, each once in a quarter of its length.
        every, healthy_values = WINDOWS[self.window_index] // 4, count - self.recovered_at
        for window_index in range(self.window_index, min(self.window_index + 2, len(WINDOWS))):
            window = WINDOWS[window_index]
            if healthy_values >= window and count % (window // 4) < every:
                if (level := _level(series, window)[0]) >= bests[window_index].level:
                    bests[window_index] = BestLevel(
                        level, _noise(series), _win_rate(series.values, level)
                    )
                near_best = level >= bests[window_index].level - bests[window_index].noise / 2
                if window_index == self.window_index and near_best:
                    self.good_step = series.step_back(window // 2)
                if healthy_values >= _FITS * window:
                    self.window_index = window_index
        best, noise, _ = bests[self.window_index]
        if best == -math.inf:
            return
        if series.traits.smoothed:
            relative = _SMOOTHED_FACTOR * config.min_drop * abs(best)
        else:
            relative = min(config.min_drop * abs(best), _LARGE_NOISE_MULTIPLE * noise or math.inf)
        self.cutoff = best - max(relative, config.min_gain_lost * (best - self.start))

    def _fallen(self, config: RewardConfig, series: RecentValues, window: int) -> float | None:
        """The level of the last values, if it is too low for noise."""
        level, top = _level(series, window)
        best, noise, win_rate = self.bests[self.window_index]
        drop = best - level
        if level >= self.cutoff or best - top < drop / 2:
            return None
        # A run that goes quiet as it falls gets no finer test.
        noise = max(noise, _noise(series))
        if self._has_wandered_to(level + drop / 3, best):
            return None
        if drop < min(config.min_drop * abs(best), _LARGE_NOISE_MULTIPLE * noise):
            return None
        if drop < config.min_noise_multiple * noise or len(set(series.values)) <= 2:
            # Wins and losses: the fall counts only if wins have become too rare for chance.
            if level > _NEAR_ZERO * best or min(series.values) < 0:
                if drop < config.min_noise_multiple * noise:
                    return None
            elif _binomial_tail(series.values[-window:], best, win_rate) > config.false_alarm_rate:
                return None
        error = noise * math.sqrt(1 / window + 1 / WINDOWS[self.window_index])
        if drop <= t_quantile(config.false_alarm_rate, 2 * min(series.count, _NOISE_SPAN)) * error:
            return None
        if window == WINDOWS[0] and _streak_is_chance(
            series.values, top, drop, config.false_alarm_rate
        ):
            return None
        return level

    def _finding(self, series: RecentValues, level: float, window: int) -> Finding:
        self.fired_window = window
        best = self.bests[self.window_index].level
        length = decline_length(series.values, best, level)
        onset = series.step_back(length)
        if length >= len(series.values) - 1 and series.count > len(series.values):
            onset = min(onset, self.good_step)
        summary = f"{series.title} fell from {number(best)} to {number(level)} since step {onset}"
        return Finding("critical", summary, onset, series.signal, best, level)

    def _recovery(self, series: RecentValues, low: float, fired_at: int) -> Verdict:
        window = max(self.fired_window, WINDOWS[1])
        if series.count - fired_at < window:
            return None
        # Back for good: most of the way up, and in no quarter of the window down again.
        cutoff = max(low, self.cutoff)
        means = part_means(series.values[-window:], 4)
        if (
            min(means) <= cutoff
            or sum(means) / 4 < (cutoff + self.bests[self.window_index].level) / 2
        ):
            return RELAPSE
        self.recovered_at = series.count
        return HEALTHY


def _win_rate(values: Sequence[float], best: float) -> float:
    """Less two standard errors, since a best level is read at a lucky time."""
    if best <= 0:
        return 0.0
    share = 1 - bisect_right(sorted(values), _NEAR_ZERO * best) / len(values)
    return max(share - 2 * math.sqrt(share * (1 - share) / len(values)), 0.0)


def _binomial_tail(values: Sequence[float], best: float, win_rate: float) -> float:
    """The chance of so few wins among `values`, if they still came at `win_rate`."""
    size, won = len(values), sum(value > _NEAR_ZERO * best for value in values)
    return sum(
        math.comb(size, n) * win_rate**n * (1 - win_rate) ** (size - n) for n in range(won + 1)
    )


def _near_zero_streak(values: Sequence[float], best: float, rate: float) -> int:
    """How many of the last values are near zero, if that is too many for chance.

    It needs no measure of noise, which one early dip or the fall itself inflates in a short run.
    """
    cutoff = _NEAR_ZERO * best
    if best <= 0 or max(values[-WINDOWS[0] :]) > cutoff or min(values) < 0:
        return 0
    high = [value > cutoff for value in values]
    if True not in high:
        return 0
    streak = high[::-1].index(True)
    earlier = high[high.index(True) : -streak]  # Not the time before it had learned anything.
    chance = (earlier.count(False) + 1) / (len(earlier) + 2)
    was_usual = earlier.count(True) >= WINDOWS[0] and chance < 0.5
    return streak if was_usual and chance**streak < rate else 0


def _streak_is_chance(values: Sequence[float], top: float, drop: float, rate: float) -> bool:
    """Whether a run that dips this low as often as this one has could stay there by chance.

    This is what keeps rewards of 0 or 1 quiet, whose noise is nothing like a bell curve.
    """
    chances = []
    for cutoff in (top, top + drop / 3):
        low = [value <= cutoff for value in values]
        streak = low[::-1].index(False) if False in low else len(low)
        dips = sum(after > before for before, after in pairwise(low[: len(low) - streak]))
        chances.append((dips / max(low.count(False), 1)) ** streak)
    return min(chances) > rate
