"""The one type in which every format gives its values."""

from collections.abc import Sequence
from dataclasses import dataclass

from monitor.core.snapshot import stateful
from monitor.parse.keys.schema import EntrySchema

#: An entry's attempt, source and step, and its keys and numbers.
LoggedEntry = tuple[int, str, int, tuple[str, ...], Sequence[float | None]]


@stateful
@dataclass(slots=True)
class Entry:
    """Keys and numbers that were logged together: a line, a row, a dict or one scalar."""

    schema: EntrySchema
    numbers: Sequence[float | None]  #: One for each of the schema's keys; None if unreadable.
    line: int | None = None
    text: str = ""
    #: By role, what is known without a key: a scalar's `step`, the `rank` and the time of day
    #: (`stamp`) in a line's prefix, and a bar's `rate` or `pace`.
    context: dict[str, float] | None = None
    tag: str = ""  #: What tells it from entries that count steps of their own, as `[teacher]`.

    def values(self) -> dict[str, float]:
        """By role, from the best key for each."""
        numbers, values = self.numbers, {}
        for role, at, scale in self.schema.slots:
            if (number := numbers[at]) is not None:
                values[role] = number * scale
        if self.context:
            values.update(self.context)
        return values

    def places(self) -> dict[str, float]:
        """Those of its values that place it in the run: its step, epoch, rank and time."""
        numbers, places = self.numbers, self.context or {}
        for role, at, scale in self.schema.places:
            if role not in places and (number := numbers[at]) is not None:
                places[role] = number * scale
        return places
