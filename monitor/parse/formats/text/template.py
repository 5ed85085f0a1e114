"""Works out once what to do with all the lines of one shape."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from monitor.parse import limits
from monitor.parse.formats.text import fields, prefixes
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.headings import Heading, find_heading
from monitor.parse.formats.text.table import Header, find_header
from monitor.parse.keys.roles import words
from monitor.parse.keys.schema import EntryKind, EntrySchema, Style
from monitor.parse.trainers.base import EventPattern, Trainer
from monitor.parse.trainers.common import QUOTED_CODE

if TYPE_CHECKING:
    from monitor.parse.config import ParserConfig

_BAR = re.compile(
    r"(?:#%\|[^|]{0,400}\| *+(?P<n>#)[kM]?/(?P<total>#)[kM]?|(?<![\w#/])(?P<count>#)[a-z]{2,8})"
    r" \[(?P<passed>[#:]{3,5})(?:<[#:?]{1,5})?, *+"
    r"(?:(?P<rate>#)|\?)(?P<unit> ?[A-Za-z]{1,12}/[A-Za-z ]{1,12})"
    r"(?P<postfix>,(?:[^\[\]]|\[[^\[\]]{0,80}\]){0,2000}+)?\]"
)
_STEP_UNITS = frozenset({"it", "batch", "batches", "step", "steps", "iter", "epoch", "update"})
_TRAINING_BAR = frozenset({"train", "training", "epoch", "step", "steps", "iter", "iteration"})
_CHORES = re.compile(r"load|sav|process|generat|sampl|token|map|filter|extract|writ|captur|rollout")
_ROW = re.compile(r" *+[|│┃] ?(?P<key> *+[^|│┃]{1,200})[|│┃](?P<value>[^|│┃]{0,200})[|│┃]$")
_BORDER = re.compile(r" *+[-=+|_~\u2500-\u257f]{5,}+$")
_CONTINUES_DICT = re.compile(r"""[ ]*+(?:$|['"#\[\]()}]|\{$|\w{1,20}=)""")
_BRACE = re.compile(r"""(?:['"](?P<key>[^'"]{1,80})['"]: *+)?\{|\}""")
_JSON = re.compile(rb'\s*+\{\s*+"')
_PROSE_WORDS = 10  # A line of values has no more words than this, and two more for each value.


class ValuesPart(NamedTuple):
    """Values to read from the line. Numbers are given by twice their index in it."""

    layout: EntrySchema
    plain: tuple[tuple[str, int, float], ...]  #: Role, number and factor.
    other: tuple[tuple[str, Field, float], ...]  #: Those that are not simply one number.
    clock: int | None


class BarPart(NamedTuple):
    values: ValuesPart


class EventMatch(NamedTuple):
    message: EventPattern
    trainer: Trainer | None
    numbers: dict[str, int]
    name: tuple[str, int] | None  #: The shape of a checkpoint's name, and its first number.


class KeyValueRow(NamedTuple):
    """A row of a table of keys and values, or with no field the heading of a group of rows."""

    key: str
    indented: bool
    field: Field | None


class JsonLine(NamedTuple):
    pass


class TooManyKeys(NamedTuple):
    """The line has more keys than we read."""


Part = ValuesPart | BarPart | EventMatch | KeyValueRow | Header | Heading | JsonLine | TooManyKeys


@dataclass(slots=True, eq=False)
class LineTemplate:
    width: int  #: Twice the count of its numbers.
    newline: int  #: 0 if it ends at a carriage return.
    parts: tuple[Part, ...] = ()
    active: bool = False  #: It has parts, or opens a dict.
    border: bool = False
    indent: int = 0  #: With any prefix.
    #: For a dict over several lines: its fields here, and the braces it leaves open or closes.
    fields: tuple[Field, ...] = ()
    opens: tuple[str, ...] = ()
    closes: int = 0
    continues: bool = False
    foreign: bool = False
    #: Numbers that are part of a key, like the 2 of `l2_loss`, and the plan for each spelling.
    spelled: tuple[int, ...] = ()
    spellings: dict[bytes, LineTemplate] = field(default_factory=dict)


def make_template(
    vocabulary: ParserConfig, shape: bytes, spelling: dict[int, str] | None = None
) -> LineTemplate:
    plan = LineTemplate(2 * shape.count(b"#"), int(not shape.endswith(b"\r")))
    if _JSON.match(shape) and shape.rstrip(b" \t\r,").endswith(b"}"):
        plan.parts = (JsonLine(),)
    else:
        _TemplateBuilder(vocabulary, shape.decode(errors="replace"), plan, spelling).run()
    plan.active = bool(plan.parts or plan.opens)
    return plan


class _TemplateBuilder:
    def __init__(
        self,
        vocabulary: ParserConfig,
        shape: str,
        plan: LineTemplate,
        spelling: dict[int, str] | None,
    ) -> None:
        self.vocabulary, self.shape, self.plan, self.spelling = vocabulary, shape, plan, spelling
        self.places = [match.start() for match in re.finditer("#", shape)]
        self.cleaned = prefixes.clean(shape)

    def run(self) -> None:
        plan, text = self.plan, self.cleaned.text
        plan.indent = len(text) - len(text.lstrip())
        if _BORDER.match(text):
            plan.border = True
        elif header := find_header(self.shape.rstrip("\r"), self.vocabulary):
            plan.parts = () if self._said(0, len(text)) else (header,)
        elif row := _ROW.match(text):
            plan.parts = self._row(row)
        if plan.border or plan.parts:
            return
        heading = find_heading(text, self.vocabulary.glossary)
        if QUOTED_CODE.match(text):
            plan.parts = (heading,) if heading else ()
            return
        parts: list[Part] = []
        start = 0
        for bar in _BAR.finditer(text) if " [#:#" in text else ():
            # What stands before a bar is its title, unless it is a whole dict.
            title = max(start, text.rfind("}", start, bar.start()) + 1)
            parts += self._piece(start, title) + self._bar(bar, title)
            start = bar.end()
            if len(parts) > 8:
                break
        plan.parts = (*parts, *self._piece(start, len(text)))
        if heading and not plan.parts:
            plan.parts = (heading,)
        self._braces()

    def _number(self, place: int) -> int:
        return 2 * bisect_left(self.places, place)

    def _role(self, key: str) -> str | None:
        meaning = self.vocabulary.read_key(key)[1]
        return meaning and meaning.role

    def _spell(self, key: str, start: int) -> str:
        """Put back the digits of a key that begins at `start`, or note that this is needed."""
        first = self._number(start)
        numbers = range(first, first + 2 * key.count("#"), 2)
        if self.spelling is None:
            self.plan.spelled += tuple(numbers)
            return key.replace("#", "2")  # Until then, a guess that finds `E2E`.
        for number in numbers:
            key = key.replace("#", self.spelling.get(number, ""), 1)
        return key

    def _scan(self, start: int, end: int) -> fields.Scan:
        text = self.cleaned.text[start:end]
        found = fields.scan(text, self.vocabulary.glossary, self._role)
        for at, item in enumerate(found.fields):
            key = self._spell(item.key, start + item.span[0]) if "#" in item.key else item.key
            terms = tuple((self._number(start + place), scale) for place, scale in item.terms)
            found.fields[at] = item._replace(key=key, terms=terms)
        return found

    def _values(self, found: list[Field], style: Style) -> ValuesPart:
        layout = self.vocabulary.layout(tuple(item.key for item in found), style)
        plain, other = [], []
        for role, position, scale in layout.slots:
            item = found[position]
            if len(item.terms) == 1:
                plain.append((role, item.terms[0][0], item.terms[0][1] * scale))
            else:
                other.append((role, item, scale))
        rank, clock = self.cleaned.rank, self.cleaned.clock
        if rank is not None:
            plain.append(("rank", self._number(rank), 1.0))
        hour = None if clock is None else self._number(clock)
        return ValuesPart(layout, tuple(plain), tuple(other), hour)

    def _said(self, start: int, end: int) -> tuple[EventMatch, int] | None:
        text = self.cleaned.text[start:end][: 1 << 12]
        if start:  # A message glued to a bar brings its own prefix.
            text = prefixes.clean(text).text
        for message, trainer in self.vocabulary.messages_in(text):
            if match := message.regex.search(text):
                groups = {name: start + match.start(name) for name in match.groupdict()}
                numbers = {n: self._number(at) for n, at in groups.items() if match[n]}
                name = (match["name"], numbers.pop("name")) if "name" in numbers else None
                return EventMatch(message, trainer, numbers, name), start + match.start()
        return None

    def _piece(self, start: int, end: int) -> list[Part]:
        """The parts of a stretch of the line that holds no progress bar."""
        if start >= end:
            return []
        parts: list[Part] = []
        if said := self._said(start, end):
            if said[0].message.event is None:
                return [said[0]]
            parts, end = [said[0]], said[1]
        found = self._scan(start, end)
        if len(found.fields) > limits.KEYS:
            return [TooManyKeys()]
        self.plan.fields, self.plan.foreign = tuple(found.fields), found.foreign
        if not found.fields or found.foreign or "[{" in self.cleaned.text[start:end]:
            return parts
        grouped = self.cleaned.is_dict and len(found.fields) > 1
        values = self._values(found.fields, "group" if grouped else "line")
        if self._is_believable(values.layout, found, bool(parts)):
            parts.insert(0, values)
        return parts

    def _is_believable(self, layout: EntrySchema, found: fields.Scan, in_message: bool) -> bool:
        """Whether these are logged values, and not numbers in a sentence."""
        if in_message:
            return layout.weight is EntryKind.STEPPED
        if any(self.vocabulary.is_wanted(key) for key in layout.keys) or layout.closing:
            return True
        spoken = found.chatter + sum(max(item.key.count(" ") - 3, 0) for item in found.fields)
        if layout.weight is EntryKind.COUNTER:
            return spoken <= 2 + len(found.fields)
        if layout.weight is EntryKind.NONE:
            return bool(layout.slots or layout.trainer) or sum(f.joined for f in found.fields) > 1
        if layout.counter is None and not any(item.joined for item in found.fields):
            return spoken <= len(found.fields)
        return spoken <= _PROSE_WORDS + 2 * len(found.fields)

    def _bar(self, bar: re.Match[str], start: int) -> list[Part]:
        text = self.cleaned.text
        if (said := self._said(start, bar.end())) and said[0].message.event is None:
            return []
        title = set(words(text[start : bar.start()]))
        unit, _, per = bar["unit"].strip().lower().partition("/")
        if not title.isdisjoint(self.vocabulary.glossary.evaluation):
            return []
        found = self._scan(start, bar.start()).fields
        if bar["postfix"]:
            found += self._scan(*bar.span("postfix")).fields
        found = [item for item in found if self._role(item.key) not in ("step", "total", "time")]
        count = self._number(bar.start("n" if bar["n"] else "count"))
        found.append(Field("progress", ((count, 1.0),)))
        if bar["total"]:
            found.append(Field("step total", ((self._number(bar.start("total")), 1.0),)))
        values = self._values(found, "bar")
        if values.layout.weight is not EntryKind.BAR:
            chore = _CHORES.search(" ".join(title)) or (title and title.isdisjoint(_TRAINING_BAR))
            if chore or _STEP_UNITS.isdisjoint((unit, per)):
                return []
        if values.layout.trainer and values.layout.trainer.bar_shows_mean:
            places = range(bar.start("passed"), bar.end("passed"), 2)
            terms = tuple((self._number(at), 60.0 ** ((places[-1] - at) // 2)) for at in places)
            values = values._replace(other=(*values.other, ("stamp", Field("", terms), 1.0)))
        elif bar["rate"]:
            rate = ("pace" if unit == "s" else "rate", self._number(bar.start("rate")), 1.0)
            values = values._replace(plain=(*values.plain, rate))
        return [BarPart(values)]

    def _row(self, row: re.Match[str]) -> tuple[Part, ...]:
        key, value = row["key"].strip(), row["value"].strip().lower()
        indented = row["key"].startswith(" ")
        if not value and key.endswith("/"):
            return (KeyValueRow(self._spell(key, row.start("key")), False, None),)
        if value == "#":
            item = Field("", ((self._number(row.start("value")), 1.0),))
        elif value in ("nan", "inf", "-inf"):
            item = Field("", (), float(value))
        else:
            return ()
        return (KeyValueRow(self._spell(key, row.start("key")), indented, item),)

    def _braces(self) -> None:
        plan, text = self.plan, self.cleaned.text
        opens: list[str] = []
        for brace in _BRACE.finditer(text) if "{" in text or "}" in text else ():
            if brace[0] != "}":
                opens.append(brace["key"] or "")
            elif opens:
                opens.pop()
            else:
                plan.closes += 1
        if self.cleaned.is_dict or text.endswith("{"):
            plan.opens = tuple(opens[: limits.NESTING])
        plan.continues = _CONTINUES_DICT.match(text) is not None
        plan.foreign |= "[{" in text
        lone = plan.indent and len(plan.fields) == 1  # It may stand under a heading.
        if not (plan.parts or plan.opens or plan.continues or lone):
            plan.fields, plan.spelled = (), ()
