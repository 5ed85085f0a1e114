"""A masked line whose template is being made: its numbers, fields and messages, by place."""

import re
from bisect import bisect_left

from monitor.parse.config import ParserConfig
from monitor.parse.formats.text import fields, prefixes
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.parts import LinePart, LineTemplate, MessageMatch, ValuesPart
from monitor.parse.keys.schema import Style

_RANK_KEY = re.compile(r"(?:(?:global|local|world)[ _]?)?rank(?:[ _]?id)?", re.IGNORECASE)


class NewLine:
    """A place is an index into the line. `template` is what is being filled in for it."""

    def __init__(
        self,
        config: ParserConfig,
        masked_line: str,
        cleaned: prefixes.Cleaned,
        template: LineTemplate,
        key_digits: dict[int, bytes] | None,
    ) -> None:
        self.config, self.masked, self.cleaned = config, masked_line, cleaned
        self.template, self.key_digits = template, key_digits
        self.places = [match.start() for match in re.finditer("#", masked_line)]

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
            key = key.replace("#", self.key_digits.get(number, b"").decode(), 1)
        return key

    def scan(self, start: int, end: int) -> fields.Scan:
        """The fields of a stretch, with their numbers given by index."""
        found = fields.scan(self.cleaned.text[start:end], self.config)
        for at, (key, terms, constant, begins, joined) in enumerate(found.fields):
            key = self.unmask_key(key, start + begins) if "#" in key else key
            terms = tuple([(self.number(start + place), scale) for place, scale in terms])
            found.fields[at] = Field(key, terms, constant, start + begins, joined)
        return found

    def values(self, found: list[Field], style: Style) -> ValuesPart:
        cleaned, config = self.cleaned, self.config
        ranks = [item for item in found if _RANK_KEY.fullmatch(item.key)]
        found = [item for item in found if item not in ranks]
        if cleaned.rank is not None:
            ranks = [self.field("", cleaned.rank)]
        elif not ranks and cleaned.label is not None:
            ranks = [self.field("", cleaned.label)]
        context = tuple(("rank", item) for item in ranks[:1])
        numeric = [(item.key, *item.terms[0]) for item in found if item.terms]
        # Several lines in a row may have a step such as `9K`.
        if any(scale > 1 and config.role_of(key) == "step" for key, _, scale in numeric):
            context += (("rounded", Field("", (), 1.0)),)
        return ValuesPart(
            config.schema(tuple(item.key for item in found), style),
            tuple(item.terms[0][0] for item in found if _is_plain(item)),
            tuple((at, item) for at, item in enumerate(found) if not _is_plain(item)),
            context,
            None if cleaned.clock is None else self.number(cleaned.clock),
            frozenset(at for key, at, _ in numeric if config.is_fraction(key)),
        )

    def field(self, key: str, place: int) -> Field:
        return Field(key, ((self.number(place), 1.0),))

    def find_message(self, start: int, end: int) -> tuple[MessageMatch | None, int]:
        """Any message in a stretch, and where the values before it end."""
        text = self.cleaned.text[start:end][: 1 << 12]
        if start:  # A message glued to a bar brings its own prefix.
            text = prefixes.clean(text).text
        for message, trainer in self.config.event_prefilter.find(text):
            if match := message.regex.search(text):
                begins = match.start("message" if "message" in match.re.groupindex else 0)
                return MessageMatch(message, trainer, self.groups(match, start)), start + begins
        return None, end

    def groups(self, match: re.Match[str], start: int = 0) -> dict[str, tuple[str, int]]:
        """Of a match in the stretch at `start`. They have the strings that were blanked in it."""
        masked = self.masked[start:]
        return {
            name: (masked[slice(*match.span(name))], self.number(start + match.start(name)))
            for name, found in match.groupdict().items()
            if found
        }

    def refuse(self, reason: str) -> list[LinePart]:
        self.template.refusal = reason
        return []


def _is_plain(item: Field) -> bool:
    """Whether its value is one number, as that stands."""
    return len(item.terms) == 1 and item.terms[0][1] == 1
