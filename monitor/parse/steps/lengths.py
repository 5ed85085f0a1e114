"""How long the run is meant to be, from a total of steps, of epochs, or both."""

import functools

from monitor.core.events import StepsPlanned
from monitor.core.snapshot import stateful
from monitor.parse.steps.counter import StepCounter


@functools.lru_cache(maxsize=256)
def _plan(total: int | None, unfinished: bool, more_epochs: bool) -> StepsPlanned:
    """Most steps tell the same plan as the one before."""
    return StepsPlanned(total=total, unfinished=unfinished, more_epochs=more_epochs)


@stateful
class Epochs:
    """The epoch that a file is in, and how many it has said there are."""

    def __init__(self) -> None:
        self.current: float | None = None
        #: Epochs after this one. A count from 0 is taken to end one short of its total.
        self.left: int | None = None
        self._total: float | None = None
        self._from_zero = False

    def note(self, epoch: float, total: float | None) -> None:
        total = self._total if total is None else total
        if epoch != self.current or total != self._total:
            self.current, self._total = epoch, total
            self._from_zero |= epoch == 0
            self.left = None
            if total and 0 <= epoch <= total < 1e9:
                self.left = max(int(total - epoch) - self._from_zero, 0)

    def divide(self, counter: StepCounter) -> bool:
        """Whether a count starts anew in each. One that has gone on into a second does not.

        Nor does one beside a fraction of an epoch, which grows with the step.
        """
        is_whole = self.current is not None and self.current.is_integer()
        return is_whole and (counter.wrapped or not counter.spans_epochs)

    def plan(self) -> StepsPlanned | None:
        """With no total of steps."""
        return None if self.left is None else _plan(None, False, self.left > 0)

    def plan_for(
        self, counter: StepCounter, is_per_epoch: bool, is_full: bool
    ) -> tuple[StepsPlanned, bool]:
        """The plan by a count's total, and whether this is its last step."""
        if not is_per_epoch:
            total = None if counter.wrapped else counter.total
            return _plan(total, not is_full, False), is_full and not counter.wrapped
        left, total = self.left, None
        if left is not None and counter.total and counter.printed <= counter.total:
            total = counter.step - counter.printed + (left + 1) * counter.total
        return _plan(total, bool(counter.total) and not is_full, bool(left)), left == 0 and is_full
