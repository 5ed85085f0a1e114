"""Small statistics that detectors share. Most avoid NumPy, which is slow on a few values."""

import functools
from collections.abc import Sequence
from itertools import accumulate
from operator import sub
from statistics import median

import numpy as np

from monitor.core.scipy_special import special


def part_means(values: Sequence[float], parts: int) -> list[float]:
    """The means of equal stretches of `values`."""
    size = len(values) // parts
    return [sum(values[at : at + size]) / size for at in range(0, size * parts, size)]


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


def successive_noise(values: Sequence[float]) -> float:
    """The standard deviation, from the median difference of neighbours. No trend adds to it."""
    differences = list(map(abs, map(sub, values[1:], values)))
    return median(differences) / 0.954 if differences else 0.0


def decline_length(values: Sequence[float], high: float, low: float) -> int:
    """How many of the last values belong to a decline from `high` to `low`, its first part too.

    From where it is a third of the way down, a straight line is fitted back to the high level, by
    least absolute deviations. For a sudden fall that line has no length.
    """
    bottom = high - (high - low) / 3
    end = len(values) - change_point(values, bottom)
    if end < 2:
        return len(values) - end
    # `high` is the best of many readings, so the usual level before the decline is a little lower.
    top = max(median(values[max(end - 64, 0) : end]), high - (high - low) / 8)
    top = min(high, max(top, median(values[: max(end // 4, 1)])))
    lengths = np.arange(end + 1)[:, None]  # A row for each line.
    shares = np.maximum(np.arange(1, end + 1) - end + lengths, 0) / (lengths + 1)
    misfits = np.abs(np.array(values[:end]) - top - (bottom - top) * shares).sum(axis=1)
    # A slope must fit clearly better than none, or noise would move the onset of a sudden fall.
    is_slope = misfits[0] - misfits.min() > 3 * successive_noise(values[:end])
    return len(values) - end + (int(misfits.argmin()) if is_slope else 0)
