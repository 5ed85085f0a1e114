"""Axes: where a value goes, and which round values to mark."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

_LARGEST = 1e300  # Beyond it, the difference of two values could overflow.
_UNITS = ((1e9, "G"), (1e6, "M"), (1e3, "k"))


@dataclass(frozen=True, slots=True)
class AxisScale:
    """`low` and `high` are the ends of the axis; on a log scale, their logarithms to `base`."""

    low: float
    high: float
    base: int | None = None

    def share(self, value: float) -> float:
        """How far along the axis a finite value lies, from 0 to 1."""
        if self.base:
            value = math.log(value, self.base) if value > 0 else self.low
        return (min(max(value, self.low), self.high) - self.low) / (self.high - self.low)

    def ticks(self, whole: bool = False) -> list[float]:
        """Up to five round values; with `whole`, no fractions."""
        rough = (self.high - self.low) / 5
        power = 10.0 ** math.floor(math.log10(rough))
        gap = next(size * power for size in (1, 2, 5, 10, 20) if size * power > rough)
        if whole or self.base:
            gap = max(gap, 1)
        marks = [n * gap for n in range(math.ceil(self.low / gap), math.floor(self.high / gap) + 1)]
        return [float(self.base) ** mark for mark in marks] if self.base else marks


def value_scale(values: Sequence[float], halving: bool) -> AxisScale:
    """An axis for finite `values`: logarithmic if a linear one would flatten most of them.

    `halving` is for a signal that moves by factors of two.
    """
    low, high = (min(max(end, -_LARGEST), _LARGEST) for end in (min(values), max(values)))
    base = None
    if low > 1 / _LARGEST and high > low and (halving or high > 100 * median_low(values)):
        base = 2 if halving else 10
        low, high = math.log(low, base), math.log(high, base)
    flat = math.isclose(low, high, rel_tol=1e-6, abs_tol=1 / _LARGEST)
    margin = max(abs(low) / 10, 1e-9) if flat else (high - low) / 16
    if base:
        margin = min(max(margin, 0.25), 1)
    return AxisScale(low - margin, high + margin, base) if low or high else AxisScale(-1, 1, base)


def tick_labels(ticks: Sequence[float]) -> list[str]:
    """Short, but with the digits that it takes to tell them apart."""
    largest = max(map(abs, ticks), default=0)
    for digits in range(4, 18):
        labels = [_label(tick, digits, largest >= 1e5) for tick in ticks]
        if len(set(labels)) == len(labels):
            break
    return labels


def _label(value: float, digits: int, abridged: bool) -> str:
    if 1e3 <= abs(value) < 1e12:
        size, unit = next(pair for pair in _UNITS if abs(value) >= pair[0])
        return f"{value / size:.{digits}g}{unit}" if abridged else f"{value:,.{digits + 1}g}"
    return f"{value:.{digits}g}"
