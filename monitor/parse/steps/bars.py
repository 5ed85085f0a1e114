"""Tells the training loop's progress bar from the others, which look the same."""

from monitor.parse.steps.counter import Move, StepCounter, whole
from monitor.snapshot import stateful


@stateful
class Bars:
    """The main bar stays the main one until it is full. Bars are known by their totals."""

    def __init__(self) -> None:
        self.main: StepCounter | None = None
        self.rate: float | None = None
        self.went_back = False  #: Since the main bar last gave a record its step.
        self._other: tuple[int | None, int] | None = None
        self.is_proven = False  #: Training entries have been printed under the main bar.

    def see(
        self, source: str, values: dict[str, float], epoch: float | None, ended: bool
    ) -> Move | None:
        """How the main bar moved, or None if this is another."""
        count, total = whole(values.get("step")), whole(values.get("total"))
        if count is None:
            return None
        main = self.main
        if main is None or main.total != total:
            over = main is None or main.printed < 1 or main.printed == main.total or ended
            if not over or self.is_proven:
                self._other = total, count
                return None
            main = self._adopt(source, total)
        elif main.source != source:
            return None
        if not count and main.printed:  # A bar that has just been drawn has not moved yet.
            return Move.STAYS
        move = main.move(count, epoch, ended, wraps=True)
        self._other = None
        if move is Move.BACK:
            self.went_back = True
        if move is not Move.STAYS:
            pace = values.get("pace")
            self.rate = 1 / pace if pace else values.get("rate")
        return move

    def prefer(self, total: int | None) -> None:
        """A bar that shows a loss or a reward is the main one."""
        if self.main and self.main.total != total:
            self.main, self.is_proven = None, False

    def step_of_entry(self, source: str, ended: bool) -> int | None:
        """The step of a training entry that prints none. The bar it is printed under is proven."""
        main = self.main
        if self._other and (ended or not self.is_proven):
            (total, count), self.went_back = self._other, self.is_proven
            if self.is_proven or main is None or (total or 0) > (main.total or 0):
                main = self._adopt(source, total)
                main.move(count, None, ended)
        self.is_proven = main is not None
        return None if main is None else max(main.step, 0)

    def _adopt(self, source: str, total: int | None) -> StepCounter:
        self.main = StepCounter(source, "progress bar")
        self.main.total, self.rate, self._other = total, None, None
        return self.main
