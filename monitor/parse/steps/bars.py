"""Tells the training loop's progress bar from the others, which look the same."""

import math

from monitor.core.snapshot import stateful
from monitor.parse.steps.counter import Move, StepCounter, whole
from monitor.parse.steps.stream import Stream, StreamId

#: A bar that moved this many times as far as it does next has skipped the steps before a resume.
_RESUME_JUMP = 20
#: tqdm counts those steps in its rate, and has forgotten them after so many drawings.
_RESUME_DRAWINGS = 30
_NEARLY_FULL = 0.9
#: tqdm draws ten times a second at most, so a bar may be about so many seconds behind.
_UNDRAWN_SECONDS = 0.125


@stateful
class Bars:
    """The main bar stays the main one until it is full. Bars are known by their totals."""

    def __init__(self) -> None:
        self.main: Stream | None = None
        self.rate: float | None = None
        self.restarts = 0
        self._other: tuple[int | None, int] | None = None
        self._shows_loss = False
        self._jump = self._unsettled = 0
        self._undrawn = 0.0  # The most steps that may have been taken since the last drawing.
        self._awaits_redrawing = False
        self._redrawn = 0  # The count right after the latest entry.
        self._interval = 5  # What the entries' steps are multiples of. Most jobs' are of this.

    @property
    def is_proven(self) -> bool:
        """Whether training entries have been printed under the main bar."""
        return self.main is not None and self.main.counter.has_entries

    def see(
        self,
        source: str,
        values: dict[str, float],
        epoch: float | None,
        ended: bool,
        shows_loss: bool,
    ) -> Move | None:
        """How the main bar moved, or None if this is another."""
        count, total = whole(values.get("step")), whole(values.get("total"))
        if count is None:
            return None
        main = self.main
        if main is None or main.counter.total != total:
            if main and self._goes_on(main.counter, total, count, shows_loss):
                main.counter.total = total
            elif main is None or self._gives_way(main.counter, epoch, ended, shows_loss):
                main = self._adopt(source, total, shows_loss)
            else:
                self._other = total, count
                return None
        elif main.id.source != source:
            return None
        counter, self._shows_loss = main.counter, self._shows_loss or shows_loss
        if not count and counter.printed:  # A bar that has just been drawn has not moved yet.
            return "stays"
        before = counter.printed
        move = counter.move(count, epoch, ended, wraps=True)
        self._other = None
        self.restarts += move == "back"
        if self._awaits_redrawing:
            self._interval, self._redrawn = math.gcd(count, self._redrawn), count
            self._awaits_redrawing = False
        if move != "stays":
            self._read_rate(values, count, before)
        return move

    def _goes_on(
        self, counter: StepCounter, total: int | None, count: int, shows_loss: bool
    ) -> bool:
        """Whether it is the main bar's next drawing, with a total that has changed."""
        is_new = self._other is None or self._other[0] != total
        is_next = 1 < counter.printed < count <= counter.printed + 2 * max(counter.stride, 1)
        return is_new and is_next and shows_loss == self._shows_loss

    def _gives_way(
        self, counter: StepCounter, epoch: float | None, ended: bool, loss: bool
    ) -> bool:
        """To another bar, which may show a `loss`. An epoch's last drawing is often missing."""
        if counter.has_entries or (self._shows_loss and not loss):
            return False
        is_over = counter.printed < 1 or counter.printed == counter.total or ended
        near_end = counter.printed >= _NEARLY_FULL * (counter.total or math.inf)
        return is_over or (loss and (not self._shows_loss or near_end or epoch != counter.epoch))

    def step_of_entry(self, source: str, ended: bool) -> int | None:
        """The step of a training entry that prints none. The bar it is printed under is proven."""
        main, proven = self.main, self.is_proven
        if self._other:
            total, count = self._other
            longer = main is None or (total or 0) > (main.counter.total or 0)
            # A first entry may stand under an evaluation's bar, which is soon full.
            replaceable = not proven or (main is not None and main.counter.at_total())
            if (longer and replaceable) or (proven and ended):
                self.restarts += proven
                main = self._adopt(source, total, False)
                main.counter.move(count, None, ended)
        if main is None:
            return None
        main.counter.has_entries = True
        return max(main.counter.step, 0)

    def steps_behind(self, counter: StepCounter) -> int:
        """How far the main bar is short of the dict that is written under it.

        A quick bar skips steps. tqdm draws it again right after the dict, with the true count,
        and that tells at which steps the later dicts come.
        """
        self._awaits_redrawing = True
        behind = -counter.printed % max(self._interval, 1)
        fits = counter.printed + behind <= (counter.total or math.inf)
        return behind if fits and behind <= self._undrawn else 0

    def _read_rate(self, values: dict[str, float], count: int, before: int) -> None:
        if count > before and self._jump > _RESUME_JUMP * (count - max(before, 0)):
            self._unsettled = _RESUME_DRAWINGS
        self._jump = count - before if count > before > 0 else count
        self._unsettled = max(self._unsettled - 1, 0)
        pace = values.get("pace")
        self.rate = None if self._unsettled else 1 / pace if pace else values.get("rate")
        if self.rate and before > 0:  # By its highest rate, since a pause lowers the rate for long.
            self._undrawn = max(self._undrawn, self.rate * _UNDRAWN_SECONDS)

    def _adopt(self, source: str, total: int | None, shows_loss: bool) -> Stream:
        """A bar of losses with a new total, as for the next epoch, carries on from the last."""
        if self.main is None or not (shows_loss and self._shows_loss):
            self.main = Stream(StreamId(source, "[progress bar]"))
        elif self.main.counter.printed >= _NEARLY_FULL * (self.main.counter.total or math.inf):
            self.main.counter.next_epoch()
        self.main.counter.total, self.rate, self._other = total, None, None
        self._shows_loss, self._undrawn = shows_loss, 0.0
        return self.main
