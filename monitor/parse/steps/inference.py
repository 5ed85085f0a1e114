"""Finds the step of entries that print none: from a heading above, a bar, or the epoch."""

from collections.abc import Sequence

from monitor.core.events import StepsPlanned
from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.counter import StepCounter, whole
from monitor.parse.steps.lengths import Epochs
from monitor.parse.steps.progress import RunProgress


@stateful
class StepInference:
    """For one stream."""

    def __init__(self, source: str, bars: Bars) -> None:
        self._source, self._bars = source, bars
        self.step = 0
        self.is_counted = False  #: The step is only the count of rows, so far.
        self.heading: StepCounter | None = None  #: The count that heads every block.
        self._heading_moves = self._rows = 0
        self._epoch: float | None = None
        self._epoch_is_step = True
        self._bar_step = -1
        self._bar_restarts = 0
        self._lagging_stride = 0  # Steps from row to row, if the bar comes long after the rows.
        self._unmoved = 0  # Rows since the bar moved.
        self._last: Sequence[float | None] | None = None

    @property
    def has_new_heading(self) -> bool:
        return self.heading is not None and self.heading.advances != self._heading_moves

    def advance(
        self,
        entry: Entry,
        values: dict[str, float],
        above: StepCounter | None,
        progress: RunProgress,
    ) -> bool:
        """Find the step of a new row, which may have a count `above` it. False for a copy."""
        is_copy, self._last = entry.numbers == self._last, entry.numbers
        style, epoch, before = entry.schema.style, values.get("epoch"), self._epoch
        went_back = epoch is not None and before is not None and epoch < before
        if epoch is not None:
            self._epoch = epoch
            self._epoch_is_step &= whole(epoch) is not None and (epoch != before or is_copy)
        by_epoch = epoch is not None and self._epoch_is_step
        # A dict with an epoch is a whole record, whatever else mentions a step.
        if not (self.heading or (style == "group" and epoch is not None)):
            self.heading = above
        self.is_counted = False
        if self.heading:
            is_new = self.has_new_heading or not is_copy
            self.step, self._heading_moves = self.heading.step, self.heading.advances
            return is_new
        self._rows = 1 if went_back else self._rows + 1
        in_text = style != "data" and not (by_epoch and style == "line")
        if in_text and (step := self._bars.step_of_entry(self._source, progress.ended)) is not None:
            if is_copy and step == self._bar_step:
                return False
            self._follow_bar(step, went_back, style == "group", values, progress.length.total)
        elif by_epoch and epoch is not None and style != "group":
            self.step = int(epoch)
            return epoch != before
        else:
            self.step = 1 if went_back else self.step + 1
            self.is_counted, self._unmoved = True, self._unmoved + 1
        return True

    def plan(self, epochs: Epochs) -> tuple[StepsPlanned | None, bool]:
        """What a row tells of the length of the run, and whether it is the last."""
        if self.heading and self.heading.total:
            return epochs.plan_for(self.heading, bool(epochs.left), self.heading.at_total())
        if self._epoch is not None and self._epoch_is_step:
            return epochs.plan(), epochs.left == 0
        bar = self._bars.main.counter if self._bars.main else None
        return None, bar is not None and bar.printed == bar.total and not bar.wrapped

    def _follow_bar(
        self, step: int, went_back: bool, is_dict: bool, values: dict[str, float], total: int | None
    ) -> None:
        bars, moved = self._bars, step != self._bar_step
        went_back |= bars.restarts != self._bar_restarts
        if moved and bars.rate is not None:
            values["rate"] = bars.rate
        # A container runtime holds a bar back until it fills a buffer, so rows come before it.
        lags = self._lagging_stride or self._bar_step < 0
        if moved and lags and self._unmoved > 1 and not went_back:
            self._lagging_stride = max(round(step / self._rows), 1)
        elif moved:
            self._lagging_stride = 0
        self._unmoved = 1 if moved else self._unmoved + 1
        self._bar_step, self._bar_restarts = step, bars.restarts
        behind = bars.steps_behind(bars.main.counter) if is_dict and bars.main else 0
        step = self._lagging_stride * self._rows or step + behind
        # Buffered output brings several entries at once, under one drawing of the bar.
        if self._rows > 1 and step <= self.step and not went_back:
            step = max(min(self.step + 1, total or self.step + 1), self.step)
        self.step = step
