"""One count of steps in a log, followed through epochs and restarts."""

import copy
import math
from typing import Literal

from monitor.core.snapshot import stateful

#: Ranks print out of turn, so a step that lies this few back may be a slow rank's copy.
_LAG = 3

Move = Literal["on", "stays", "lags", "back"]


def whole(value: float | None) -> int | None:
    """A count, if `value` can be one."""
    return (
        int(value) if value is not None and 0.0 <= value < 2.0**53 and value.is_integer() else None
    )


@stateful
class StepCounter:
    """Steps that start anew in each epoch are counted on, so `step` falls only if they go back."""

    def __init__(self) -> None:
        self.printed = self.first = self.step = -1
        self.advances = self.stride = 0
        self.total: int | None = None
        self.spans_epochs = False  #: It has gone on from one epoch into the next.
        self.has_entries = False  #: Of a bar: entries with no step of their own are under it.
        self._offset = self._epoch_length = 0
        self.epoch: float | None = None
        self._copies = False
        self._former: StepCounter | None = None  # As it was before it went back.

    def move(self, printed: int, epoch: float | None, ended: bool, wraps: bool = False) -> Move:
        """`ended`: the job has said it is over. `wraps`: reaching the total ends an epoch."""
        if (former := self._former) and self._resumes(former, printed, epoch):
            vars(self).update(vars(former), advances=self.advances)
        last, went_back = self.printed, False
        epochs_back = 0  # Of a count that starts anew in each.
        if epoch != self.epoch and self._offset and epoch is not None and self.epoch is not None:
            epochs_back = max(math.floor(self.epoch) - math.floor(epoch), 0)
        if printed > last and not epochs_back:
            if last < 0:
                self.first = printed
            else:
                self.stride = printed - last
                if epoch != self.epoch and self.epoch is not None:
                    self.spans_epochs |= int(epoch or 0) > int(self.epoch)
        elif self._is_next_epoch(printed, epoch, wraps and not ended):
            self._epoch_length = self.total or last + (self.stride if self.first == 0 else 0)
            self._offset = max(self._offset + self._epoch_length, self.step + 1 - printed)
        elif printed == last and not epochs_back:
            self._copies = True
            return "stays"
        elif self._copies and not ended and 0 < last - printed <= _LAG * self.stride < last:
            return "lags"
        else:
            self._former = None if ended else self._former or copy.copy(self)
            is_kept = epoch is not None and self.epoch is not None
            self._offset = max(self._offset - epochs_back * self._epoch_length, 0) if is_kept else 0
            if not self._offset:
                self.first, self.stride = printed, 0
            went_back = True
        self.printed, self.epoch = printed, epoch
        self.step = self._offset + printed
        self.advances += 1
        if self._former and self.step >= self._former.step:
            self._former = None
        return "back" if went_back else "on"

    def next_epoch(self) -> None:
        """What is printed next counts on from here."""
        self._offset, self.printed = self.step, 0

    def _resumes(self, former: "StepCounter", printed: int, epoch: float | None) -> bool:
        """Whether this is the next step of the count as it was, and not of the count as it is."""
        if epoch == former.epoch:
            return self.printed < former.printed < printed and former.wrapped
        starts = printed <= former.first + former.stride and epoch != self.epoch
        return starts and former._is_next_epoch(printed, epoch, False)

    def _is_next_epoch(self, printed: int, epoch: float | None, wraps: bool) -> bool:
        before = self.epoch
        if epoch is not None and before is not None and epoch != before:
            # A fractional epoch grows with the step, so it says nothing when the step stays.
            # Nor does a count of the whole run that is printed again as the next epoch begins.
            stays = epoch.is_integer() and (self.wrapped or not self.stride)
            return epoch > before and (printed < self.printed or stays)
        return wraps and printed < self.printed and self.at_total()

    def at_total(self) -> bool:
        """Whether no further step will be logged before the total."""
        room = (self.stride or 1) + (self.first == 0)
        return 0 <= self.total - self.printed < room if self.total else False

    @property
    def wrapped(self) -> bool:
        return self._offset > 0
