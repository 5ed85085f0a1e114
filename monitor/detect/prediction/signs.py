"""Two signs of a coming failure: values outside their forecast, or a forecast past a threshold."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from monitor.forecast.features import LEVELS, Floats, windows
from monitor.forecast.forecaster import Forecaster

#: Bad values in a row that are looked at. After so many, a detector has evidence of its own.
LONGEST_STREAK = 4
#: An interval from fewer values has seen too little of the noise to warn by.
_LEAST_SEEN = 12
#: Values outside the interval are, on average, this many times as far from the median as its edge.
_OUTSIDE = 1.5
#: A value that has undone more than a tenth of the streak's worst is on its way back.
_KEPT = 0.9
_EDGE, _LOWER, _MEDIAN, _UPPER = (LEVELS.index(level) for level in (0.98, 0.1, 0.5, 0.9))

SignName = Literal["outside_interval", "forecast_crosses"]


class Sign(NamedTuple):
    name: SignName
    values: int  #: How many of the latest values show it.
    interval: tuple[float, float]  #: The 80% interval that was left, or the one past the threshold.
    median: float  #: Of the same forecast.
    ahead: int = 0  #: How many values ahead that interval is.


def needed(count: int) -> int:
    """Bad values in a row that mean something. A long run has had many chances at bad luck."""
    return 2 if count <= 256 else 3 if count <= 4096 else LONGEST_STREAK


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

    def progress(value: float) -> float:
        """0 at the usual level, and 1 at the threshold."""
        return (value - usual) / (threshold - usual)

    latest = [progress(value) for value in history[-LONGEST_STREAK:]]
    streak = next((n for n, bad in enumerate(reversed(latest)) if bad <= 0.5), LONGEST_STREAK)
    longest = min(streak, len(history) - _LEAST_SEEN)
    if longest < least or latest[-1] < _KEPT * max(latest):
        return None
    # A run that has been here before, and came back, is only noisy. Its climb does not count.
    earlier = history[:-streak]
    arrived = next((at for at, value in enumerate(earlier) if progress(value) <= 0), 0)
    if latest[-1] <= progress(
        (max if threshold > usual else min)(earlier[arrived if climbs else 0 :])
    ):
        return None

    streaks = range(least, longest + 1) if latest[-1] >= 1 else ()
    ends = len(history) - np.array([0, *streaks])
    forecasts = forecaster.quantiles(windows(np.array(history), ends))
    scaled = np.sort((forecasts - usual) / (threshold - usual))  # The bad side comes last.
    for row, count in enumerate(streaks, 1):
        median, edge = scaled[row, :count, _MEDIAN], scaled[row, :count, _EDGE]
        if (edge > median).all():  # A constant has no interval to leave.
            outside = (latest[-count:] - median) / (edge - median)
            if outside.min() > 1 and outside.mean() > _OUTSIDE:
                return _sign("outside_interval", count, forecasts[row, count - 1])
    if scaled[0, -1, _LOWER] > 1:
        return _sign("forecast_crosses", streak, forecasts[0, -1], len(forecasts[0]))
    return None


def _sign(name: SignName, values: int, quantiles: Floats, ahead: int = 0) -> Sign:
    interval = float(quantiles[_LOWER]), float(quantiles[_UPPER])
    return Sign(name, values, interval, float(quantiles[_MEDIAN]), ahead)
