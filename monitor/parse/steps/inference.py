"""Finds the step of entries that print none: from a heading above, a bar, or the epoch."""

from monitor.parse.keys.schema import EntrySchema
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.counter import StepCounter, whole
from monitor.parse.steps.progress import RunProgress
from monitor.snapshot import stateful

#: A count heads a block of values if it stands at most this many lines above them.
_HEADING_REACH = 40


@stateful
class StepInference:
    def __init__(self, progress: RunProgress, bars: Bars) -> None:
        self._progress, self._bars = progress, bars
        self._latest: tuple[StepCounter, int] | None = None
        self._heading: StepCounter | None = None  # The count that heads every block.
        self._fresh = self._went_back = False
        self._epoch: float | None = None
        self._epoch_is_step = True
        self._bar_step = -1
        self._last: dict[str, float] | None = None

    @property
    def counted(self) -> bool:
        """Whether the steps come from the log, and not from counting entries."""
        return self._heading is not None or (self._epoch is not None and self._epoch_is_step)

    def heading(self, counter: StepCounter, went_back: bool, line: int | None) -> None:
        """A count has moved that may head the next block."""
        if counter is self._heading:
            self._fresh = True
            self._went_back |= went_back
        elif line is not None and not (self._latest and self._latest[1] > line - 3):
            self._latest = counter, line

    def is_headed(self) -> bool:
        """Whether a new block has begun since the last record."""
        return self._fresh

    def start_over(self) -> None:
        self._epoch, self._epoch_is_step, self._last = None, True, None

    def place(
        self,
        source: str,
        schema: EntrySchema,
        values: dict[str, float],
        line: int | None,
        led: bool,
    ) -> tuple[int, bool] | None:
        """The entry's step and whether the count went back, or None for another rank's copy.

        `led`: other entries give the steps, so this is a further entry of the current one.
        """
        progress, bars = self._progress, self._bars
        is_copy, self._last = values == self._last, dict(values)
        current = progress.step if progress.attempt_records else None
        if led:
            return None if is_copy else (progress.step or 0, False)
        epoch, before = values.get("epoch"), self._epoch
        went_back = epoch is not None and before is not None and epoch < before
        if epoch is not None:
            self._epoch = epoch
            self._epoch_is_step &= whole(epoch) is not None and (epoch != before or is_copy)
        by_epoch = epoch is not None and self._epoch_is_step

        # A dict with an epoch is a whole record, whatever else mentions a step.
        if not (self._heading or (schema.style == "group" and epoch is not None)):
            latest = self._latest
            if latest and line is not None and line - latest[1] <= _HEADING_REACH:
                self._heading = latest[0]
        if heading := self._heading:
            went_back, fresh = self._went_back, self._fresh
            self._fresh = self._went_back = False
            progress.plan(None if heading.wrapped else heading.total)
            return None if is_copy and not fresh else (heading.step, went_back)

        step = None
        if not (by_epoch and schema.style == "line"):
            step = bars.step_of_entry(source, progress.ended)
        if step is not None:
            went_back |= bars.went_back
            bars.went_back = False
            moved, self._bar_step = step != self._bar_step, step
            if bars.rate is not None and moved:
                values["rate"] = bars.rate
            if is_copy and not moved:
                return None
            # Buffered output brings several entries at once, under one drawing of the bar.
            if current is not None and step <= current and not went_back:
                step = max(min(current + 1, progress.total_steps or current + 1), current)
            return step, went_back
        if by_epoch and epoch is not None and schema.style != "group":
            return None if epoch == before else (int(epoch), went_back)
        return (1 if went_back or current is None else current + 1), went_back

    def is_last(self, values: dict[str, float]) -> bool:
        """Whether the record just opened is the last that is planned."""
        if heading := self._heading:
            return heading.at_total() and not heading.wrapped
        if self._epoch_is_step and "epochs" in values and "epoch" in values:
            return values["epoch"] == values["epochs"]
        bar = self._bars.main
        return bar is not None and bar.printed == bar.total and not bar.wrapped
