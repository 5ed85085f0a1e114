"""How long the run is meant to be, from a total of steps, of epochs, or both."""

import functools

from monitor.core.events import StepsPlanned
from monitor.core.snapshot import stateful
from monitor.parse.steps.counter import StepCounter


@stateful
class Epochs:
    """The epoch that a file is in, and how many it has said there are."""

    def __init__(self) -> None:
        self.current: float | None = None
        self.is_whole = False  #: It counts epochs, and is not a fraction that grows with the step.
        #: Epochs after this one. A count from 0 is taken to end one short of its total.
        self.left: int | None = None
        self._total: float | None = None
        self._from_zero = False

    def note(self, epoch: float, total: float | None) -> None:
        total = self._total if total is None else total
        if epoch == self.current and total == self._total:
            return
        self.current, self._total, self.is_whole = epoch, total, epoch.is_integer()
        self._from_zero |= epoch == 0
        if total and 0 <= epoch <= total < 1e9:
            self.left = max(int(total - epoch) - self._from_zero, 0)
        else:
            self.left = None


def whole_run(counter: StepCounter, full: bool) -> tuple[StepsPlanned, bool]:
    """The plan, and whether this is its last step, for a total that may be the run's."""
    if counter.wrapped:
        return _plan(None, not full, False), False
    return _plan(counter.total, not full, False), full


def each_epoch(counter: StepCounter, epochs: Epochs) -> tuple[StepsPlanned, bool]:
    """The same for a count that starts anew in each epoch."""
    left, full, total = epochs.left, counter.at_total(), None
    if left is not None and counter.total and counter.printed <= counter.total:
        total = counter.step - counter.printed + (left + 1) * counter.total
    return _plan(total, bool(counter.total) and not full, bool(left)), left == 0 and full


def only_epochs(epochs: Epochs) -> StepsPlanned:
    return _plan(None, False, bool(epochs.left))


@functools.lru_cache(maxsize=256)
def _plan(total: int | None, unfinished: bool, more_epochs: bool) -> StepsPlanned:
    return StepsPlanned(total=total, unfinished=unfinished, more_epochs=more_epochs)
