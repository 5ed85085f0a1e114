"""The latest values of a key that could feed a signal, and what they show of its behaviour."""

from array import array

from monitor.core.model import Labels
from monitor.core.snapshot import stateful
from monitor.parse.keys.schema import KeyMatch
from monitor.parse.steps.behaviour import Behaviour
from monitor.parse.steps.speed import BAR_TIER

_KEPT = 96
#: A key is reviewed at each of its first values, and then ever so often.
_YOUNG, _REVIEW_EVERY = 24, 32
#: A key that has repeated its one value so often is a setting.
_REPEATS = 19
#: A duration that has risen so often, never fell, and has grown so many times, is a running total.
_RISES, _GROWTH = 8, 3
#: These are always measured, so a key of their name that never changes is a setting.
_NEVER_CONSTANT = frozenset({"kl", "approx_kl", "entropy", "grad_norm", "throughput", "step_time"})


@stateful
class KeySeries:
    """What its values are used for is decided at a review, and holds until the next."""

    __slots__ = (
        "_behaviour",
        "_reviewed",
        "_rival",
        "accumulates",
        "attempt",
        "count",
        "due",
        "feeds",
        "first",
        "is_constant",
        "labels",
        "lapses",
        "match",
        "row",
        "sign",
        "steps",
        "values",
    )

    def __init__(self, match: KeyMatch) -> None:
        self.match = match
        self.count = 0
        self.first = 0.0
        self.sign = 0.0  #: What its numbers are multiplied by, once that is known.
        self.attempt = 0  #: Of the values that are kept.
        self.row = -1  #: The stream's count of rows at the latest value.
        self.steps, self.values = array("q"), array("d")
        self.due = 0  #: Its count at the next review.
        self.feeds = ""  #: The signal that it is the source of, if any.
        self.lapses = 0  #: How often it has lost its signal to another key.
        self.labels: Labels = ()  #: With these, it is watched beside the signal's source.
        self.is_constant = self.accumulates = False
        self._reviewed, self._behaviour = 0, Behaviour()
        self._rival = 0, 0

    @property
    def is_measured(self) -> bool:
        """Whether it behaves as its signal does."""
        if self.is_constant:
            return self.match.signal not in _NEVER_CONSTANT or self.match.tier >= BAR_TIER
        return not (self.accumulates and self.match.signal == "step_time")

    def prepare(self, number: float | None, scale: float) -> float:
        """Have it reviewed at its next value, and give the factor for its numbers.

        Entropy begins above 0, so an `entropy_loss` that begins below is its negative.
        """
        self.due = 0
        if not self.sign:
            is_loss = self.match.signal == "entropy" and "loss" in self.match.key.lower()
            self.sign = -1.0 if is_loss and (number or 0.0) * scale < 0 < scale else 1.0
        return self.sign * scale

    def counted_when(self, rivals: int) -> int:
        """Its count when it first saw the source of its signal to have that many values."""
        if self._rival[0] != rivals:
            self._rival = rivals, self.count
        return self._rival[1]

    def begin_attempt(self, attempt: int) -> None:
        self.attempt, self.due = attempt, 0
        del self.steps[:], self.values[:]

    def review(self) -> None:
        """Classify it by its values. Once it has fallen, it is neither constant nor a total."""
        values, behaviour = self.values, self._behaviour
        if not self._reviewed:
            self.first = values[0]
        if not (behaviour.has_fallen or self.match.is_mapped):
            for value in values[self._reviewed - self.count :]:
                behaviour.add(value)
            self.is_constant = behaviour.stays(_REPEATS)
            self.accumulates = behaviour.climbs(_RISES, _GROWTH) and not behaviour.has_fallen
        del self.steps[:-_KEPT], values[:-_KEPT]
        is_settled = len(values) > _YOUNG and (self.is_measured or self.accumulates)
        self._reviewed, self.due = self.count, self.count + (_REVIEW_EVERY if is_settled else 1)
