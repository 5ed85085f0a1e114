"""The first values of a file, by which two files are seen to tell of the same training or not."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

#: Not a learning rate or a loss scale, which different jobs share.
TELLING = ("loss", "reward", "grad_norm")
#: So many different values must be equal. A constant proves nothing.
_ENOUGH = 3
_SHARE = 0.8


@dataclass(frozen=True)
class LoggedValues:
    values: Mapping[tuple[str, int], float] = field(default_factory=dict)  #: By signal and step.
    steps: Sequence[int] = ()  #: The first few that were logged.
    written_at: float = field(default=0.0, compare=False)
    #: Its steps are the trainer's own, and not epochs, rows or those of a bar, which shows means.
    is_exact: bool = True
    is_sweep: bool = False  #: It is the console of a job that runs trials in turn.

    def agrees(self, other: "LoggedValues") -> bool | None:
        """Whether any signal has the same values at the same steps; None if that cannot be told.

        One file may count from 0 and the other from 1, or take another key for the loss.
        """
        verdicts = {self._agrees(other, name, by) for name in TELLING for by in (0, -1, 1)}
        differs = False in verdicts and self.is_exact and other.is_exact
        return True if True in verdicts else False if differs else None

    def _agrees(self, other: "LoggedValues", signal: str, shift: int) -> bool | None:
        pairs = {
            (value, other.values[name, step + shift])
            for (name, step), value in self.values.items()
            if name == signal and (name, step + shift) in other.values
        }
        if len(pairs) < _ENOUGH:
            return None
        same = sum(_is_rounded(*pair) for pair in pairs) >= _SHARE * len(pairs)
        return same if same or not shift else None

    def resumes(self, other: "LoggedValues") -> bool:
        """Whether it begins in the middle of a training, and later than the other."""
        if not (self.has_begun and other.has_begun):
            return False
        first, second = self.steps[:2]
        return first > other.steps[0] and first > 1.5 * (second - first) + 1

    @property
    def can_be_compared(self) -> bool:
        return len(self.steps) >= _ENOUGH

    @property
    def has_begun(self) -> bool:
        return len(self.steps) >= 2


def _is_rounded(one: float, other: float) -> bool:
    """Whether they are equal to the digits that the shorter shows, or as 32-bit numbers."""
    last_digit = max(int(Decimal(repr(value)).as_tuple().exponent) for value in (one, other))
    return math.isclose(one, other, rel_tol=1e-6, abs_tol=0.51 * 10.0 ** min(last_digit, 0))
