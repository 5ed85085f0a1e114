"""Small statistics that detectors share. They avoid NumPy, which is slow on a handful of values."""

import functools
import math
from collections.abc import Sequence
from itertools import accumulate
from operator import sub
from statistics import NormalDist, median


def part_means(values: Sequence[float], parts: int) -> list[float]:
    """The means of equal stretches of `values`."""
    size = len(values) // parts
    return [sum(values[at : at + size]) / size for at in range(0, size * parts, size)]


@functools.lru_cache(maxsize=1024)
def t_quantile(rate: float, freedom: int) -> float:
    """How many standard errors noise exceeds at this rate, if its size is itself an estimate.

    This is Student's quantile in closed form, which spares the daemon the import of scipy.
    """
    normal = -NormalDist().inv_cdf(rate)
    freedom = max(freedom, 3)
    return math.sqrt(freedom * math.expm1(normal**2 * (freedom - 1.5) / (freedom - 1) ** 2))


def change_point(values: Sequence[float], cutoff: float) -> int:
    """How many of the last values form the stretch below `cutoff`, by a CUSUM of signs."""
    total = most = 0.0
    count = 1
    for back, value in enumerate(reversed(values), 1):
        total += 1 if value < cutoff else -2
        if total > most:
            most, count = total, back
    return count


def successive_noise(values: Sequence[float]) -> float:
    """The standard deviation, from the median difference of neighbours. No trend adds to it."""
    differences = list(map(abs, map(sub, values[1:], values)))
    return median(differences) / 0.954 if differences else 0.0


def decline_length(values: Sequence[float], high: float, low: float) -> int:
    """How many of the last values belong to a decline from `high` to `low`, its first part too.

    From where it is a third of the way down, a straight line is fitted back to the high level, by
    least absolute deviations. For a sudden fall that line has no length.
    """
    end = len(values) - change_point(values, high - (high - low) / 3)
    if end < 2:
        return len(values) - end
    # `high` is the best of many readings, so the usual level before the decline is a little lower.
    top = max(median(values[max(end - 64, 0) : end]), high - (high - low) / 8)
    top = min(high, max(top, median(values[: max(end // 4, 1)])))
    bottom = high - (high - low) / 3
    below = [value - top for value in values[:end]]
    flat = [0.0, *accumulate(map(abs, below))]

    def misfit(start: int) -> float:
        slope = (bottom - top) / (end - start + 1)
        line = map(slope.__mul__, range(1, end - start + 1))
        return flat[start] + sum(map(abs, map(sub, below[start:], line)))

    start = min(range(end, -1, -1), key=misfit)
    # A slope must fit clearly better than none, or noise would move the onset of a sudden fall.
    gain, noise = flat[end] - misfit(start), successive_noise(values[:end])
    return len(values) - (start if gain > 3 * noise else end)
