"""How far a series has strayed and come back. What it does in every epoch is no sign."""

from collections.abc import Sequence

from monitor.core.snapshot import stateful

#: Of the way from the usual level to the threshold: where an excursion begins, and where it ends.
_AWAY, _BACK = 0.5, 0.25
#: An excursion is news if it goes this many times as far as any that passed.
_FURTHER = 1.5


@stateful
class Excursions:
    """It remembers for a whole attempt, since a cycle may be longer than the values kept."""

    __slots__ = ("habit", "peak", "threshold", "under_way", "usual")

    def __init__(self) -> None:
        self.usual, self.threshold = 0.0, 1.0
        self.under_way = False
        self.peak = self.habit = 0.0  # How far this one has gone, and the furthest that passed.

    def measure_by(self, usual: float, threshold: float) -> None:
        self.usual, self.threshold = usual, threshold

    def follow(self, latest: Sequence[float]) -> None:
        """A distance counts only if all of the `latest` values are that far, so spikes do not."""
        distance = self._distance(latest[-1])
        if distance > _AWAY:
            self.under_way = True
            self.peak = max(self.peak, min(map(self._distance, latest)))
        elif distance < _BACK:
            self.under_way, self.habit, self.peak = False, max(self.habit, self.peak), 0.0

    def is_habit(self, value: float) -> bool:
        return self._distance(value) <= _FURTHER * self.habit

    def _distance(self, value: float) -> float:
        return (value - self.usual) / (self.threshold - self.usual)
