"""Entries that are printed over several lines: tables of keys and values, and long dicts."""

from monitor.core.snapshot import stateful
from monitor.parse.formats.base import Sink
from monitor.parse.formats.text.numbers import Numbers, add_fields
from monitor.parse.formats.text.parts import KeyValueRow, LineTemplate
from monitor.parse.formats.values import EntryBuilder

_MOST_LINES = 2000


@stateful
class Blocks:
    """A block is one entry, which is read at the line that closes it."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self._reset()

    def _reset(self) -> None:
        self.open = self._not_metrics = False
        self._entry = EntryBuilder()
        self._group = ""
        self._braces: list[str] = []
        self._lines = 0

    def row(self, row: KeyValueRow, numbers: Numbers, line: int) -> None:
        """A row of a table. Stable-Baselines3 indents rows under the name of their group."""
        key = self._group + row.key if row.indented else row.key
        if key in self._entry.keys or self._lines >= _MOST_LINES:
            self.close(line)
        self.open = True
        self._lines += 1
        if row.field is None:
            self._group = row.key
        else:
            add_fields(self._entry, [row.field], numbers, key)

    def take(self, template: LineTemplate, numbers: Numbers, line: int) -> bool:
        """Look at a line that opens a dict, or at any while a block is open. True if ours."""
        if self._braces and not (template.continues and self._lines < _MOST_LINES):
            self._reset()  # It never closes, so it was no dict of values.
        if not self._braces:
            if template.border or template.opens:
                self.close(line)
            if not template.opens:
                return False
            self.open, self._not_metrics = True, template.not_metrics
        self._lines += 1
        prefix = "".join(f"{name}/" for name in self._braces if name)
        add_fields(
            self._entry, template.fields[: _MOST_LINES - len(self._entry.keys)], numbers, prefix
        )
        del self._braces[max(len(self._braces) - template.closes, 0) :]
        self._braces += template.opens
        if len(self._braces) > 8:  # Only settings nest like that.
            self._not_metrics, self._braces = True, self._braces[:8]
        if not self._braces:
            self.close(line)
        return True

    def close(self, line: int) -> None:
        entry, are_values = self._entry, not (self._braces or self._not_metrics)
        self._reset()
        if entry.keys and are_values:
            built = entry.build(self._sink.config, "group", line)
            names = built.schema.names
            shown = (f"{names[role]}: {value:.10g}" for role, value in built.values().items())
            built.text = ", ".join(shown)
            self._sink.entry(built)
