"""The two signs that a curve is about to fail: it left its band, or its forecast passes a limit."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from monitor.forecast.features import LEVELS, Floats, windows
from monitor.forecast.forecaster import Forecaster

#: Bad values in a row that are looked at. After so many, a detector has evidence of its own.
LONGEST_STREAK = 4
#: A band from fewer values than this has seen too little of the noise to warn by.
_LEAST_SEEN = 12
#: Values that left the band lie, on average, this many times as far from the median as its edge.
_OUTSIDE = 1.5
#: A value that has undone more than a tenth of the streak's worst is on its way back.
_KEPT = 0.9
_EDGE, _LOWER, _MEDIAN, _UPPER = (LEVELS.index(level) for level in (0.98, 0.1, 0.5, 0.9))


class Sign(NamedTuple):
    name: Literal["departure", "heading"]
    values: int  #: How many of the latest values show it.
    band: tuple[float, float]  #: The 80% band that was left, or the one past the limit.
    lead: int = 0  #: How many values ahead that band is.


def needed(count: int) -> int:
    """Bad values in a row that mean something. A long run has had many chances at bad luck."""
    return 2 if count <= 256 else 3 if count <= 4096 else LONGEST_STREAK


def read(
    forecaster: Forecaster, history: Sequence[float], least: int, usual: float, limit: float
) -> Sign | None:
    """The sign, if any, in the last `least` or more values. `limit` lies on the bad side."""

    def way(value: float) -> float:
        """0 at the usual level, and 1 at the limit."""
        return (value - usual) / (limit - usual)

    latest = [way(value) for value in history[-LONGEST_STREAK:]]
    streak = next((n for n, bad in enumerate(reversed(latest)) if bad <= 0.5), LONGEST_STREAK)
    longest = min(streak, len(history) - _LEAST_SEEN)
    if longest < least or latest[-1] < _KEPT * max(latest):
        return None
    # A run that has been here before, and came back, is only noisy. Its climb does not count.
    earlier = history[:-streak]
    arrived = next((at for at, value in enumerate(earlier) if way(value) <= 0), 0)
    if latest[-1] <= way((max if limit > usual else min)(earlier[arrived:])):
        return None

    streaks = range(least, longest + 1) if latest[-1] >= 1 else ()
    ends = len(history) - np.array([0, *streaks])
    forecasts = forecaster.quantiles(windows(np.array(history), ends))
    ways = np.sort((forecasts - usual) / (limit - usual))  # The bad side comes last.
    for row, count in enumerate(streaks, 1):
        median, edge = ways[row, :count, _MEDIAN], ways[row, :count, _EDGE]
        if (edge > median).all():  # A constant has no band to leave.
            outside = (latest[-count:] - median) / (edge - median)
            if outside.min() > 1 and outside.mean() > _OUTSIDE:
                return Sign("departure", count, _band(forecasts[row, count - 1]))
    if ways[0, -1, _LOWER] > 1:
        return Sign("heading", streak, _band(forecasts[0, -1]), len(forecasts[0]))
    return None


def _band(quantiles: Floats) -> tuple[float, float]:
    return float(quantiles[_LOWER]), float(quantiles[_UPPER])
