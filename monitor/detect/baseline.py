"""The best level that a positive signal has kept up, and how far it now falls short of it."""

import math
from statistics import median

from monitor.core.snapshot import stateful
from monitor.detect.run_state import RecentValues
from monitor.detect.stats import decline_length, successive_noise, t_quantile

#: Values to a level. Medians of so many ignore evaluations, checkpoints and bad batches.
BLOCK = 32
LONGEST_WINDOW = 3 * BLOCK
#: A median is this much noisier than a mean, and an interquartile range this much wider than sigma.
_MEDIAN_ERROR, _IQR = 1.25, 1.35
#: How far off the first speeds may be, if read from a single value.
_SINGLE_VALUE_ERROR = 0.67
#: A level from less than a block must be missed by this many times the least gap, and by its error.
_YOUNG_FACTOR, _YOUNG_ERRORS = 1.5, 3


@stateful
class Baseline:
    """A level is the logarithm of a value, signed so that higher is better.

    The best level never follows a decline. Values that are not positive have no level.
    """

    def __init__(self, skip: int = 0, settles: bool = False) -> None:
        self.skip = skip  #: Values at the start that say nothing.
        #: As a speed does: its first values may be unlike the rest, and it has no level on a slope.
        self.settles = settles
        self.sign = -1  #: 1 where higher values are better.
        self.best = -math.inf
        self.size = 0  #: Values behind `best`: fewer than a block only while the run is young.
        self.noise = 0.0
        self._slope_level: float | None = None
        self.good_step = 0  #: The latest step at which it was at its best level.
        self.due = skip + 2  #: The count at which the next level is read.

    def level(self, value: float) -> float:
        return self.sign * math.log(value)

    def value(self, gap: float = 0.0) -> float:
        """The value that falls short of the best by `gap`."""
        return math.exp(max(min(self.sign * (self.best - gap), 700), -700))

    def levels(self, series: RecentValues, window: int) -> list[float]:
        """Of the last values, oldest first."""
        sign, log = self.sign, math.log
        values = series.values[-min(window, max(series.count - self.skip, 1)) :]
        return [sign * log(value) for value in values if value > 0]

    def update(self, series: RecentValues, least: float, learn: bool) -> bool:
        """Read a level if one is due, and say whether it is a new best. `least` is a real gap."""
        if series.count < self.due:
            return False
        count = series.count - self.skip
        self.due = series.count + min(count, BLOCK if self.settles or count >= 4 * BLOCK else 8)
        levels, size = self.levels(series, BLOCK), min(count, BLOCK)
        if not learn or 2 * len(levels) <= size:
            return False
        if self.size and self.best - median(levels[-4:]) > self.widened(series, least):
            self.due = series.count + 4  # A bad stretch sets neither the level nor the noise.
            return False
        block, quarter, half = sorted(levels), len(levels) // 4, len(levels) // 2
        level, noise = median(block), (block[-1 - quarter] - block[quarter]) / _IQR
        if 0 < self.size < BLOCK and self.best - level > self._young_error(levels, least):
            return False  # More values give a better reading, unless they are at another level.
        if not self.settles and len(levels) >= 8 and _is_slope(levels[::-1], 0.0):
            # While it improves fast, the median of a block lags far behind.
            level = max(level, median(levels[-8:]) - 2 * successive_noise(levels))
            noise = min(noise, 2 * successive_noise(levels))
        if self.settles and half > 1 and self._is_on_slope(levels, level, least):
            self.size = self.size if self.size == BLOCK else 0
            return False
        self.noise += (noise - self.noise) / (4 if self.size == BLOCK else 1)
        if self.size < BLOCK or level >= self.best - max(self.noise / 2, least / 10):
            self.good_step = series.step_back(half)
        if self.size == BLOCK and level <= self.best:
            return False
        self.best, self.size = level, size
        return True

    def widened(self, series: RecentValues, least: float) -> float:
        """The gap that counts as `least`. A best level that was read from few values needs more."""
        if self.size == BLOCK:
            return least
        if self.settles:
            return least * math.sqrt(BLOCK / self.size)
        noise = successive_noise(self.levels(series, BLOCK))
        return _YOUNG_FACTOR * least + _YOUNG_ERRORS * noise / math.sqrt(self.size)

    def shortfall(self, series: RecentValues, window: int, least: float, rate: float) -> float:
        """How far the last values lie below the best level, if that is `least` and is no noise."""
        if not self.size or series.count - self.skip < window + self.size:
            return 0.0
        levels = self.levels(series, window)
        recent, half = sorted(levels), len(levels) // 2
        if 2 * len(recent) <= window:
            return 0.0
        gap = self.best - median(recent)
        if gap < least or gap < (least := self.widened(series, least)):
            return 0.0
        # The window must be low nearly throughout: a pause among good steps is not a level.
        allowed = window // (4 if window >= BLOCK and not self.settles else 12)
        if self.best - recent[-1 - allowed] < least / 2:
            return 0.0
        # A decline that is already reversing does not count.
        if median(levels[half:]) - median(levels[:half]) >= gap / 5:
            return 0.0
        return gap if gap > self.noise_gap(window, rate) else 0.0

    def noise_gap(self, window: int, rate: float) -> float:
        """The gap over so many values that noise alone reaches at this rate."""
        errors = window**-0.5, self.size**-0.5
        # Speeds are slow for stretches, so their errors do not average out.
        error = sum(errors) if self.settles else math.hypot(*errors)
        return float(t_quantile(rate, 4 * BLOCK) * self.noise * _MEDIAN_ERROR * error)

    def shortest_shortfall(
        self,
        series: RecentValues,
        shortest: int,
        usual: int,
        base: float,
        least: float,
        rate: float,
    ) -> float:
        """The same over `usual` values, or over fewer if it is that much larger than `base`."""
        behind = self.best - self.level(series.last)
        for window in range(shortest, usual):
            needed = max(least, 1.5 * base * (usual / window) ** 2)
            if behind > needed / 2 and (gap := self.shortfall(series, window, needed, rate)):
                return gap
        return self.shortfall(series, usual, least, rate)

    def is_back(self, series: RecentValues, within: float, since: int) -> bool:
        """Whether the series has been this close to the best level for a while after count `since`.

        Three in four of its values must be, and as many of the very latest.
        """
        levels = self.levels(series, min(series.count - since + 1, 2 * BLOCK))
        if len(levels) < BLOCK:
            return False
        stretches = sorted(levels), sorted(levels[-BLOCK // 4 :])
        return all(self.best - some[len(some) // 4] < within + self.noise for some in stretches)

    def onset(self, series: RecentValues, gap: float) -> int:
        """The step at which the decline by `gap` began."""
        levels = self.levels(series, len(series.values))
        length = decline_length(levels, self.best, self.best - gap)
        step = series.step_back(length)
        return min(step, self.good_step) if length >= len(levels) - 1 else step

    def _is_on_slope(self, levels: list[float], level: float, least: float) -> bool:
        """Whether it is on a slope, or has gone on down one that it was on at the last reading."""
        went_on = self._slope_level is not None and self._slope_level - level > least / 2
        on_slope = (went_on and self.size < BLOCK) or _is_slope(levels, least)
        self._slope_level = level if on_slope else None
        return on_slope

    def _young_error(self, levels: list[float], least: float) -> float:
        if self.settles:
            return float(_SINGLE_VALUE_ERROR / self.size**0.5 + 2 * self.noise)
        return max(_YOUNG_ERRORS * successive_noise(levels) / math.sqrt(self.size), least / 4)


def _is_slope(levels: list[float], least: float) -> bool:
    """Whether each quarter is worse than the one before, and the last by much."""
    size = len(levels) // 4
    a, b, c, d = (median(levels[at * size : (at + 1) * size]) for at in range(4))
    return a > b > c > d and a - d > least / 2 and max(a - b, b - c, c - d) < 0.75 * (a - d)
