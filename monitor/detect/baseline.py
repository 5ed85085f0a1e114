"""The best level that a positive signal has kept up, and how far it now falls short of it."""

import math
from bisect import bisect_right
from statistics import median

from monitor.core.snapshot import stateful
from monitor.detect.base import next_multiple, review_every
from monitor.detect.series import HUGE, Series
from monitor.detect.stats import decline_length, part_means, streak, successive_noise, t_quantile

#: Values to a level. Medians of so many ignore evaluations, checkpoints and bad batches.
BLOCK = 32
LONGEST_WINDOW = 3 * BLOCK
#: Long windows and recoveries are looked at once in so many values.
REVIEW = 8
#: A median is this much noisier than a mean, and an interquartile range this much wider than sigma.
_MEDIAN_ERROR, _IQR = 1.25, 1.35
#: How far off the first speeds may be, if read from a single value.
_SINGLE_VALUE_ERROR = 0.67
#: A level from less than a block must be missed by this many times the least gap, and by its error.
_YOUNG_FACTOR, _YOUNG_ERRORS = 1.5, 3
#: The first steps compile, fill caches and start with empty buffers: they say nothing of speed.
_WARM_UP = 2


@stateful
class Baseline:
    """A *gap* is the logarithm of how many times worse than the best level a value is.

    The best level never follows a decline. Values that are not positive are left out.
    """

    sign = 1  #: -1 where lower values are worse.
    best = 1.0
    size = 0  #: Values behind `best`: fewer than a block only while the run is young.
    noise = 0.0
    good_step = 0  #: The latest step at which it was at its best level.

    def __init__(self, is_speed: bool) -> None:
        self.is_speed = is_speed  #: Its first values may be unlike the rest.
        self.skip = _WARM_UP * is_speed
        self.due = self.skip + 2  #: The count at which the next level is read.

    def gap(self, value: float) -> float:
        return self.sign * (math.log(value) - math.log(self.best))

    def value(self, gap: float) -> float:
        return math.exp(min(math.log(self.best) + self.sign * gap, 700))

    def band(self, gap: float) -> tuple[float, float]:
        """The values that fall short by no more than `gap`."""
        return (0.0, self.value(gap)) if self.sign > 0 else (self.value(gap), HUGE)

    def update(self, series: Series, least: float, learn: bool) -> None:
        """Read the level that is `due`. `least` is a real gap."""
        count = series.count - self.skip
        every = max(review_every(series.count), BLOCK * self.is_speed)
        self.due = series.count + count if count < every else next_multiple(series.count, every)
        block, size = self._ranked(series, BLOCK), min(count, BLOCK)
        if not learn or 2 * len(block) <= size:
            return
        latest = self._ranked(series, 4) or block
        if self.size and self.gap(median(latest)) > self.widened(series, least):
            self.due = series.count + 4  # A bad stretch sets neither the level nor the noise.
            return
        level, quarter = median(block), len(block) // 4
        noise = abs(math.log(block[-1 - quarter]) - math.log(block[quarter])) / _IQR
        gap, young = self.gap(level), self.size < BLOCK
        if young and self.size and gap > self._young_error(series, least):
            return  # More values give a better reading, unless they are at another level.
        if young and self.is_speed and quarter and _is_slope(self._gaps(series, BLOCK), least):
            self.size = 0  # As at the start of a cycle, it has no level yet.
            return
        self.noise += (noise - self.noise) / (1 if young else 4)
        if young or gap <= max(self.noise / 2, least / 10):
            self.good_step = series.step_back(len(block) // 2)
        if young or gap < 0:
            self.best, self.size = level, size

    def widened(self, series: Series, least: float) -> float:
        """The gap that counts as `least`. A best level that was read from few values needs more."""
        if self.size == BLOCK or self.is_speed:
            return least * math.sqrt(BLOCK / self.size)
        return _YOUNG_FACTOR * least + self._young_error(series, 0.0)

    def noise_gap(self, window: int, rate: float) -> float:
        """The gap over so many values that noise alone reaches at this rate."""
        errors = window**-0.5, self.size**-0.5
        # Speeds are slow for stretches, so their errors do not average out.
        error = sum(errors) if self.is_speed else math.hypot(*errors)
        return float(t_quantile(rate, 4 * BLOCK) * self.noise * _MEDIAN_ERROR * error)

    def shortfall(self, series: Series, window: int, least: float, rate: float) -> float:
        """How far the last values fall short of the best level, if that is `least` and no noise."""
        recent = self._ranked(series, window)
        if series.count - self.skip < window + self.size or 2 * len(recent) <= window:
            return 0.0
        gap = self.gap(median(recent))
        if gap < least or gap < (least := self.widened(series, least)):
            return 0.0
        # The window must be bad nearly throughout: a pause among good steps is not a level.
        allowed = window // (4 if window >= BLOCK and not self.is_speed else 12)
        if self.gap(recent[allowed]) < least / 2 or gap <= self.noise_gap(window, rate):
            return 0.0
        # A decline that is already reversing does not count.
        gaps, half = self._gaps(series, window), len(recent) // 2
        return gap if median(gaps[:half]) - median(gaps[half:]) < gap / 5 else 0.0

    def is_worth_a_look(self, series: Series, fewest: int, least: float) -> bool:
        """A quick test that `lasting` may find anything."""
        bad = streak(series.values[-fewest:], *self.band(least / 2))
        return bad == fewest or not series.count % REVIEW

    def lasting(
        self, series: Series, fewest: int, usual: int, base: float, least: float, rate: float
    ) -> float:
        """The same over `usual` values, or fewer if it is that much larger than `base`.

        At a review, a noisy series is also judged over a whole block.
        """
        bad = streak(series.values[-usual:], *self.band(least / 2))
        windows = [(n, 1.5 * base * (usual / n) ** 2) for n in range(fewest, min(bad + 1, usual))]
        windows.append((usual, least))
        if bad >= usual or not series.count % REVIEW:
            windows.append((max(usual, BLOCK), least))
        behind = self.gap(series.values[-1])
        for window, needed in windows:
            needed = max(needed, least)
            if behind > needed / 2 and (gap := self.shortfall(series, window, needed, rate)):
                return gap
        return 0.0

    def rebound(self, series: Series) -> float:
        """How much of its worst recent gap the series has made up."""
        gaps = self._gaps(series, LONGEST_WINDOW)
        return max(gaps) - gaps[-1]

    def is_back(self, series: Series, within: float, since: int) -> bool:
        """Whether the series has been this close to the best level for a while after count `since`.

        Three in four of its values must be, and as many of the very latest.
        """
        windows = REVIEW, min(series.count - since + 1, 2 * BLOCK)
        return windows[1] >= BLOCK and all(
            ranked and self.gap(ranked[-1 - len(ranked) // 4]) < within + self.noise
            for ranked in (self._ranked(series, window) for window in windows)
        )

    def onset(self, series: Series, gap: float) -> int:
        """The step at which the decline by `gap` began."""
        levels = [-each for each in self._gaps(series, len(series.values))]
        length = decline_length(levels, 0.0, -gap)
        step = series.step_back(length)
        return min(step, self.good_step) if length >= len(levels) - 1 else step

    def _ranked(self, series: Series, window: int) -> list[float]:
        """The last values, the best first."""
        values = sorted(series.values[-min(window, series.count - self.skip) :])
        return values[bisect_right(values, 0.0) :][:: self.sign]

    def _gaps(self, series: Series, window: int) -> list[float]:
        values = series.values[-min(window, series.count - self.skip) :]
        sign, best = self.sign, math.log(self.best)
        return [sign * (math.log(value) - best) for value in values if value > 0]

    def _young_error(self, series: Series, least: float) -> float:
        if self.is_speed:
            return _SINGLE_VALUE_ERROR / math.sqrt(self.size) + 2 * self.noise
        noise = successive_noise(self._gaps(series, BLOCK))
        return max(_YOUNG_ERRORS * noise / math.sqrt(self.size), least / 4)


def _is_slope(gaps: list[float], least: float) -> bool:
    """Whether each quarter is worse than the one before, and the last by much."""
    a, b, c, d = part_means(gaps, 4)
    return a < b < c < d and d - a > least / 2 and max(b - a, c - b, d - c) < 0.75 * (d - a)
