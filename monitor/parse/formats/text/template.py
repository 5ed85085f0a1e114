"""Works out once what to do with all the lines with one masked form."""

from __future__ import annotations

import re
from bisect import bisect_left
from dataclasses import replace
from typing import TYPE_CHECKING

from monitor.parse import limits
from monitor.parse.formats.text import bars, fields, prefixes, prose, remarks
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.headings import find_heading
from monitor.parse.formats.text.parts import (
    BatchValues,
    EpochLine,
    Estimates,
    EvaluationBar,
    EventMatch,
    JsonLine,
    KeyValueRow,
    LabelledValues,
    LineTemplate,
    ListedValue,
    Part,
    SourceCode,
    TooManyKeys,
    UntitledBar,
    ValuesPart,
)
from monitor.parse.formats.text.table import Header, find_header
from monitor.parse.keys.roles import words
from monitor.parse.keys.schema import (
    BAR,
    COUNTER,
    GROUP,
    LOOSE,
    NONE,
    STEPPED,
    EntrySchema,
    Style,
)
from monitor.parse.trainers.common import QUOTED_CODE
from monitor.signals import SIGNALS

if TYPE_CHECKING:
    from monitor.parse.config import ParserConfig

_MARK, _LETTER = re.compile("#"), re.compile(r"[^\W_]")
_ROW = re.compile(r" *+[|│┃] ?(?P<key> *+[^|│┃]{1,200})[|│┃](?P<value>[^|│┃]{0,200})[|│┃]$")
_BORDER = re.compile(r" *+[-=+|_~\u2500-\u257f]{5,}+$")
_CONTINUES_DICT = re.compile(r"""[ ]*+(?:$|['"#\[\]()}]|\{$|\w{1,20}=)""")
_BRACE = re.compile(r"""(?:['"](?P<key>[^'"]{1,80})['"]: *+)?\{|\}""")
_JSON = re.compile(rb'\s*+\{\s*+"')
_RANK_KEY = re.compile(r"(?:(?:global|local|world)[ _]?)?rank(?:[ _]?id)?", re.IGNORECASE)
_STATEMENT = re.compile(
    r" *+(?:(?P<sure>import [\w.#]++(?:$|,| as )|from [\w.#]++ import "
    r"|def [\w#]++\(|class [\w#]++[(:])"
    r"|(?:if|elif|while|with|for) .*:(?: ++~.*)?$|self\.|assert "
    r"|[\w.#]++ ?: ?(?:int|float) = |[\w.#]++ [-+*/]= )"
)
_LIKE_CODE = re.compile(
    r" {4,}+[^#]| *+(?:~|[\w.#, ]{1,80} ?= ?[^=]*$|[\w.#]++(?:\(| = [\w.#]++\())"
)
#: `100 loss: 2.5`, `i=100 loss=2.5`, `after 100 steps, loss 2.5`
_BARE_COUNT = re.compile(
    r" *+(?:~|[a-z] ?[:=] *+|after )?(?P<n>#)[ \t,|]++[A-Za-z\[{]", re.IGNORECASE
)
#: nanoGPT's line. Both losses are estimates, made during evaluation.
_ESTIMATES = ("step", "train loss", "val loss")
_PROSE_WORDS = 10  # A line of values has no more words than this, and two more for each value.


def template_of(config: ParserConfig, masked_line: bytes) -> LineTemplate:
    template: LineTemplate | None = config.templates.get(masked_line)
    if template is None:
        template = make_template(config, masked_line)
        config.templates.keep(masked_line, template, _size(masked_line, template))
    return template


def with_key_digits(
    config: ParserConfig, general: LineTemplate, masked_line: bytes, digits: list[bytes]
) -> LineTemplate:
    """The template of the lines that have these numbers in their keys."""
    template: LineTemplate | None = config.templates.get(key := (masked_line, *digits))
    if template is None:
        by_place = dict(zip(general.key_digit_places, map(bytes.decode, digits), strict=True))
        template = make_template(config, masked_line, by_place)
        config.templates.keep(key, template, _size(masked_line, template))
    return template


def _size(masked_line: bytes, template: LineTemplate) -> int:
    return len(masked_line) + 80 * template.width * bool(template.parts)


def make_template(
    config: ParserConfig, masked_line: bytes, key_digits: dict[int, str] | None = None
) -> LineTemplate:
    template = LineTemplate(masked_line.count(b"#"), int(not masked_line.endswith(b"\r")))
    if _JSON.match(masked_line) and masked_line.rstrip(b" \t\r,").endswith(b"}"):
        template.parts, template.active = (JsonLine(),), True
        return template
    line = masked_line.decode("utf-8", "replace")
    cleaned = prefixes.clean(line)
    text = cleaned.text
    template.indent = len(text) - len(text.lstrip())
    if prose.is_prose(text, config):
        template.continues = _CONTINUES_DICT.match(text) is not None
        template.refusal = (
            "no known key, or a sentence" if "#" in text and _LETTER.search(text) else ""
        )
        return template
    _TemplateBuilder(config, line, cleaned, template, key_digits).run()
    template.remarks = remarks.find(line, text, template)
    template.active = bool(template.parts or template.opens)
    return template


