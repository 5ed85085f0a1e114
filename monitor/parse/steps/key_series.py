"""The latest values of a key that could feed a signal, and what they show of its behaviour."""

from array import array

from monitor.core.snapshot import stateful
from monitor.parse.keys.schema import KeyMatch
from monitor.parse.steps.speed import BAR_TIER

#: From this many values to twice as many are kept.
_KEPT = 64
#: A key that has not changed in so many values is a setting. Zero is no setting, but a measurement.
_CONSTANT_AFTER = 20
#: A duration that has risen so often, never fell, and has grown so many times, is a running total.
_RISES, _GROWTH = 8, 3
#: These are always measured, so a key of their name that never changes is a setting.
_NEVER_CONSTANT = frozenset({"kl", "approx_kl", "entropy", "grad_norm", "throughput", "step_time"})


@stateful
class KeySeries:
    __slots__ = (
        "_fell",
        "_rises",
        "accumulates",
        "attempt",
        "count",
        "first",
        "is_constant",
        "is_measured",
        "last",
        "match",
        "row",
        "steps",
        "values",
    )

    def __init__(self, match: KeyMatch) -> None:
        self.match = match
        self.count = 0
        self.first = self.last = 0.0
        self.attempt = 0  #: Of the values that are kept.
        self.row = -1  #: The stream's count of rows at the latest value.
        self.steps, self.values = array("q"), array("d")
        self.is_constant = self.accumulates = False
        self.is_measured = True  #: It behaves as its signal does.
        self._rises, self._fell = 0, False

    def add(self, step: int, value: float, row: int, attempt: int) -> None:
        self.count += 1
        if not self._fell:
            self._note_behaviour(value)
        self.last, self.row = value, row
        if attempt != self.attempt:
            self.attempt = attempt
            del self.steps[:], self.values[:]
        elif len(self.values) == 2 * _KEPT:
            del self.steps[:_KEPT], self.values[:_KEPT]
        self.steps.append(step)
        self.values.append(value)

    def _note_behaviour(self, value: float) -> None:
        """Once a key has fallen, it is neither constant nor a running total."""
        if self.count == 1:
            self.first = value
        elif value > self.last:
            self._rises += 1
        elif value != self.last:
            self._fell = True
        if self.match.is_mapped:
            return
        signal, first, never_fell = self.match.signal, self.first, not self._fell
        unmoved = never_fell and not self._rises
        self.is_constant = unmoved and self.count >= _CONSTANT_AFTER and first != 0
        self.accumulates = never_fell and self._rises >= _RISES and value >= _GROWTH * first
        if self.is_constant:
            self.is_measured = signal not in _NEVER_CONSTANT or self.match.tier >= BAR_TIER
        else:
            self.is_measured = not (self.accumulates and signal == "step_time")
