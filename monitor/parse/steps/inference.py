"""Finds the step of entries that print none: from a heading above, a bar, or the epoch."""

from collections.abc import Sequence

from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.counter import StepCounter, whole
from monitor.parse.steps.progress import RunProgress

#: A count heads a block of values if it stands at most this many lines above them.
_HEADING_REACH = 40
#: Of counts on lines this close together, the first is the heading.
_SAME_HEADING = 3


@stateful
class Headings:
    """The count of a file that moved last, and so may head the next block of values."""

    def __init__(self) -> None:
        self._counter: StepCounter | None = None
        self._line = 0

    def note(self, counter: StepCounter, line: int | None) -> None:
        if line is not None and (self._counter is None or line - self._line >= _SAME_HEADING):
            self._counter, self._line = counter, line

    def above(self, line: int | None) -> StepCounter | None:
        return self._counter if line is not None and line - self._line <= _HEADING_REACH else None


@stateful
class StepInference:
    """For one stream."""

    def __init__(self, bars: Bars, headings: Headings) -> None:
        self._bars, self._headings = bars, headings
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
        self, source: str, entry: Entry, values: dict[str, float], progress: RunProgress
    ) -> bool:
        """Find the step of a new row. False if the entry is only another rank's copy."""
        is_copy, self._last = entry.numbers == self._last, entry.numbers
        style, epoch, before = entry.schema.style, values.get("epoch"), self._epoch
        went_back = epoch is not None and before is not None and epoch < before
        if epoch is not None:
            self._epoch = epoch
            self._epoch_is_step &= whole(epoch) is not None and (epoch != before or is_copy)
        by_epoch = epoch is not None and self._epoch_is_step
        # A dict with an epoch is a whole record, whatever else mentions a step.
        if not (self.heading or (style == "group" and epoch is not None)):
            self.heading = self._headings.above(entry.line)
        self.is_counted = False
        if self.heading:
            is_new = self.has_new_heading or not is_copy
            self.step, self._heading_moves = self.heading.step, self.heading.advances
            return is_new
        self._rows = 1 if went_back else self._rows + 1
        in_text = style != "data" and not (by_epoch and style == "line")
        if in_text and (step := self._bars.step_of_entry(source, progress.ended)) is not None:
            if is_copy and step == self._bar_step:
                return False
            self._follow_bar(step, went_back, values, progress.length.total)
        elif by_epoch and epoch is not None and style != "group":
            self.step = int(epoch)
            return epoch != before
        else:
            self.step = 1 if went_back else self.step + 1
            self.is_counted, self._unmoved = True, self._unmoved + 1
        return True

    @property
    def is_by_epoch(self) -> bool:
        """Whether there is one row for each epoch."""
        return self._epoch is not None and self._epoch_is_step

    @property
    def bar_is_full(self) -> bool:
        bar = self._bars.main.counter if self._bars.main else None
        return (
            bar is not None and bar.printed == bar.total and not (bar.wrapped or self.is_by_epoch)
        )

    def _follow_bar(
        self, step: int, went_back: bool, values: dict[str, float], total: int | None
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
        step = self._lagging_stride * self._rows or step
        # Buffered output brings several entries at once, under one drawing of the bar.
        if self._rows > 1 and step <= self.step and not went_back:
            step = max(min(self.step + 1, total or self.step + 1), self.step)
        self.step = step