def _as_free_text(schema: EntrySchema) -> EntrySchema:
    """The same keys, weighed like those on the lines around them."""
    return replace(
        schema,
        style="line",
        kind=LOOSE if schema.kind is GROUP else schema.kind,
        matches=tuple(match._replace(loose=True) for match in schema.matches),
        candidates=tuple(
            it._replace(match=it.match._replace(loose=True)) for it in schema.candidates
        ),
    )


class _TemplateBuilder:
    def __init__(
        self,
        config: ParserConfig,
        masked_line: str,
        cleaned: prefixes.Cleaned,
        template: LineTemplate,
        key_digits: dict[int, str] | None,
    ) -> None:
        self.config, self.masked_line, self.cleaned = config, masked_line, cleaned
        self.template, self.key_digits = template, key_digits
        self.places = [match.start() for match in _MARK.finditer(masked_line)]

    def run(self) -> None:
        template, text = self.template, self.cleaned.text
        if _BORDER.match(text):
            template.border = True
        elif header := self._header():
            template.parts = () if self._event_match(0, len(text)) else (header,)
        elif row := _ROW.match(text):
            template.parts = self._row(row)
        if template.border or template.parts:
            return
        heading = find_heading(text, self.config.key_rules)
        if QUOTED_CODE.match(text):
            template.parts, template.refusal = (heading,) if heading else (), "source code"
        elif code := _STATEMENT.match(text):
            template.parts, template.refusal = (
                (SourceCode(),) if code["sure"] else (),
                "source code",
            )
        elif untitled := bars.UNTITLED.match(text):
            template.parts = tuple(self._untitled_bar(untitled))
        elif "% [" in text and bars.KEYLESS.search(text):
            template.refusal = "a progress bar with no keys"
        else:
            template.parts = tuple(self._pieces()) or ((heading,) if heading else ())
            template.like_code = bool(template.parts and _LIKE_CODE.match(self.masked_line))
            self._braces()

    def _header(self) -> Header | None:
        if header := find_header(self.masked_line.rstrip("\r"), self.config):
            return header
        indent = self.template.indent
        prefixed = self.masked_line[:indent].strip()
        header = find_header(self.cleaned.text[indent:], self.config) if prefixed else None
        return header and header._replace(names=(self.cleaned.text[indent:], self._number(indent)))

    def _pieces(self) -> list[Part]:
        text = self.cleaned.text
        parts: list[Part] = []
        start = 0
        for bar in bars.find_bars(text) if self.template.width else ():
            # What stands before a bar is its title, unless it is a whole dict.
            title = max(start, text.rfind("}", start, bar.start()) + 1)
            parts += self._piece(start, title) + self._bar(bar, title)
            start = bar.end()
            if len(parts) > 8:
                break
        return parts + self._piece(start, len(text))

    def _number(self, place: int) -> int:
        return bisect_left(self.places, place)

    def _unmask_key(self, key: str, start: int) -> str:
        """Put back the digits of a key that begins at `start`, or note that this is needed."""
        first = self._number(start)
        numbers = range(first, first + key.count("#"))
        if self.key_digits is None:
            self.template.key_digit_places += tuple(numbers)
            return key.replace("#", "2")  # Until then, a guess that finds `E2E`.
        for number in numbers:
            key = key.replace("#", self.key_digits.get(number, ""), 1)
        return key

    def _scan(self, start: int, end: int) -> fields.Scan:
        text = self.cleaned.text[start:end]
        found = fields.scan(text, self.config)
        places = self.places
        for at, (key, terms, constant, span, joined) in enumerate(found.fields):
            key = self._unmask_key(key, start + span[0]) if "#" in key else key
            terms = tuple([(bisect_left(places, start + place), scale) for place, scale in terms])
            found.fields[at] = Field(key, terms, constant, span, joined)
        return found

    def _values(self, found: list[Field], style: Style) -> ValuesPart:
        ranks = [item for item in found if _RANK_KEY.fullmatch(item.key)]
        found = [item for item in found if item not in ranks] if ranks else found
        schema = self.config.schema(tuple(item.key for item in found), style)
        places, computed = [], []
        for position, item in enumerate(found):
            if len(item.terms) == 1 and item.terms[0][1] == 1:
                places.append(item.terms[0][0])
            else:
                computed.append((position, item))
        rank, clock = self.cleaned.rank, self.cleaned.clock
        if rank is not None:
            ranks = [self._field("", rank)]
        elif not ranks and self.cleaned.label is not None:
            ranks = [self._field("", self.cleaned.label)]
        context = tuple(("rank", item) for item in ranks[:1])
        hour = None if clock is None else self._number(clock)
        return ValuesPart(schema, tuple(places), tuple(computed), context, hour)

    def _field(self, key: str, place: int) -> Field:
        return Field(key, ((self._number(place), 1.0),))

    def _labelled(self, values: ValuesPart, found: list[Field]) -> ValuesPart | LabelledValues:
        """Values with no key for their step may still have a number for it."""
        if values.schema.kind not in (LOOSE, GROUP):
            return values
        text, label = self.cleaned.text, self.cleaned.label
        bare = _BARE_COUNT.match(text)
        signals = [item.terms for item in found if self.config.role_of(item.key) in SIGNALS]
        if bare and self._field("", bare.start("n")).terms in signals:
            bare = None  # It is a value with its name after it: `2.5 avg loss`.
        if bare and "epoch" not in values.schema.names:
            label, unknown, ranked = bare.start("n"), values, None
        elif (
            label is not None
            and values.schema.kind is LOOSE
            and values.context == (("rank", self._field("", label)),)
            and not self.masked_line[label : self.template.indent].endswith("   ")
        ):
            unknown, ranked = replace(values, context=()), values
        else:
            return values
        count = [self._field("progress", label)]
        if self.masked_line.startswith("#/#", label):
            count.append(self._field("step total", label + 2))
        others = [item for item in found if item.terms != count[0].terms]
        stepped = replace(
            self._values(count + others, "line"), context=unknown.context, tag=values.tag
        )
        return LabelledValues(self._number(label), unknown, stepped, ranked)

    def _event_match(self, start: int, end: int) -> tuple[EventMatch, int] | None:
        text = self.cleaned.text[start:end][: 1 << 12]
        if start:  # A message glued to a bar brings its own prefix.
            text = prefixes.clean(text).text
        for pattern, trainer in self.config.event_prefilter.find(text):
            if match := pattern.regex.search(text):
                groups = {name: start + match.start(name) for name in match.groupdict()}
                numbers = {n: self._number(at) for n, at in groups.items() if match[n]}
                name = (match["name"], numbers.pop("name")) if "name" in numbers else None
                numbers.pop("message", None)
                begins = groups.get("message", start + match.start())
                return EventMatch(pattern, trainer, numbers, name), begins
        return None

    def _piece(self, start: int, end: int) -> list[Part]:
        """The parts of a stretch of the line that holds no progress bar."""
        if start >= end:
            return []
        parts: list[Part] = []
        if event_match := self._event_match(start, end):
            if event_match[0].pattern.event is None:
                return [event_match[0], *self._refuse("known to hold no training values")]
            parts, end = [event_match[0]], event_match[1]
        found = self._scan(start, end)
        if len(found.fields) > limits.KEYS:
            return [TooManyKeys()]
        self.template.fields, self.template.not_metrics = tuple(found.fields), found.not_metrics
        if not found.fields:
            return parts
        if found.not_metrics or "[{" in self.cleaned.text[start:end]:
            return parts + self._refuse("settings, a sample or a warning")
        grouped = self.cleaned.is_dict and len(found.fields) > 1
        values = self._values(found.fields, "group" if grouped else "line")
        if listed := self._listed(values, found):
            return [listed, *parts]
        if refusal := self._refusal(values.schema, found, bool(parts)):
            return parts + self._refuse(refusal)
        opening = "" if start else self.cleaned.text[: found.fields[0].span[0]]
        if tag := opening and prefixes.tag(opening):
            values = replace(values, tag=tag)
        return [self._readings(values, found.fields), *parts]

    def _listed(self, values: ValuesPart, found: fields.Scan) -> ListedValue | None:
        first = found.fields[0]
        if values.schema.slots or found.other_words or not first.joined or len(found.fields) > 1:
            return None
        if " " in first.key and not self.template.indent:
            return None  # It may be a phrase in sampled text.
        values = self._values([first], "group")
        if not values.schema.matches:
            return None
        return ListedValue(replace(values, schema=_as_free_text(values.schema)))

    def _readings(self, values: ValuesPart, found: list[Field]) -> Part:
        """The values, or each way to read them where the line alone does not tell."""
        schema = values.schema
        roles = [self.config.role_of(key) for key in schema.keys]
        if roles in (["epoch"], ["epoch", "epochs"]):
            return EpochLine(values)
        if schema.kind is not STEPPED:
            return self._labelled(values, found)
        if schema.keys == _ESTIMATES and not any(item.joined for item in found) and found[0].terms:
            return Estimates(found[0].terms[0][0], values, self._values(found[2:], "line"))
        if (
            roles[:2] == ["step", "total"]
            and "epoch" not in roles
            and "batch" in words(found[0].key)
        ):
            first, second, *rest = found
            swapped = [first._replace(key="epoch"), second._replace(key=first.key), *rest]
            in_epoch = replace(self._values(swapped, "line"), tag=values.tag)
            return BatchValues(first.terms[0][0], values, in_epoch) if first.terms else values
        return values

    def _refusal(self, schema: EntrySchema, found: fields.Scan, in_message: bool) -> str:
        """Why these are no logged values, if they are not."""
        if in_message:
            return "" if schema.kind is STEPPED else "part of a message"
        if schema.closing or any(map(self.config.is_wanted, schema.keys)):
            return ""
        spoken = found.other_words + sum(max(item.key.count(" ") - 3, 0) for item in found.fields)
        evaluated = any(match.signal.startswith("eval_") for match in schema.matches)
        if schema.kind is COUNTER and not evaluated:
            allowed = 2 + len(found.fields)
        elif schema.kind is NONE and not evaluated:
            known = schema.slots or schema.trainer or sum(f.joined for f in found.fields) > 1
            return "" if known else "no key that is known"
        elif schema.counter is None and not any(item.joined for item in found.fields):
            allowed = len(found.fields)
        else:
            allowed = _PROSE_WORDS + 2 * len(found.fields)
        return "" if spoken <= allowed else "numbers in a sentence"

    def _refuse(self, reason: str) -> list[Part]:
        self.template.refusal = reason
        return []

    def _evaluation(self, found: list[Field]) -> ValuesPart:
        return self._values(fields.as_evaluation(found, self.config.key_rules), "line")

    def _count(self, bar: re.Match[str]) -> list[Field]:
        count = self._field("progress", bar.start("n" if bar["n"] else "count"))
        return [count, self._field("step total", bar.start("total"))] if bar["total"] else [count]

    def _shown(self, start: int, end: int) -> list[Field]:
        """The fields on a bar, without those that its own count and clock stand for."""
        found = self._scan(start, end).fields if start < end else []
        return [
            item for item in found if self.config.role_of(item.key) not in ("step", "total", "time")
        ]

    def _untitled_bar(self, bar: re.Match[str]) -> list[Part]:
        start, end = bar.span("postfix")
        message = self._event_match(start, end)  # A callback may print in the middle of it.
        found = self._shown(start, message[1] if message else end)
        parts: list[Part] = [message[0]] if message else []
        if not any(item.joined for item in found):
            return parts + self._refuse("a progress bar of something else than training")
        values = self._values(found + self._count(bar), "bar")
        total = self._number(bar.start("total")) if bar["total"] else None
        plain, evaluation = self._values(found, "line"), self._evaluation(found)
        return [UntitledBar(self._number(bar.start("n")), total, values, plain, evaluation), *parts]

    def _bar(self, bar: re.Match[str], start: int) -> list[Part]:
        event_match = self._event_match(start, bar.end())
        if event_match and event_match[0].pattern.event is None:
            return self._refuse("known to hold no training values")
        title = set(words(self.cleaned.text[start : bar.start()]))
        unit, _, per = (bar["unit"] or "it").strip().lower().partition("/")
        in_title = self._shown(start, bar.start())
        found = in_title + self._shown(*bar.span("postfix"))
        # A title may show a `val_loss`. Only what comes before its values names the task.
        valued = (item for item in in_title if self.config.role_of(item.key) in SIGNALS)
        task_end = next((start + item.span[0] for item in valued), bar.start())
        if not self.config.key_rules.evaluation.isdisjoint(
            words(self.cleaned.text[start:task_end])
        ):
            found = [
                item for item in found if self.config.role_of(item.key) not in ("epoch", "epochs")
            ]
            if bar["total"] and any(item.joined for item in found):
                return [EvaluationBar(self._number(bar.start("n")), self._evaluation(found))]
            return self._refuse("a progress bar of evaluation")
        values = self._values(found + self._count(bar), "bar")
        if values.schema.kind is not BAR:
            other_task = bars.OTHER_TASKS.search(" ".join(title)) or (
                title and title.isdisjoint(bars.TRAINING_TITLES)
            )
            if other_task or bars.STEP_UNITS.isdisjoint((unit, per)):
                return self._refuse("a progress bar of something else than training")
        if values.schema.trainer and values.schema.trainer.bar_shows_mean:
            if "passed" in bar.re.groupindex:
                places = range(bar.start("passed"), bar.end("passed"), 2)
                terms = tuple((self._number(at), 60.0 ** ((places[-1] - at) // 2)) for at in places)
                values = replace(values, context=(*values.context, ("stamp", Field("", terms))))
        elif bar["rate"]:
            rate = "pace" if unit == "s" else "rate", self._field("", bar.start("rate"))
            values = replace(values, context=(*values.context, rate))
        return [replace(values, clock=None)]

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
