"""Settles what a line means where its own words cannot, by the lines that came before it."""

from dataclasses import replace

from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.numbers import Numbers, read_entry
from monitor.parse.formats.text.parts import (
    Ambiguous,
    EpochLine,
    Estimates,
    EvaluationBar,
    LabelledValues,
    ListedValue,
    UntitledBar,
    ValuesPart,
)
from monitor.parse.keys.schema import COUNTER, STEPPED, EntryKind

#: Ranks print in no order, or begin again, before a number has risen so often.
_RISES = 8
#: Ranks are not this far apart, at an even spacing.
_WIDE = 5
#: A step's values, one on each line, end within so many lines.
_LISTED_LINES = 200
#: A listing of source code has an `import`, a `def` or a `class` this often, and at least so many.
_SOURCE_LINES, _STATEMENTS = 200, 3


@stateful
class BareNumber:
    """A bare number before a line, as in `3:`, `[3]` or `(3/4)`. A rank recurs; a step rises."""

    def __init__(self) -> None:
        self._role: str | None = None
        self._last: float | None = None
        self._gap = 0.0
        self._rises = 0

    def role(self, label: float, rises: int) -> str | None:
        """`rank` or `step`, or None while it could be either."""
        last, self._last = self._last, label
        if self._role is None and last is not None:
            gap = label - last
            self._rises += 1
            if gap <= 0 or not label.is_integer():
                self._role = "rank"
            elif self._rises > rises or gap == self._gap >= _WIDE:
                self._role = "step"
            self._gap = gap
        return self._role


@stateful
class LineContext:
    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._list_until = self._source_until = self._statements = 0
        self._has_steps = False  #: A line has given a training loss or reward with its step.
        self._labels = BareNumber()
        self._epoch: list[float] = []  # With the number of epochs, if that is told.
        self._bar: tuple[float, float | None] | None = None  # The count and total in this epoch.
        self._bar_is_over = False

    def see_values(self, kind: EntryKind, line: int) -> None:
        if kind is STEPPED:
            self._has_steps, self._statements = True, 0
        elif kind is COUNTER:
            self._list_until = line + _LISTED_LINES

    def see_statement(self, line: int) -> None:
        if not self._has_steps:
            self._statements = self._statements + 1 if line <= self._source_until else 1
            self._source_until = line + _SOURCE_LINES

    def in_source(self, line: int) -> bool:
        """Whether the job is printing its own code, as some do before they begin."""
        return self._statements >= _STATEMENTS and line <= self._source_until

    def entry(self, part: Ambiguous, numbers: Numbers, line: int, text: str) -> Entry | None:
        values: ValuesPart | None
        match part:
            case LabelledValues(label, unknown, as_step, as_rank):
                role = self._labels.role(to_float(numbers[label]) or 0.0, _RISES if as_rank else 1)
                values = as_step if role == "step" else (role and as_rank) or unknown
            case Estimates(step, whole, evaluation):
                values = whole if to_float(numbers[step]) and not self._has_steps else evaluation
            case EvaluationBar(counted):
                full = to_float(numbers[counted]) == to_float(numbers[counted + 1])
                values = part.values if full else None
            case ListedValue():
                values = part.values if line <= self._list_until else None
            case EpochLine():
                self._list_until = line + _LISTED_LINES
                entry = read_entry(part.values, numbers, line, text)
                self._epoch = [number for number in entry.numbers if number is not None]
                self._bar, self._bar_is_over = None, False
                return entry
            case UntitledBar():
                return self._untitled_bar(part, numbers, line, text)
        return read_entry(values, numbers, line, text) if values else None

    def _untitled_bar(
        self, bar: UntitledBar, numbers: Numbers, line: int, text: str
    ) -> Entry | None:
        """Under an epoch's line, the first bar is training, and any other is evaluation."""
        count = to_float(numbers[bar.counted]) or 0.0
        total = None if bar.total is None else to_float(numbers[bar.total])
        if self._epoch and self._bar:
            last, last_total = self._bar
            self._bar_is_over |= count < last == last_total
            if self._bar_is_over or last_total not in (total, None):
                return read_entry(bar.evaluation, numbers, line, text) if count == total else None
        self._bar = count, total
        if total == 1 and self._epoch[1:] in ([], [1]):  # One batch at a time: it counts nothing.
            return read_entry(bar.plain, numbers, line, text)
        entry = read_entry(bar.values, numbers, line, text)
        if not self._epoch:
            return entry
        keys = (*entry.schema.keys, *("epoch", "epoch total")[: len(self._epoch)])
        schema = self._sink.config.schema(keys, "bar")
        return replace(entry, schema=schema, numbers=[*entry.numbers, *self._epoch])
