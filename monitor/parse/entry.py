"""The one type in which every format gives its values."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import NamedTuple

from monitor.parse.keys.schema import EntrySchema

#: An entry's attempt, source and step, and its keys and numbers.
LoggedEntry = tuple[int, str, int, tuple[str, ...], Sequence[float | None]]


class Entry(NamedTuple):
    """Keys and numbers that were logged together: a line, a row, a dict or one scalar."""

    schema: EntrySchema
    numbers: Sequence[float | None]  #: One for each of the schema's keys; None if unreadable.
    line: int | None = None
    text: str = ""
    #: By role, what is known without a key: a scalar's `step`, the `rank` and the time of day
    #: (`stamp`) in a line's prefix, and a bar's `rate` or `pace`.
    context: Mapping[str, float] = MappingProxyType({})
    tag: str = ""  #: What tells it from entries that count steps of their own, as `[teacher]`.

    def values(self) -> dict[str, float]:
        """By role, from the best key for each."""
        numbers = self.numbers
        values = {
            role: number * scale
            for role, at, scale in self.schema.slots
            if (number := numbers[at]) is not None
        }
        values.update(self.context)
        return values
