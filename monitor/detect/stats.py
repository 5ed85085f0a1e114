"""Small statistics that detectors share. Most avoid NumPy, which is slow on a few values."""

import functools
import math
from collections.abc import Sequence
from itertools import accumulate

import numpy as np

from monitor.core.scipy_special import special


@functools.lru_cache(maxsize=1024)
def t_quantile(rate: float, freedom: int) -> float:
    """How many standard errors noise exceeds at this rate, if its size is itself an estimate."""
    return -float(special.stdtrit(freedom, rate))


def streak(values: Sequence[float], low: float, high: float) -> int:
    """How many of the last values in a row lie outside a band."""
    for length, value in enumerate(reversed(values)):
        if low <= value <= high:
            return length
    return len(values)


def streak_chance(values: Sequence[float], low: float, doubt: int = 0) -> float:
    """The chance of the present streak of values up to `low`, by how often there were such before.

    With a `doubt` of 1 this is Laplace's rule of succession, by which nothing is impossible.
    """
    marks = "".join(["v" if value <= low else "^" for value in values])
    earlier = marks.rstrip("v")
    since_first = earlier.lstrip("v")
    if since_first.count("^") >= max(4, len(since_first) / 2):
        earlier = since_first  # The run has learned, and the time before that says nothing.
    share = (earlier.count("v") + doubt) / (len(earlier) + 2 * doubt or 1)
    return float(share ** (len(marks) - len(marks.rstrip("v"))))


def change_point(values: Sequence[float], cutoff: float) -> int:
    """How many of the last values form the stretch below `cutoff`, by a CUSUM of signs."""
    totals = list(accumulate(1 if value < cutoff else -2 for value in reversed(values)))
    return totals.index(max(totals)) + 1


def successive_noise(values: Sequence[float], lag: int = 1) -> float:
    """The standard deviation, by the mean square successive difference. A trend adds little."""
    return math.dist(values[lag:], values[:-lag]) / math.sqrt(2 * max(len(values) - lag, 1))


def decline_length(values: Sequence[float], high: float, low: float) -> int:
    """How many of the last values belong to a decline from `high` to `low`, its first part too.

    A broken stick, level and then falling, is fitted by least squares, from the last time that the
    values were at their peak until they are most of the way down. Of the sticks that fit as well as
    the noise allows, the shortest counts: that of a sudden fall has no slope.
    """
    size, bottom = max(len(values) // 16, 1), high - (high - low) * 2 / 3
    means = np.convolve(values, np.ones(size) / size, "valid")[::-1]
    is_peak = means >= means.max() - abs(means.max() - low) / 16
    values = values[-size - int(is_peak.argmax()) :]
    end = len(values) - change_point(values, bottom)
    if end < 2:
        return len(values) - end
    lengths = np.arange(end)[:, None]  # A row for each stick.
    sticks = np.clip((np.arange(len(values)) + 1 - end + lengths) / (lengths + 1), 0, 1)
    sticks -= sticks.mean(axis=1, keepdims=True)
    fits = (sticks @ np.maximum(values, bottom)) ** 2 / (sticks**2).sum(axis=1)
    slack = 3 * np.median(np.abs(np.diff(values, 2))) ** 2  # About three sigmas, squared.
    return len(values) - end + int((fits >= fits.max() - slack).argmax())
