"""Tables with a header and a row for each step: CSV, TSV, and columns printed in a text log."""

from __future__ import annotations

import csv
import re
from typing import TYPE_CHECKING, NamedTuple

from monitor.parse import limits
from monitor.signals import SIGNALS
from monitor.snapshot import stateful

if TYPE_CHECKING:
    from monitor.parse.config import ParserConfig

_DELIMITERS = ",\t;|"
_NAME = re.compile(r"(?:[^\W\d]|~ ?[^\W\d])[^:={}]{0,200}")
_GAP = re.compile(r" {2,}")


class Header(NamedTuple):
    """A template's part for lines that name columns."""

    delimiter: str


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return _GAP.split(line.strip())
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # A cell of over 128 KiB. It is no number, so its text does not matter.
        return re.sub(r'"[^"]{1000,}+"', '""', line).replace('"', "").split(delimiter)


def find_header(masked_line: str, config: ParserConfig) -> Header | None:
    """Whether a line is names alone, with a signal or a step among them."""
    delimiter = max(_DELIMITERS, key=masked_line.count)
    if delimiter not in masked_line:
        delimiter = " "
    if (
        "=" in masked_line
        or ": " in masked_line
        or (delimiter == " " and "  " not in masked_line.strip())
    ):
        return None
    names = [name for cell in split(masked_line, delimiter) if (name := cell.strip())]
    if len(names) < 2 or not all(_NAME.fullmatch(name) for name in names):
        return None
    if any(re.search(r"(?:^| )(?:#|nan$)", name) for name in names):
        return None
    if names[-1].endswith(".") or 2 * sum(name.count(" ") >= 6 for name in names) >= len(names):
        return None  # A sentence with commas.
    for name in names:
        key_role = config.read_key(name)[1]
        if key_role and key_role.role in (*SIGNALS, "step", "epoch") and name.count(" ") < 4:
            return Header(delimiter)
    known = len(names) <= limits.KEYS and config.schema(tuple(names), "data").trainer
    return Header(delimiter) if known else None


@stateful
class Columns:
    """Cuts the lines under a header into cells."""

    def __init__(self, header: str, delimiter: str) -> None:
        self.delimiter = delimiter
        self.names = [name.strip().lstrip("# ") for name in split(header, delimiter)]
        self.rows = self.misses = 0
        self._open = ""  # A row so far, whose quoted cell goes on in the next line.

    def cells(self, line: str) -> list[str] | None:
        """The row's cells; none while it is incomplete; None for a line that is no row."""
        starts_row = line.count(self.delimiter) >= 1 and line[:1] in '0123456789,;\t"'
        if self._open:
            line, self._open = f"{self._open} {line}", ""
            if len(line) > limits.LINE_BYTES:
                raise limits.SkippedError("long_line")
            starts_row = True
        if starts_row and line.count('"') % 2 and f'{self.delimiter}"' in line:
            self._open = line
            return []
        cells = split(line, self.delimiter) if self.delimiter != " " else line.split()
        missing = len(self.names) - len(cells)
        if missing and not (starts_row and (self.rows or missing > 0)):
            return None
        if missing < 0 and any(cell.strip() for cell in cells[len(self.names) :]):
            raise limits.SkippedError("bad_row")  # Its cells may have slipped into other columns.
        return cells

    def close(self) -> list[str]:
        """The cells of a last row that was cut short in a quoted cell."""
        cut, self._open = self._open, ""
        return split(cut + '"', self.delimiter)[:-1] if cut else []
