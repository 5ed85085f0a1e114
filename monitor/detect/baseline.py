"""The best level that a positive signal has kept up, and how far it now falls short of it."""

import math
from array import array

from monitor.detect.stats import change_point, limit, middle
from monitor.snapshot import stateful

#: Values to a level. Medians of so many ignore evaluations, checkpoints and bad batches.
BLOCK = 32
LONGEST_WINDOW = 3 * BLOCK
#: A median is this much noisier than a mean, and an interquartile range this much wider than sigma.
_MEDIAN_ERROR, _IQR = 1.25, 1.35
#: How far off a level may be that was read from a single value.
_DOUBT = 0.67


@stateful
class Baseline:
    """Works on logarithms, where higher is better. The best level never follows a decline."""

    __slots__ = ("best", "count", "noise", "size", "values")

    def __init__(self) -> None:
        self.values = array("d")
        self.count = 0
        self.best = -math.inf
        self.size = 0  #: Values behind `best`: fewer than a block only while the run is young.
        self.noise = 0.0

    def add(self, value: float, learn: bool) -> bool:
        """Take the next value, and say whether it set a new best level."""
        self.values.append(value)
        count = self.count = self.count + 1
        young = count < BLOCK and count > 1 and not count & (count - 1)
        if count % BLOCK and not young:
            return False
        del self.values[:-LONGEST_WINDOW]
        if not learn:
            return False
        block = sorted(self.values[-BLOCK:])
        level, size = middle(block), len(block)
        noise = (block[-1 - size // 4] - block[size // 4]) / _IQR
        # While the run is young, more values give a better reading, unless it is another level.
        if 0 < self.size < BLOCK and self.best - level > _DOUBT / self.size**0.5 + 2 * self.noise:
            return False
        self.noise += (noise - self.noise) / (4 if self.size == BLOCK else 1)
        if self.size == BLOCK and level <= self.best:
            return False
        self.best, self.size = level, size
        return True

    def shortfall(self, window: int, least: float, rate: float) -> float:
        """How far the last values lie below the best level, if that is `least` and is no noise."""
        if self.count < window + self.size or not self.size:
            return 0.0
        recent = sorted(self.values[-window:])
        gap = self.best - middle(recent)
        least *= math.sqrt(BLOCK / self.size)
        # The window must be low nearly throughout: a pause among good steps is not a level.
        if gap < least or self.best - recent[-1 - window // 12] < least / 2:
            return 0.0
        error = self.noise * _MEDIAN_ERROR * (window**-0.5 + self.size**-0.5)
        return gap if gap > limit(rate, 4 * BLOCK) * error else 0.0

    def is_back(self, within: float) -> bool:
        """Whether three in four of the latest values are this close to the best level."""
        recent = sorted(self.values[-3 * BLOCK // 2 :])
        return self.best - recent[len(recent) // 4] < within + self.noise

    def since(self, gap: float) -> int:
        """How many values ago the decline by `gap` began."""
        return change_point(self.values, self.best - gap / 3)
