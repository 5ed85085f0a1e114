"""The first values of a file, by which two files are seen to tell of the same training."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cached_property

#: So many different values must be equal. A constant proves nothing.
_ENOUGH = 3
_SHARE = 0.8
_MARKS = 24
#: A value that so many files have tells none of them from the others.
_COMMON = 50


@dataclass(frozen=True)
class LoggedValues:
    values: Mapping[tuple[str, int], float] = field(default_factory=dict)  #: By signal and step.
    steps: Sequence[int] = ()  #: The first few that were logged.
    lines: frozenset[int] = frozenset()  #: Of a text log: digests of the ends of its first lines.
    written_at: float = 0.0

    @cached_property
    def marks(self) -> list[tuple[str, int, str]]:
        """Its first values, rounded enough that a copy with fewer digits has most of them too."""
        first = sorted(self.values.items(), key=lambda each: each[0][1])[:_MARKS]
        return [(signal, step, f"{value:.1e}") for (signal, step), value in first]

    def agrees(self, other: "LoggedValues") -> bool | None:
        """Whether they give the same values at the same steps; None if too few are in both."""
        pairs = {(v, other.values[key]) for key, v in self.values.items() if key in other.values}
        if len(pairs) < _ENOUGH:
            return None
        return sum(_is_rounded(*pair) for pair in pairs) >= _SHARE * len(pairs)

    def repeats(self, other: "LoggedValues") -> bool:
        """Whether nearly all its lines are in the other too."""
        enough = len(self.lines) >= 2 * _ENOUGH
        return enough and len(self.lines & other.lines) >= _SHARE * len(self.lines)

    def resumes(self, other: "LoggedValues") -> bool:
        """Whether it begins in the middle of a training, and later than the other."""
        first, second = self.steps[:2]
        return first > other.steps[0] and first > 1.5 * (second - first) + 1

    @property
    def has_begun(self) -> bool:
        return len(self.steps) >= 2


def agreeing(
    these: Sequence[LoggedValues], those: Sequence[LoggedValues]
) -> Iterator[tuple[int, int]]:
    """The places of each pair that agrees, found without comparing all with all."""
    index = defaultdict(list)
    for at, curve in enumerate(those):
        for mark in curve.marks:
            index[mark].append(at)
    for here, curve in enumerate(these):
        found = (index.get(mark, ()) for mark in curve.marks)
        hits = Counter(at for places in found if len(places) <= _COMMON for at in places)
        yield from ((here, at) for at in hits if curve.agrees(those[at]))


def _is_rounded(one: float, other: float) -> bool:
    """Whether they are equal to the digits that the shorter shows, or as 32-bit numbers."""
    last_digit = max(int(Decimal(repr(value)).as_tuple().exponent) for value in (one, other))
    return math.isclose(one, other, rel_tol=1e-6, abs_tol=0.51 * 10.0 ** min(last_digit, 0))
