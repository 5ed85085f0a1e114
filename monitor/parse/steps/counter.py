"""One count of steps in a log, followed through epochs and restarts."""

from enum import Enum, auto

from monitor.snapshot import stateful

LARGEST = 2**53
#: Ranks print out of turn, so a step that lies this few back may be a slow rank's copy.
_LAG = 3


class Move(Enum):
    ON = auto()
    STAYS = auto()
    LAGS = auto()
    BACK = auto()


def whole(value: float | None) -> int | None:
    """A count, if `value` can be one."""
    if value is not None and 0 <= value < LARGEST and value.is_integer():
        return int(value)
    return None


@stateful
class StepCounter:
    """Steps that start anew in each epoch are counted on: `step` never falls in an attempt."""

    __slots__ = (
        "_copies",
        "_epoch",
        "_offset",
        "_stride",
        "advances",
        "first",
        "name",
        "printed",
        "source",
        "step",
        "total",
    )

    def __init__(self, source: str, name: str) -> None:
        self.source, self.name = source, name
        self.printed = self.first = self.step = -1
        self.advances = 0
        self.total: int | None = None
        self._offset = self._stride = 0
        self._epoch: float | None = None
        self._copies = False

    def move(self, printed: int, epoch: float | None, ended: bool, wraps: bool = False) -> Move:
        """`ended`: the job has said it is over. `wraps`: reaching the total ends an epoch."""
        last, before = self.printed, self._epoch
        move = Move.ON
        if printed > last:
            if last < 0:
                self.first = printed
            else:
                self._stride = printed - last
        elif self._is_next_epoch(printed, before, epoch, wraps and not ended):
            self._offset += self.total or last + (self._stride if self.first == 0 else 0)
            self._offset = max(self._offset, self.step + 1 - printed)
        elif printed == last:
            self._copies = True
            return Move.STAYS
        elif self._copies and not ended and last - printed <= _LAG * self._stride < last:
            return Move.LAGS
        else:
            move, self.first, self._offset, self._stride = Move.BACK, printed, 0, 0
        self.printed, self._epoch = printed, epoch
        self.step = self._offset + printed
        self.advances += 1
        return move

    def _is_next_epoch(
        self, printed: int, before: float | None, epoch: float | None, wraps: bool
    ) -> bool:
        if epoch is not None and before is not None and epoch != before:
            # A fractional epoch grows with the step, so it says nothing when the step stays.
            return epoch > before and (printed < self.printed or epoch.is_integer())
        return wraps and printed < self.printed and self.at_total()

    def at_total(self) -> bool:
        """Whether no further step will be logged before the total."""
        if not self.total or self.printed > self.total:
            return False
        return self.printed + max(self._stride, 1) + (self.first == 0) > self.total

    @property
    def wrapped(self) -> bool:
        return self._offset > 0
