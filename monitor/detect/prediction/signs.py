"""Two signs of a coming failure: values outside their forecast, or a forecast past a threshold."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from monitor.forecast.features import LEVELS, windows
from monitor.forecast.forecaster import Forecaster

#: Bad values in a row that are looked at. After so many, a detector has evidence of its own.
LONGEST_STREAK = 4
#: An interval from fewer values has seen too little of the noise to warn by.
_LEAST_SEEN = 12
#: Values outside the interval are, on average, this many times as far from the median as its edge.
_OUTSIDE = 1.5
#: A value that has undone more than a tenth of the streak's worst is on its way back.
_KEPT = 0.9
_EDGE, _LOWER, _MEDIAN = (LEVELS.index(level) for level in (0.98, 0.1, 0.5))


class Sign(NamedTuple):
    name: Literal["outside_interval", "forecast_crosses"]
    values: int  #: How many of the latest values show it.
    median: float  #: Of the forecast that was left, or of the one that is past the threshold.
    after: float  #: The latest value, or the nearer bound of the interval past the threshold.


def read(
    forecaster: Forecaster,
    history: Sequence[float],
    least: int,
    usual: float,
    threshold: float,
    climbs: bool,
) -> Sign | None:
    """The sign, if any, in the last `least` or more values. `threshold` lies on the bad side.

    A curve that `climbs` may begin on that side, on its way to the usual level.
    """
    span = threshold - usual
    latest = [(value - usual) / span for value in history[-LONGEST_STREAK:]]
    streak = next((n for n, bad in enumerate(reversed(latest)) if bad <= 0.5), LONGEST_STREAK)
    longest = min(streak, len(history) - _LEAST_SEEN)
    if longest < least or latest[-1] < _KEPT * max(latest):
        return None
    # A run that has been here before, and came back, is only noisy. Its climb does not count.
    earlier = [(value - usual) / span for value in history[:-streak]]
    arrived = next((at for at, progress in enumerate(earlier) if progress <= 0), 0)
    if latest[-1] <= max(earlier[arrived if climbs else 0 :]):
        return None

    streaks = range(least, longest + 1) if latest[-1] >= 1 else ()
    ends = len(history) - np.array([0, *streaks])
    forecasts = forecaster.quantiles(windows(np.array(history), ends))
    scaled = np.sort((forecasts - usual) / span)  # The bad side comes last.
    for row, count in enumerate(streaks, 1):
        median, edge = scaled[row, :count, _MEDIAN], scaled[row, :count, _EDGE]
        # A constant has no interval to leave.
        outside = (latest[-count:] - median) / np.where(edge > median, edge - median, np.inf)
        if outside.min() > 1 and outside.mean() > _OUTSIDE:
            return Sign("outside_interval", count, float(usual + span * median[-1]), history[-1])
    if scaled[0, -1, _LOWER] <= 1:
        return None
    median, bound = (usual + span * scaled[0, -1, [_MEDIAN, _LOWER]]).tolist()
    return Sign("forecast_crosses", streak, median, bound)
