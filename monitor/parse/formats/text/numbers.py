"""The numbers of one line, converted only when a template asks for them."""

from collections.abc import Sequence

from monitor.parse.entry import Entry
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.parts import ValuesPart


class Numbers:
    __slots__ = ("_data", "_edges", "_first")

    def __init__(self, data: bytes, edges: Sequence[int], first: int) -> None:
        self._data, self._edges, self._first = data, edges, first

    def token(self, at: int) -> bytes:
        at += self._first
        return self._data[self._edges[at] : self._edges[at + 1]]

    def number(self, at: int) -> float | None:
        return to_float(self.token(at))

    def field(self, field: Field) -> float | None:
        total = field.constant
        for at, factor in field.terms:
            if (number := self.number(at)) is None:
                return None
            total += number * factor
        return total

    def entry(self, part: ValuesPart, line: int, text: str) -> Entry:
        data, edges, first = self._data, self._edges, self._first
        numbers: list[float | None] = []
        for place in part.numbers:
            if isinstance(place, Field):
                numbers.append(self.field(place))
            else:
                at = first + place[0]
                number = to_float(data[edges[at] : edges[at + 1]])
                numbers.append(number and number * place[1])
        context = {r: n for r, field in part.context if (n := self.field(field)) is not None}
        if context and not context.get("rank", 0.0).is_integer():
            del context["rank"]  # A measure of ranking quality.
        if part.clock is not None:
            hour, minute = self.number(part.clock), self.number(part.clock + 2)
            second = to_float(self.token(part.clock + 4).replace(b",", b"."))
            if hour is not None and minute is not None and second is not None:
                context["stamp"] = hour * 3600 + minute * 60 + second
        return Entry(part.schema, numbers, line, text, context, part.tag)

    def unmask(self, masked_line: str, first: int) -> str:
        """The text that a piece of the masked line stands for. `first` is its first number."""
        head, *rest = masked_line.split("#")
        tokens = (self.token(first + 2 * index).decode() for index in range(len(rest)))
        return head + "".join(token + piece for token, piece in zip(tokens, rest, strict=True))
