"""Works out once what to do with all the lines with one masked form."""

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
_OTHER_TASKS = re.compile(
    r"load|sav|process|generat|sampl|token|map|filter|extract|writ|captur|rollout"
)
_ROW = re.compile(r" *+[|│┃] ?(?P<key> *+[^|│┃]{1,200})[|│┃](?P<value>[^|│┃]{0,200})[|│┃]$")
_BORDER = re.compile(r" *+[-=+|_~\u2500-\u257f]{5,}+$")
_CONTINUES_DICT = re.compile(r"""[ ]*+(?:$|['"#\[\]()}]|\{$|\w{1,20}=)""")
_BRACE = re.compile(r"""(?:['"](?P<key>[^'"]{1,80})['"]: *+)?\{|\}""")
_JSON = re.compile(rb'\s*+\{\s*+"')
_RANK_KEY = re.compile(r"(?:(?:global|local|world)[ _]?)?rank(?:[ _]?id)?", re.IGNORECASE)
_PROSE_WORDS = 10  # A line of values has no more words than this, and two more for each value.


class ValuesPart(NamedTuple):
    """Values to read from the line. Numbers are given by twice their index in it."""

    schema: EntrySchema
    #: For each key, its number and a factor; or a field, if it is not simply one number.
    numbers: tuple[tuple[int, float] | Field, ...]
    context: tuple[tuple[str, Field], ...]  #: By role.
    clock: int | None
    tag: str = ""


class LabelledValues(NamedTuple):
    """Values with no step, after a number that is their rank or their step."""

    label: int
    by_role: dict[str | None, ValuesPart]


class EventMatch(NamedTuple):
    pattern: EventPattern
    trainer: Trainer | None
    numbers: dict[str, int]
    name: tuple[str, int] | None  #: A checkpoint's masked name, and its first number.


class KeyValueRow(NamedTuple):
    """A row of a table of keys and values, or with no field the heading of a group of rows."""

    key: str
    indented: bool
    field: Field | None


class JsonLine(NamedTuple):
    pass


class TooManyKeys(NamedTuple):
    """The line has more keys than we read."""


Part = (
    ValuesPart
    | LabelledValues
    | EventMatch
    | KeyValueRow
    | Header
    | Heading
    | JsonLine
    | TooManyKeys
)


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
    not_metrics: bool = False
    #: Numbers that are part of a key, like the 2 of `l2_loss`, and the template for each choice.
    key_digit_places: tuple[int, ...] = ()
    by_key_digits: dict[bytes, LineTemplate] = field(default_factory=dict)


def template_of(config: ParserConfig, masked_line: bytes) -> LineTemplate:
    template: LineTemplate | None = config.templates.get(masked_line)
    if template is None:
        template = make_template(config, masked_line)
        size = len(masked_line) + 40 * template.width * bool(template.parts)
        config.templates.keep(masked_line, template, size)
    return template


def make_template(
    config: ParserConfig, masked_line: bytes, key_digits: dict[int, str] | None = None
) -> LineTemplate:
    template = LineTemplate(2 * masked_line.count(b"#"), int(not masked_line.endswith(b"\r")))
    if _JSON.match(masked_line) and masked_line.rstrip(b" \t\r,").endswith(b"}"):
        template.parts = (JsonLine(),)
    else:
        _TemplateBuilder(config, masked_line.decode(errors="replace"), template, key_digits).run()
    template.active = bool(template.parts or template.opens)
    return template


