"""Small statistics that detectors share. They avoid NumPy, which is slow on a handful of values."""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist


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
