"""A detector of a series that has moved by a large factor from the best level that it kept up."""

import math
from abc import ABC, abstractmethod
from statistics import median
from typing import Any, ClassVar

from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import Detector, change_of, next_multiple, review_every
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series
from monitor.detect.stats import decline_length, streak

#: A run has a level after `_YOUNG` values. Later ones are medians of `_BLOCK`.
_YOUNG, _BLOCK = 3, 8
#: The most evidence in one value, so that a single outlier is no shift.
_MOST_EVIDENCE = 2.0


class LevelShift(Detector, ABC):
    """A value at the `_limit` is one unit of evidence, and one twice as far from the best level is
    two. It takes `for_steps` units in a row. It ends when a block is all over halfway back.
    """

    rises: ClassVar[bool]  #: Higher values are worse.

    best: float | None = None  #: It never follows the series the wrong way.
    first = 0.0  #: The level at which the run began.

    def on_value(self, config: Any, run: RunState, alert: AlertState, series: Series) -> Verdict:
        count, values = series.count, series.values
        every = _BLOCK if alert.finding else review_every(count)
        if count == _YOUNG or not count % every:
            level = median(values[-_BLOCK:])
            if self.best is None:
                self.first = self.best = level
            self.best = (min if self.rises else max)(self.best, level)
        if self.best is None:
            return None
        best, limit = self.best, self._limit(config, series, self.best)
        start = self._level(series, best)
        span = self._level(series, limit) - start

        def progress(value: float) -> float:
            return (self._level(series, value) - start) / span if span else 0.0

        band = (-HUGE, limit) if self.rises else (limit, HUGE)
        self.sleep(next_multiple(count, every), *(() if alert.finding else band))
        if alert.finding:
            is_back = not count % every and max(map(progress, values[-_BLOCK:])) < 0.5
            return HEALTHY if is_back else None
        needed = getattr(config, "for_steps", 5)
        past = streak(values[-needed:], *band)
        if not past or sum(min(progress(v), _MOST_EVIDENCE) for v in values[-past:]) < needed:
            return None
        after = median(values[-past:])
        sign = -1 if self.rises else 1
        length = decline_length([sign * value for value in values], sign * best, sign * limit)
        return self._finding(run, series, best, after, series.step_back(length))

    @abstractmethod
    def _limit(self, config: Any, series: Series, best: float) -> float:
        """The value past which the series is in trouble."""

    def _level(self, series: Series, value: float) -> float:
        """The scale on which distances are measured. Zero and less are as low as it goes."""
        return math.log(max(value, 1e-12))

    def _finding(
        self, run: RunState, series: Series, before: float, after: float, onset: int
    ) -> Finding:
        return change_of(series, "info", before, after, onset)
