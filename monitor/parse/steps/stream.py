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
_MOST_SERIES, _MOST_SLOTS = 320, 16


@stateful
class StreamId(NamedTuple):
    source: str
    name: str  #: The step's key; or what stands in for it, in brackets.
    tag: str = ""
    rank: int | None = None


#: Each key of an entry that could feed a signal: its position, its scale, and where its values go.
Slots = tuple[tuple[int, float, KeySeries], ...]


@stateful
class Stream:
    """A *row* is one step of the stream. It may be printed over several entries."""

    def __init__(self, id: StreamId) -> None:
        self.id, self.counter = id, StepCounter()
        self.kind = NONE  #: The best of its recent entries.
        self._kind_row = 0
        self.digest = 0  #: Of the keys of its latest row's first entry.
        self.style = ""  #: Of that entry.
        self.series: dict[tuple[str, str], KeySeries] = {}  #: By signal and key.
        self.has_loss = False
        self.all_rows = 0
        self.rows = 0  #: Since its step last went back.
        self.restarts = 0
        self.step = self.first_step = -1
        self.attempt = 0  #: Of its latest row.
        #: Its rows in a row while the main stream was silent, and that one's count of rows then.
        self.streak, self.streak_since = 0, -1
        self.began_after_ending = False
        self.follows = False  #: Its step went back for an attempt that another file had begun.
        #: By the digest of a schema, and how many main streams the run had had.
        self.slots: dict[tuple[int, int], Slots] = {}

    def note(self, kind: EntryKind) -> None:
        """One stray loss does not make it a stream of losses for good."""
        if kind >= self.kind or self.all_rows - self._kind_row > _KIND_MEMORY:
            self.kind, self._kind_row = kind, self.all_rows

    def begin_row(self, step: int, attempt: int, after_ending: bool, schema: EntrySchema) -> None:
        if step < self.step:
            self.restarts, self.follows = self.restarts + 1, attempt != self.attempt
            self.carry_into(0)  # No attempt, so what its series hold is void.
        if attempt != self.attempt:
            self.rows = self.streak = 0
        if not self.rows:
            self.first_step, self.began_after_ending = step, after_ending
        self.rows += 1
        self.all_rows += 1
        self.step, self.attempt, self.digest, self.style = (
            step,
            attempt,
            schema.digest,
            schema.style,
        )

    def carry_into(self, attempt: int) -> None:
        """Its rows so far prove to be of this attempt."""
        self.attempt = attempt
        for series in self.series.values():
            series.attempt = attempt

    def rows_after(self, step: int) -> int:
        """How many of its latest rows are past a step of another stream."""
        return min(self.streak, -((step - self.step) // max(self.counter.stride, 1)))

    def find_slots(self, entry: Entry, mains: int) -> Slots:
        """Each of the entry's keys is reviewed at its next value."""
        if len(self.slots) >= _MOST_SLOTS:
            self.slots.clear()
        slots = self.slots[entry.schema.digest, mains] = tuple(
            (position, series.prepare(entry.numbers[position], scale), series)
            for position, scale, match in entry.schema.candidates
            if (series := self.series_of(match))
        )
        return slots

    def series_of(self, match: KeyMatch) -> KeySeries | None:
        key = match.signal, match.key
        if key not in self.series and len(self.series) < _MOST_SERIES:
            self.series[key] = KeySeries(match)
            self.has_loss |= match.signal == "loss"
        return self.series.get(key)


@stateful
@dataclass(slots=True)
class PlacedEntry:
    """An entry with its place in its own stream."""

    stream: Stream
    entry: Entry
    places: dict[str, float]  #: By role: its step, epoch, time and the like.
    step: int
    begins_row: bool
    begins_epoch: bool = False
    renumbers: bool = False  #: The steps before were only a count of rows.
    length: StepsPlanned | None = None  #: What the entry tells of the length of the run.
    is_last: bool = False  #: No further step is planned.
