"""A detector of a positive signal that falls short of the best level that it has kept up."""

import math
from bisect import bisect_right
from statistics import median
from typing import Any, ClassVar

from monitor.detect.base import Detector, next_multiple, review_every
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series
from monitor.detect.stats import decline_length, streak, t_quantile

#: Values to a level. Medians of so many ignore evaluations, checkpoints and bad batches.
BLOCK = 32
LONGEST_WINDOW = 3 * BLOCK
#: Long windows and recoveries are looked at once in so many values.
REVIEW = 8
#: A median is this much noisier than a mean, and an interquartile range this much wider than sigma.
_MEDIAN_ERROR, _IQR = 1.25, 1.35


class Decline(Detector):
    """A *gap* is the logarithm of how many times worse than the best level a value is.

    The best level never follows a decline. Values that are not positive are left out.
    """

    may_recur = True
    streaky: ClassVar[bool] = False  #: Bad values come in stretches, so errors do not average out.
    skip: ClassVar[int] = 0  #: Values at the start that say nothing.
    every: ClassVar[int] = REVIEW  #: A level is read no more often, once there are so many values.

    sign = 1  #: -1 where lower values are worse.
    best, noise = 1.0, 0.0
    size = 0  #: Values behind `best`: fewer than a block only while the run is young.
    good_step = 0  #: The latest step at which it was at its best level.
    read_at = 2  #: The count at which the next level is read.

    def threshold(self, config: Any, run: RunState, series: Series) -> tuple[float, float] | None:
        if not self.armed(config, run, series):
            return None
        gap = self._widened(series, self._least(config, run, series))
        return self.best, self._value(max(gap, self._noise_gap(config, BLOCK)))

    def _least(self, config: Any, run: RunState, series: Series) -> float:
        """The smallest gap that is an alert."""
        raise NotImplementedError

    def _widened(self, series: Series, least: float) -> float:
        """The gap that counts as `least`. A best level that was read from few values needs more."""
        raise NotImplementedError

    def _is_sound(self, series: Series, gap: float, least: float) -> bool:
        """Whether a young run's new level may replace one from fewer values, `gap` better."""
        raise NotImplementedError

    def _gap(self, value: float) -> float:
        return self.sign * (math.log(value) - math.log(self.best)) if value > 0 else 0.0

    def _value(self, gap: float) -> float:
        return math.exp(min(math.log(self.best) + self.sign * gap, 700))

    def _band(self, gap: float) -> tuple[float, float]:
        """The values that fall short by no more than `gap`."""
        return (0.0, self._value(gap)) if self.sign > 0 else (self._value(gap), HUGE)

    def _read_level(self, series: Series, least: float, learn: bool) -> None:
        count = series.count - self.skip
        every = max(review_every(series.count), self.every)
        self.read_at = series.count + count if count < every else next_multiple(series.count, every)
        block, size = self._ranked(series, BLOCK), min(count, BLOCK)
        if not learn or 2 * len(block) <= size:
            return
        latest = self._ranked(series, 4) or block
        if self.size and self._gap(median(latest)) > self._widened(series, least):
            self.read_at = series.count + 4  # A bad stretch sets neither the level nor the noise.
            return
        level, quarter, young = median(block), len(block) // 4, self.size < BLOCK
        gap = self._gap(level)
        if young and not self._is_sound(series, gap, least):
            return
        noise = abs(math.log(block[-1 - quarter]) - math.log(block[quarter])) / _IQR
        self.noise += (noise - self.noise) / (1 if young else 4)
        if young or gap <= max(self.noise / 2, least / 10):
            self.good_step = series.step_back(len(block) // 2)
        if young or gap < 0:
            self.best, self.size = level, size

    def _noise_gap(self, config: Any, window: int) -> float:
        """The gap over so many values that noise alone reaches at the `false_alarm_rate`."""
        errors = window**-0.5, self.size**-0.5
        error = self.noise * _MEDIAN_ERROR * (sum(errors) if self.streaky else math.hypot(*errors))
        return float(t_quantile(config.false_alarm_rate, 4 * BLOCK) * error)

    def _shortfall(self, config: Any, series: Series, window: int, least: float) -> float:
        """How far the last values fall short of the best level, if that is `least` and no noise."""
        recent = self._ranked(series, window)
        if series.count - self.skip < window + self.size or 2 * len(recent) <= window:
            return 0.0
        gap = self._gap(median(recent))
        if gap < least or gap < (least := self._widened(series, least)):
            return 0.0
        # The window must be bad nearly throughout: a pause among good steps is not a level.
        if self._gap(recent[window // 12]) < least / 2 or gap <= self._noise_gap(config, window):
            return 0.0
        # A decline that is already reversing does not count.
        gaps, half = self._gaps(series, window), len(recent) // 2
        return gap if median(gaps[:half]) - median(gaps[half:]) < gap / 5 else 0.0

    def _lasting(
        self, config: Any, run: RunState, series: Series, fewest: int, base: float, least: float
    ) -> float:
        """The same over `for_steps`, or down to `fewest` if it is that much larger than `base`.

        At a review, a noisy series is also judged over a whole block.
        """
        bad = streak(series.values[-LONGEST_WINDOW:], *self._band(least / 2))
        if bad < min(fewest, 3) and series.count % REVIEW:
            return 0.0
        usual = max(run.records_to_wait(config.for_steps, 3), fewest)
        windows = [(n, 1.5 * base * (usual / n) ** 2) for n in range(fewest, min(bad + 1, usual))]
        windows.append((usual, least))
        if bad >= usual or not series.count % REVIEW:
            windows.append((max(usual, BLOCK), least))
        behind = self._gap(series.values[-1])
        for window, needed in windows:
            needed = max(needed, least)
            if behind > needed / 2 and (gap := self._shortfall(config, series, window, needed)):
                return gap
        return 0.0

    def _is_back(self, series: Series, within: float, since: int) -> bool:
        """Whether the series has been this close to the best level for a while after count `since`.

        Three in four of its values must be, and as many of the very latest.
        """
        windows = REVIEW, min(series.count - since + 1, 2 * BLOCK)
        return windows[1] >= BLOCK and all(
            ranked and self._gap(ranked[-1 - len(ranked) // 4]) < within + self.noise
            for ranked in (self._ranked(series, window) for window in windows)
        )

    def _onset(self, series: Series, gap: float) -> int:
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
        return [self._gap(value) for value in values if value > 0]
