"""The parts of a template: what a line holds. Numbers are given by their index in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from monitor.core.events import Event
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.headings import Heading
from monitor.parse.formats.text.table import Header
from monitor.parse.keys.schema import EntrySchema
from monitor.parse.keys.trainers import Message, Trainer


@dataclass(frozen=True, slots=True)
class ValuesPart:
    """Values to read from the line."""

    schema: EntrySchema
    places: tuple[int, ...]  #: Of the numbers that are a key's value as they stand.
    computed: tuple[tuple[int, Field], ...]  #: The other values, by their position among the keys.
    context: tuple[tuple[str, Field], ...]  #: By role.
    clock: int | None
    fractions: frozenset[int]  #: Those of `places` in which a comma is a decimal one.
    tag: str = ""


class LabelledValues(NamedTuple):
    """Values with no step, after a number that may be their step or their rank."""

    label: int
    unknown: ValuesPart
    as_step: ValuesPart
    as_rank: ValuesPart | None  #: None if ranks are not written like this.


class Estimates(NamedTuple):
    """A step, a training loss and a validation loss, which may be all that the job prints."""

    step: int
    whole: ValuesPart
    evaluation: ValuesPart


class EvaluationBar(NamedTuple):
    """Its values are a mean so far, so they count when it is full."""

    counted: int  #: The total is the next number.
    values: ValuesPart


class EpochLine(NamedTuple):
    """An epoch and nothing else, which the bars below it belong to."""

    values: ValuesPart


class ListedValue(NamedTuple):
    """A key that is known only in part, alone on its line. It counts below a step's line."""

    values: ValuesPart


class UntitledBar(NamedTuple):
    """Keras's bar, which looks the same in training and in evaluation."""

    counted: int
    total: int | None
    values: ValuesPart
    plain: ValuesPart  #: Without its count.
    evaluation: ValuesPart


class MessageMatch(NamedTuple):
    """A line that `rules/` knows: of an event, or of a trial."""

    message: Message
    trainer: Trainer | None
    groups: dict[str, tuple[str, int]]  #: The masked text of each, and its first number.


class TimeLeft(NamedTuple):
    places: range  #: Of an ETA's numbers.


class StatedLength(NamedTuple):
    place: int
    in_epochs: bool


Remark = Event | TimeLeft | StatedLength


class KeyValueRow(NamedTuple):
    """A row of a table of keys and values, or with no field the heading of a group of rows."""

    key: str
    indented: bool
    field: Field | None


class JsonLine(NamedTuple):
    """The line is one JSON object."""


class SourceCode(NamedTuple):
    """A statement that only a program has."""


class TooManyKeys(NamedTuple):
    """The line has more keys than we read."""


#: Values whose meaning depends on the lines before them.
Ambiguous = LabelledValues | Estimates | EvaluationBar | EpochLine | ListedValue | UntitledBar
LinePart = (
    ValuesPart
    | Ambiguous
    | MessageMatch
    | KeyValueRow
    | Header
    | Heading
    | JsonLine
    | SourceCode
    | TooManyKeys
)


@dataclass(slots=True, eq=False)
class LineTemplate:
    width: int  #: The count of its numbers.
    newline: int  #: 0 if it ends at a carriage return.
    parts: Sequence[LinePart] = ()
    remarks: Sequence[Remark] = ()  #: What it says beside its parts.
    refusal: str = ""  #: Why its numbers are not read, in words for the user.
    border: bool = False
    like_code: bool = False  #: It would be at home in source code, as `step = 1` would.
    indent: int = 0  #: With any prefix.
    #: For a dict over several lines: its fields here, and the braces it leaves open or closes.
    fields: Sequence[Field] = ()
    opens: Sequence[str] = ()
    closes: int = 0
    continues: bool = False
    not_metrics: bool = False
    #: Numbers that are part of a key, like the 2 of `l2_loss`.
    key_digit_places: tuple[int, ...] = ()
