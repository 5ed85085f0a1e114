"""Reward fell far below the best level that the run has kept up."""

import math
from statistics import median

from pydantic import Field

from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Verdict
from monitor.detect.base import (
    Detector,
    DetectorConfig,
    FalseAlarmRate,
    change_of,
    next_multiple,
    review_every,
)
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series
from monitor.detect.stats import decline_length, part_means, streak, streak_chance, t_quantile

#: Short windows catch a sudden fall at once, and long ones a slow one that hides in the noise.
WINDOWS = (4, 12, 40, 128)
#: The best level is read over the longest window that fits into the run this many times.
_FITS = 5
#: Values over which the noise is averaged, and how far apart those that are compared lie.
_NOISE_SPAN, _LAG = 64, 4
#: A rolling mean hides its noise and wanders far, so it must fall this many times as much.
_SMOOTHED_FACTOR = 1.5
#: A reward is near its floor when this share of the way from there to the best level is left.
_NEAR_FLOOR = 0.2


class RewardConfig(DetectorConfig):
    min_drop: float = Field(gt=0)
    min_gain_lost: float = Field(gt=0)
    min_noise_multiple: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


@stateful
class RewardCollapse(Detector):
    Config = RewardConfig
    signals = ("reward",)
    may_recur = True

    index = 0  # Of the window whose best level is the baseline.
    best, noise = -math.inf, 0.0  # That level, and the noise at its time.
    start = 0.0
    good_step = 0  # The latest at which the reward was at its best level.
    fired_window = 0  # Of the latest finding.
    recovered_at = 0  # No best level is read from values before this count.

    def __init__(self) -> None:
        self.bests = [(-math.inf, 0.0)] * len(WINDOWS)

    def on_value(
        self, config: RewardConfig, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        count = series.count
        if alert.finding:
            self.sleep(next_multiple(count, 4))
            return None if count % 4 else self._recovery(config, series, alert)
        # A level is read once in a quarter of its window, and more seldom in an old run.
        every = review_every(count) if count >= 1024 else WINDOWS[self.index] // 4
        if not count % every and count >= WINDOWS[0]:
            self._learn(series)
        cutoff = self._cutoff(config, series)
        # A negative reward may have its floor above the cutoff.
        edge = max(cutoff, self.best * (1 + config.min_drop / 2)) if self.best < 0 else cutoff
        self.sleep(next_multiple(count, every), edge)
        if series.values[-1] >= edge:
            return None
        for window in WINDOWS:
            if count >= window + 4 and not count % (window // 4):
                level, top = _level(series, window)
                is_low = level < cutoff and top <= (self.best + level) / 2
                if is_low and self._is_no_chance(config, series, window, level, top):
                    return self._finding(series, level, window)
        if length := self._floor_streak(config, series):
            return self._finding(series, median(series.values[-length:]), length)
        return None

    def armed(self, config: RewardConfig, run: RunState, series: Series | None) -> bool:
        return self.best > -math.inf

    def threshold(
        self, config: RewardConfig, run: RunState, series: Series
    ) -> tuple[float, float] | None:
        best, cutoff = self.best, self._cutoff(config, series)
        if best == -math.inf:
            return None
        # A reward that is never negative has collapsed near zero, however noisy it was.
        near_zero = _NEAR_FLOOR * best if best > 0 and self.start >= 0 else -math.inf
        return best, min(cutoff, max(best - config.min_noise_multiple * self.noise, near_zero))

    def _learn(self, series: Series) -> None:
        count, index = series.count, self.index
        if count == WINDOWS[0]:
            self.start = _level(series, count)[0]
        # Only the baseline's window and the next are read, each once in a quarter of its length.
        # The first values of a rolling mean are means of a few episodes.
        healthy_values = count - max(self.recovered_at, WINDOWS[0] * series.traits.smoothed)
        for at, window in enumerate(WINDOWS[index : index + 2], index):
            if healthy_values >= window and count % (window // 4) < WINDOWS[index] // 4:
                if (level := _level(series, window)[0]) >= self.bests[at][0]:
                    self.bests[at] = level, _noise(series)
                if at == index and level >= self.best - self.noise / 2:
                    self.good_step = series.step_back(window // 2)
                if healthy_values >= _FITS * window:
                    self.index = at
        self.best, self.noise = self.bests[self.index]

    def _cutoff(self, config: RewardConfig, series: Series) -> float:
        """A level above it is no collapse."""
        if self.best == -math.inf:
            return -HUGE
        share = config.min_drop * (_SMOOTHED_FACTOR if series.traits.smoothed else 1)
        return self.best - max(
            share * abs(self.best), config.min_gain_lost * (self.best - self.start)
        )

    def _is_no_chance(
        self, config: RewardConfig, series: Series, window: int, level: float, top: float
    ) -> bool:
        """Whether the level is too low for the noise, and for how often it has been so low."""
        # A run that goes quiet as it falls gets no finer test.
        noise = max(self.noise, _noise(series))
        drop, rate = self.best - level, config.false_alarm_rate
        error = noise * math.sqrt(1 / window + 1 / WINDOWS[self.index])
        least = t_quantile(rate, 2 * min(series.count, _NOISE_SPAN)) * error
        # A long stretch near zero is a collapse however noisy the reward was.
        is_near_zero = level <= _NEAR_FLOOR * self.best and min(series.values) >= 0
        if not (is_near_zero and window >= WINDOWS[2]):
            least = max(least, config.min_noise_multiple * noise)
        if drop <= least or (is_near_zero and len(set(series.values)) <= 2):
            return False
        return window > WINDOWS[0] or streak_chance(series.values, top + drop / 3) < rate

    def _floor_streak(self, config: RewardConfig, series: Series) -> int:
        """How many of the last values are near the floor, if that is too many for chance.

        The floor is 0, or a penalty that keeps coming. This needs no measure of noise, which says
        little of wins and losses, and which one early dip inflates in a short run.
        """
        latest = series.values[-WINDOWS[0] :]
        floor = latest[0] if latest.count(latest[0]) == WINDOWS[0] and latest[0] < 0 else 0.0
        low = floor + _NEAR_FLOOR * (self.best - floor)
        if self.best <= floor or max(latest) > low or min(series.values) < floor:
            return 0
        is_rare = streak_chance(series.values, low, 1) < config.false_alarm_rate
        return streak(series.values, low, HUGE) * is_rare

    def _finding(self, series: Series, level: float, window: int) -> Finding:
        self.fired_window = window
        length = decline_length(series.values, self.best, level)
        onset = series.step_back(length)
        if length >= len(series.values) - 1 and series.count > len(series.values):
            onset = min(onset, self.good_step)
        return change_of(series, "critical", self.best, level, onset)

    def _recovery(self, config: RewardConfig, series: Series, alert: AlertState) -> Verdict:
        window = max(self.fired_window, WINDOWS[1])
        if series.count - alert.count < window:
            return None
        # Back for good: most of the way up, and in no quarter of the window down again.
        cutoff = max((alert.finding and alert.finding.after) or 0.0, self._cutoff(config, series))
        means = part_means(series.values[-window:], 4)
        if min(means) <= cutoff or sum(means) / 4 < (cutoff + self.best) / 2:
            return RELAPSE
        self.recovered_at = series.count
        return HEALTHY


def _level(series: Series, window: int) -> tuple[float, float]:
    """The median and the highest of the means of a window's quarters. One outlier moves neither."""
    values = series.values[-window:]
    _, low, high, top = sorted(values if window == 4 else part_means(values, 4))
    return (low + high) / 2, top


def _noise(series: Series) -> float:
    """Of one value, from the differences between near ones. A sudden fall at the end is left out.

    Once the run is old enough they are taken further apart, which also sees a reward wander.
    """
    values = series.values[-_NOISE_SPAN - 4 : -4]
    lag = _LAG if len(values) == _NOISE_SPAN else 1
    pairs = len(values) - lag
    return math.dist(values[lag:], values[:-lag]) / math.sqrt(2 * pairs) if pairs > 0 else 0.0