class _TemplateBuilder:
    def __init__(
        self,
        config: ParserConfig,
        masked_line: str,
        template: LineTemplate,
        key_digits: dict[int, str] | None,
    ) -> None:
        self.config, self.masked_line, self.template, self.key_digits = (
            config,
            masked_line,
            template,
            key_digits,
        )
        self.places = [match.start() for match in re.finditer("#", masked_line)]
        self.cleaned = prefixes.clean(masked_line)

    def run(self) -> None:
        template, text = self.template, self.cleaned.text
        template.indent = len(text) - len(text.lstrip())
        if _BORDER.match(text):
            template.border = True
        elif header := find_header(self.masked_line.rstrip("\r"), self.config):
            template.parts = () if self._event_match(0, len(text)) else (header,)
        elif row := _ROW.match(text):
            template.parts = self._row(row)
        if template.border or template.parts:
            return
        heading = find_heading(text, self.config.key_rules)
        if QUOTED_CODE.match(text):
            template.parts = (heading,) if heading else ()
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
        template.parts = (*parts, *self._piece(start, len(text)))
        if heading and not template.parts:
            template.parts = (heading,)
        self._braces()

    def _number(self, place: int) -> int:
        return 2 * bisect_left(self.places, place)

    def _role(self, key: str) -> str | None:
        key_role = self.config.read_key(key)[1]
        return key_role and key_role.role

    def _unmask_key(self, key: str, start: int) -> str:
        """Put back the digits of a key that begins at `start`, or note that this is needed."""
        first = self._number(start)
        numbers = range(first, first + 2 * key.count("#"), 2)
        if self.key_digits is None:
            self.template.key_digit_places += tuple(numbers)
            return key.replace("#", "2")  # Until then, a guess that finds `E2E`.
        for number in numbers:
            key = key.replace("#", self.key_digits.get(number, ""), 1)
        return key

    def _scan(self, start: int, end: int) -> fields.Scan:
        text = self.cleaned.text[start:end]
        found = fields.scan(text, self.config.key_rules, self._role)
        for at, item in enumerate(found.fields):
            key = self._unmask_key(item.key, start + item.span[0]) if "#" in item.key else item.key
            terms = tuple((self._number(start + place), scale) for place, scale in item.terms)
            found.fields[at] = item._replace(key=key, terms=terms)
        return found

    def _values(self, found: list[Field], style: Style) -> ValuesPart:
        ranks = [item for item in found if _RANK_KEY.fullmatch(item.key)]
        found = [item for item in found if item not in ranks] if ranks else found
        schema = self.config.schema(tuple(item.key for item in found), style)
        numbers = tuple(item.terms[0] if len(item.terms) == 1 else item for item in found)
        rank, clock = self.cleaned.rank, self.cleaned.clock
        if rank is not None:
            ranks = [self._field("", rank)]
        elif not ranks and self.cleaned.label is not None:
            ranks = [self._field("", self.cleaned.label)]
        context = tuple(("rank", item) for item in ranks[:1])
        return ValuesPart(schema, numbers, context, None if clock is None else self._number(clock))

    def _field(self, key: str, place: int) -> Field:
        return Field(key, ((self._number(place), 1.0),))

    def _labelled(self, values: ValuesPart, found: list[Field]) -> ValuesPart | LabelledValues:
        label = self.cleaned.label
        if (
            label is None
            or values.schema.kind is not EntryKind.LOOSE
            or self.template.indent > label + 6
        ):
            return values
        step = self._field("progress", label)
        if values.context != (("rank", step._replace(key="")),):
            return values
        total = [self._field("step total", label + 2)] if self.masked_line[label + 1] == "/" else []
        stepped = self._values([step, *total, *found], "line")._replace(context=(), tag=values.tag)
        by_role = {None: values._replace(context=()), "rank": values, "step": stepped}
        return LabelledValues(self._number(label), by_role)

    def _event_match(self, start: int, end: int) -> tuple[EventMatch, int] | None:
        text = self.cleaned.text[start:end][: 1 << 12]
        if start:  # A message glued to a bar brings its own prefix.
            text = prefixes.clean(text).text
        for pattern, trainer in self.config.patterns_in(text):
            if match := pattern.regex.search(text):
                groups = {name: start + match.start(name) for name in match.groupdict()}
                numbers = {n: self._number(at) for n, at in groups.items() if match[n]}
                name = (match["name"], numbers.pop("name")) if "name" in numbers else None
                return EventMatch(pattern, trainer, numbers, name), start + match.start()
        return None

    def _piece(self, start: int, end: int) -> list[Part]:
        """The parts of a stretch of the line that holds no progress bar."""
        if start >= end:
            return []
        parts: list[Part] = []
        if event_match := self._event_match(start, end):
            if event_match[0].pattern.event is None:
                return [event_match[0]]
            parts, end = [event_match[0]], event_match[1]
        found = self._scan(start, end)
        if len(found.fields) > limits.KEYS:
            return [TooManyKeys()]
        self.template.fields, self.template.not_metrics = tuple(found.fields), found.not_metrics
        if not found.fields or found.not_metrics or "[{" in self.cleaned.text[start:end]:
            return parts
        grouped = self.cleaned.is_dict and len(found.fields) > 1
        values = self._values(found.fields, "group" if grouped else "line")
        if self._are_logged_values(values.schema, found, bool(parts)):
            opening = "" if start else self.cleaned.text[: found.fields[0].span[0]]
            values = values._replace(tag=prefixes.tag(opening))
            parts.insert(0, self._labelled(values, found.fields))
        return parts

    def _are_logged_values(self, schema: EntrySchema, found: fields.Scan, in_message: bool) -> bool:
        """Whether these are logged values, and not numbers in a sentence."""
        if in_message:
            return schema.kind is EntryKind.STEPPED
        if any(self.config.is_wanted(key) for key in schema.keys) or schema.closing:
            return True
        spoken = found.other_words + sum(max(item.key.count(" ") - 3, 0) for item in found.fields)
        if schema.kind is EntryKind.COUNTER:
            return spoken <= 2 + len(found.fields)
        if schema.kind is EntryKind.NONE:
            return bool(schema.slots or schema.trainer) or sum(f.joined for f in found.fields) > 1
        if schema.counter is None and not any(item.joined for item in found.fields):
            return spoken <= len(found.fields)
        return spoken <= _PROSE_WORDS + 2 * len(found.fields)

    def _bar(self, bar: re.Match[str], start: int) -> list[Part]:
        text = self.cleaned.text
        if (event_match := self._event_match(start, bar.end())) and event_match[
            0
        ].pattern.event is None:
            return []
        title = set(words(text[start : bar.start()]))
        unit, _, per = bar["unit"].strip().lower().partition("/")
        if not title.isdisjoint(self.config.key_rules.evaluation):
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
        if values.schema.kind is not EntryKind.BAR:
            other_task = _OTHER_TASKS.search(" ".join(title)) or (
                title and title.isdisjoint(_TRAINING_BAR)
            )
            if other_task or _STEP_UNITS.isdisjoint((unit, per)):
                return []
        if values.schema.trainer and values.schema.trainer.bar_shows_mean:
            places = range(bar.start("passed"), bar.end("passed"), 2)
            terms = tuple((self._number(at), 60.0 ** ((places[-1] - at) // 2)) for at in places)
            values = values._replace(context=(*values.context, ("stamp", Field("", terms))))
        elif bar["rate"]:
            rate = Field("", ((self._number(bar.start("rate")), 1.0),))
            role = "pace" if unit == "s" else "rate"
            values = values._replace(context=(*values.context, (role, rate)))
        return [values._replace(clock=None)]

    def _row(self, row: re.Match[str]) -> tuple[Part, ...]:
        key, value = row["key"].strip(), row["value"].strip().lower()
        indented = row["key"].startswith(" ")
        if not value and key.endswith("/"):
            return (KeyValueRow(self._unmask_key(key, row.start("key")), False, None),)
        if value == "#":
            item = Field("", ((self._number(row.start("value")), 1.0),))
        elif value in ("nan", "inf", "-inf"):
            item = Field("", (), float(value))
        else:
            return ()
        return (KeyValueRow(self._unmask_key(key, row.start("key")), indented, item),)

    def _braces(self) -> None:
        template, text = self.template, self.cleaned.text
        opens: list[str] = []
        for brace in _BRACE.finditer(text) if "{" in text or "}" in text else ():
            if brace[0] != "}":
                opens.append(brace["key"] or "")
            elif opens:
                opens.pop()
            else:
                template.closes += 1
        if self.cleaned.is_dict or text.endswith("{"):
            template.opens = tuple(opens[: limits.NESTING])
        template.continues = _CONTINUES_DICT.match(text) is not None
        template.not_metrics |= "[{" in text
        lone = template.indent and len(template.fields) == 1  # It may stand under a heading.
        if not (template.parts or template.opens or template.continues or lone):
            template.fields, template.key_digit_places = (), ()
