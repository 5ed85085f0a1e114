"""A masked line whose template is being made: its numbers, fields and messages, by place."""

from __future__ import annotations

import re
from bisect import bisect_left
from typing import TYPE_CHECKING

from monitor.parse.formats.text import fields, prefixes
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.parts import EventMatch, LinePart, LineTemplate, ValuesPart
from monitor.parse.keys.schema import Style

if TYPE_CHECKING:
    from monitor.parse.config import ParserConfig

_MARK = re.compile("#")
_RANK_KEY = re.compile(r"(?:(?:global|local|world)[ _]?)?rank(?:[ _]?id)?", re.IGNORECASE)


class NewLine:
    """A place is an index into the line. `template` is what is being filled in for it."""

    def __init__(
        self,
        config: ParserConfig,
        masked_line: str,
        cleaned: prefixes.Cleaned,
        template: LineTemplate,
        key_digits: dict[int, str] | None,
    ) -> None:
        self.config, self.masked, self.cleaned = config, masked_line, cleaned
        self.template, self.key_digits = template, key_digits
        self.places = [match.start() for match in _MARK.finditer(masked_line)]

    def number(self, place: int) -> int:
        return bisect_left(self.places, place)

    def unmask_key(self, key: str, start: int) -> str:
        """Put back the digits of a key that begins at `start`, or note that this is needed."""
        first = self.number(start)
        numbers = range(first, first + key.count("#"))
        if self.key_digits is None:
            self.template.key_digit_places += tuple(numbers)
            return key.replace("#", "2")  # Until then, a guess that finds `E2E`.
        for number in numbers:
            key = key.replace("#", self.key_digits.get(number, ""), 1)
        return key

    def scan(self, start: int, end: int) -> fields.Scan:
        text = self.cleaned.text[start:end]
        found = fields.scan(text, self.config)
        places = self.places
        for at, (key, terms, constant, span, joined) in enumerate(found.fields):
            key = self.unmask_key(key, start + span[0]) if "#" in key else key
            terms = tuple([(bisect_left(places, start + place), scale) for place, scale in terms])
            found.fields[at] = Field(key, terms, constant, span, joined)
        return found

    def values(self, found: list[Field], style: Style) -> ValuesPart:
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
            ranks = [self.field("", rank)]
        elif not ranks and self.cleaned.label is not None:
            ranks = [self.field("", self.cleaned.label)]
        context = tuple(("rank", item) for item in ranks[:1])
        if any(self._is_rounded_step(item) for item in found):
            context += (("rounded", Field("", (), 1.0)),)
        hour = None if clock is None else self.number(clock)
        fractions = {it.terms[0][0] for it in found if it.terms and self.config.is_fraction(it.key)}
        return ValuesPart(schema, (*places,), (*computed,), context, hour, frozenset(fractions))

    def _is_rounded_step(self, item: Field) -> bool:
        """As `9K` is, which several lines in a row may have."""
        return bool(item.terms) and item.terms[0][1] > 1 and self.config.role_of(item.key) == "step"

    def field(self, key: str, place: int) -> Field:
        return Field(key, ((self.number(place), 1.0),))

    def event_match(self, start: int, end: int) -> tuple[EventMatch, int] | None:
        text = self.cleaned.text[start:end][: 1 << 12]
        if start:  # A message glued to a bar brings its own prefix.
            text = prefixes.clean(text).text
        for pattern, trainer in self.config.event_prefilter.find(text):
            if match := pattern.regex.search(text):
                groups = {name: start + match.start(name) for name in match.groupdict()}
                numbers = {n: self.number(at) for n, at in groups.items() if match[n]}
                name = (match["name"], numbers.pop("name")) if "name" in numbers else None
                numbers.pop("message", None)
                begins = groups.get("message", start + match.start())
                return EventMatch(pattern, trainer, numbers, name), begins
        return None

    def refuse(self, reason: str) -> list[LinePart]:
        self.template.refusal = reason
        return []
