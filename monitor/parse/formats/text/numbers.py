"""The numbers of one line, converted only when a plan asks for them."""

from collections.abc import Sequence

from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.masking import to_float
from monitor.parse.formats.text.template import ValuesPart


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

    def values(self, part: ValuesPart, with_clock: bool) -> dict[str, float]:
        """The line's values by role."""
        data, edges, first = self._data, self._edges, self._first
        values = {}
        for role, at, scale in part.plain:
            token = data[edges[first + at] : edges[first + at + 1]]
            try:
                values[role] = float(token) * scale
            except ValueError:
                if (number := to_float(token)) is not None:
                    values[role] = number * scale
        for role, field, scale in part.other:
            if (number := self.field(field)) is not None:
                values[role] = number * scale
        if with_clock and part.clock is not None:
            hour, minute = self.number(part.clock), self.number(part.clock + 2)
            second = to_float(self.token(part.clock + 4).replace(b",", b"."))
            if hour is not None and minute is not None and second is not None:
                values["stamp"] = hour * 3600 + minute * 60 + second
        return values

    def spell(self, shape: str, first: int) -> str:
        """The text that a piece of the shape stands for. `first` is its first number."""
        head, *rest = shape.split("#")
        tokens = (self.token(first + 2 * index).decode() for index in range(len(rest)))
        return head + "".join(token + piece for token, piece in zip(tokens, rest, strict=True))
