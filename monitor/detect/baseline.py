"""The best level that a positive signal has kept up, and how far it now falls short of it."""

import math
from statistics import median

from monitor.detect.run_state import RecentValues
from monitor.detect.stats import change_point, t_quantile
from monitor.snapshot import stateful

#: Values to a level. Medians of so many ignore evaluations, checkpoints and bad batches.
BLOCK = 32
LONGEST_WINDOW = 3 * BLOCK
#: A median is this much noisier than a mean, and an interquartile range this much wider than sigma.
_MEDIAN_ERROR, _IQR = 1.25, 1.35
#: How far off a level may be that was read from a single value.
_SINGLE_VALUE_ERROR = 0.67


@stateful
class Baseline:
    """A level is the logarithm of a value, signed so that higher is better.

    The best level never follows a decline. Values that are not positive have no level.
    """

    __slots__ = ("best", "due", "noise", "sign", "size", "skip")

    def __init__(self, skip: int = 0) -> None:
        self.skip = skip  #: Values at the start that say nothing.
        self.sign = -1  #: 1 where higher values are better.
        self.best = -math.inf
        self.size = 0  #: Values behind `best`: fewer than a block only while the run is young.
        self.noise = 0.0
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

    def update(self, series: RecentValues, learn: bool) -> bool:
        """Read a level if one is due, and say whether it is a new best."""
        if series.count < self.due:
            return False
        count = series.count - self.skip
        self.due = series.count + min(count, BLOCK)
        block = sorted(self.levels(series, BLOCK))
        size = min(count, BLOCK)
        if not learn or 2 * len(block) <= size:
            return False
        level, quarter = median(block), len(block) // 4
        noise = (block[-1 - quarter] - block[quarter]) / _IQR
        # While the run is young, more values give a better reading, unless it is another level.
        if (
            0 < self.size < BLOCK
            and self.best - level > _SINGLE_VALUE_ERROR / self.size**0.5 + 2 * self.noise
        ):
            return False
        self.noise += (noise - self.noise) / (4 if self.size == BLOCK else 1)
        if self.size == BLOCK and level <= self.best:
            return False
        self.best, self.size = level, size
        return True

    def widened(self, least: float) -> float:
        """The gap that counts as `least`. A best level that was read from few values needs more."""
        return least * math.sqrt(BLOCK / self.size)

    def shortfall(self, series: RecentValues, window: int, least: float, rate: float) -> float:
        """How far the last values lie below the best level, if that is `least` and is no noise."""
        if not self.size or series.count - self.skip < window + self.size:
            return 0.0
        levels = self.levels(series, window)
        recent, half = sorted(levels), len(levels) // 2
        if 2 * len(recent) <= window:
            return 0.0
        gap, least = self.best - median(recent), self.widened(least)
        # The window must be low nearly throughout: a pause among good steps is not a level.
        if gap < least or self.best - recent[-1 - window // 12] < least / 2:
            return 0.0
        # A decline that is already reversing does not count.
        if median(levels[half:]) - median(levels[:half]) >= gap / 5:
            return 0.0
        error = self.noise * _MEDIAN_ERROR * (window**-0.5 + self.size**-0.5)
        return gap if gap > t_quantile(rate, 4 * BLOCK) * error else 0.0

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
        return series.step_back(change_point(levels, self.best - gap / 3))
