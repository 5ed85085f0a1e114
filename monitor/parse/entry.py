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
        return self._by_role(self.schema.slots, dict(self.context or ()))

    def places(self) -> dict[str, float]:
        """Those of its values that place it in the run: its step, epoch, rank and time."""
        return self._by_role(self.schema.places, self.context or {})

    def _by_role(
        self, slots: tuple[tuple[str, int, float], ...], known: dict[str, float]
    ) -> dict[str, float]:
        for role, at, scale in slots:
            if role not in known and (number := self.numbers[at]) is not None:
                known[role] = number * scale
        return known
