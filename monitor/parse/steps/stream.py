"""The entries of a file that share a count of steps, and their keys that could feed a signal."""

from dataclasses import dataclass
from typing import NamedTuple

from monitor.core.events import StepsPlanned
from monitor.core.snapshot import stateful
from monitor.parse.entry import Entry
from monitor.parse.keys.schema import NONE, EntryKind, EntrySchema, KeyMatch
from monitor.parse.steps.counter import StepCounter
from monitor.parse.steps.key_series import KeySeries

_KIND_MEMORY = 50  # In rows.
_MOST_SERIES, _MOST_SCHEMAS = 320, 16


@stateful
class StreamId(NamedTuple):
    source: str
    name: str  #: The step's key; or what stands in for it, in brackets.
    tag: str = ""
    rank: int | None = None


@stateful
class Stream:
    """A *row* is one step of the stream. It may be printed over several entries."""

    def __init__(self, id: StreamId, counter: StepCounter) -> None:
        self.id, self.counter = id, counter
        self.kind = NONE  #: The best of its recent entries.
        self._kind_row = 0
        self.digest = 0  #: Of the keys of its latest row's first entry.
        self.style = ""  #: Of that entry.
        self.series: dict[tuple[str, str], KeySeries] = {}  #: By signal and key.
        self.all_rows = 0
        self.rows = 0  #: Since its step last went back.
        self.restarts = 0
        self.step = self.first_step = -1
        self.attempt = 0  #: Of its latest row.
        #: Its rows in a row while the main stream was silent, and that one's count of rows then.
        self.streak, self.streak_since = 0, -1
        self.began_after_ending = False
        self.follows = False  #: Its step went back for an attempt that another file had begun.
        self._by_schema: dict[int, list[tuple[int, float, KeySeries]]] = {}

    def note(self, kind: EntryKind) -> None:
        """One stray loss does not make it a stream of losses for good."""
        if kind >= self.kind or self.all_rows - self._kind_row > _KIND_MEMORY:
            self.kind, self._kind_row = kind, self.all_rows

    def begin_row(self, step: int, attempt: int, after_ending: bool) -> None:
        if step < self.step:
            self.restarts, self.follows = self.restarts + 1, attempt != self.attempt
            self.carry_into(0)  # No attempt, so what its series hold is void.
        if attempt != self.attempt:
            self.rows = self.streak = 0
        if not self.rows:
            self.first_step, self.began_after_ending = step, after_ending
        self.rows += 1
        self.all_rows += 1
        self.step, self.attempt = step, attempt

    def carry_into(self, attempt: int) -> None:
        """Its rows so far prove to be of this attempt."""
        self.attempt = attempt
        for series in self.series.values():
            series.attempt = attempt

    def rows_after(self, step: int) -> int:
        """How many of its latest rows are past a step of another stream."""
        return min(self.streak, -((step - self.step) // max(self.counter.stride, 1)))

    def keep(self, entry: Entry, step: int, attempt: int) -> list[KeySeries]:
        """Add each number that the row does not have yet. Gives the series that grew."""
        schema, numbers, row, grown = entry.schema, entry.numbers, self.all_rows, []
        places = self._by_schema.get(schema.digest)
        if places is None:
            if len(self._by_schema) >= _MOST_SCHEMAS:
                self._by_schema.clear()
            places = self._by_schema[schema.digest] = [
                (position, scale, series)
                for position, scale, match in schema.candidates
                if (series := self._series(match))
            ]
        for position, scale, series in places:
            number = numbers[position]
            if number is None or series.row == row:
                continue
            if number < 0.0 and _is_placeholder(series.match.signal, number, schema):
                continue
            series.add(step, number * scale, row, attempt)
            grown.append(series)
        return grown

    def keep_one(self, match: KeyMatch, step: int, value: float, attempt: int) -> list[KeySeries]:
        """The same for a value that was worked out, and is no key's."""
        series = self._series(match)
        if series is None or series.row == self.all_rows:
            return []
        series.add(step, value, self.all_rows, attempt)
        return [series]

    def _series(self, match: KeyMatch) -> KeySeries | None:
        key = match.signal, match.key
        if key not in self.series and len(self.series) < _MOST_SERIES:
            self.series[key] = KeySeries(match)
        return self.series.get(key)


def _is_placeholder(signal: str, number: float, schema: EntrySchema) -> bool:
    """Trainers print -1 for no loss scaler, and in a pipeline stage that has no loss."""
    return signal == "loss_scale" or (
        signal == "loss" and number == -1 and not schema.reinforcement
    )


@dataclass(slots=True)
class PlacedEntry:
    """An entry with its place in its own stream."""

    stream: Stream
    entry: Entry
    values: dict[str, float]  #: By role.
    step: int
    begins_row: bool
    begins_epoch: bool = False
    renumbers: bool = False  #: The steps before were only a count of rows.
    plan: StepsPlanned | None = None  #: What the entry tells of the length of the run.
    is_last: bool = False  #: No further step is planned.
