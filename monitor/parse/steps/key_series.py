"""The latest values of one logged key, and what they show of its behaviour."""

from array import array

from monitor.parse.keys.schema import KeyMatch
from monitor.snapshot import stateful

#: Values kept of a key that could feed a signal, and of any other: from this many to twice as many.
_KEPT_CANDIDATE, _KEPT_OTHER = 64, 8
#: A key that has not changed in so many values is a setting. Zero is no setting, but a measurement.
_CONSTANT_AFTER = 20
#: A duration that has risen so often, never fell, and has grown so many times, is a running total.
_RISES, _GROWTH = 8, 3


@stateful
class KeySeries:
    __slots__ = (
        "_fell",
        "_rises",
        "attempt",
        "count",
        "first",
        "last",
        "match",
        "row",
        "steps",
        "values",
    )

    def __init__(self, match: KeyMatch) -> None:
        self.match = match  #: Its `signal` is empty if the key could feed none.
        self.count = 0
        self.first = self.last = 0.0
        self.attempt = 0  #: Of the values that are kept.
        self.row = -1  #: The stream's count of rows at the latest value.
        self.steps, self.values = array("q"), array("d")
        self._rises, self._fell = 0, False

    def add(self, step: int, value: float, row: int, attempt: int) -> None:
        if not self.count:
            self.first = value
        elif value > self.last:
            self._rises += 1
        elif value != self.last:
            self._fell = True
        self.count += 1
        self.last, self.row = value, row
        kept = _KEPT_CANDIDATE if self.match.signal else _KEPT_OTHER
        if attempt != self.attempt:
            self.attempt = attempt
            del self.steps[:], self.values[:]
        elif len(self.values) == 2 * kept:
            del self.steps[:kept], self.values[:kept]
        self.steps.append(step)
        self.values.append(value)

    @property
    def is_constant(self) -> bool:
        moved = self._fell or self._rises
        return not moved and self.count >= _CONSTANT_AFTER and self.first != 0 and self._is_guessed

    @property
    def accumulates(self) -> bool:
        grew = not self._fell and self._rises >= _RISES and self.last >= _GROWTH * self.first
        return grew and self._is_guessed

    @property
    def _is_guessed(self) -> bool:
        return not self.match.is_mapped
