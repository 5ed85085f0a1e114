"""Tables with a header and a row for each step: CSV, TSV, and columns printed in a text log."""

import csv
import re
from typing import NamedTuple

from monitor.core.signals import SIGNALS
from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.config import ParserConfig
from monitor.parse.formats.values import EntryBuilder, name_value

BORDER_MARKS = " \t\r-=+|:" + "".join(map(chr, range(0x2500, 0x2580)))
_DELIMITERS = ",\t;|│┃║"
_UPRIGHTS = str.maketrans("│┃║", "|||")
_SUMMARIES = frozenset({"total", "totals", "sum", "mean", "average", "avg", "overall", "summary"})
_BAR = re.compile(
    r": ++\d{1,3}%(?:\|[^|]{0,400}\|| [^\w ]{1,400}+) *+(?P<count>\d{1,15})/(?P<total>\d{1,15})"
)
_RATE = re.compile(r"(?<![\d.])(\d{1,9}(?:\.\d{1,9})?) ?(it/s|s/it)")
_NAME = re.compile(r"(?:[^\W\d]|~ ?[^\W\d])[^:={}]{0,200}")
_COUNTS = re.compile(r" *+(?:steps?|iter|iteration|epoch|episode) [\w/#@ ]{1,200}$", re.IGNORECASE)
#: Words that a sentence has, and hardly the name of a column.
_PROSE = re.compile(
    r"(?<![^ ,])(?:the|an|and|but|so|then|that|this|we|you|they|is|are|was|were|has|have) (?=\w)",
    re.IGNORECASE,
)
_HAS_NUMBER = re.compile(r"(?:^| )(?:#|nan$)")
_FEW_NAMES = 8
#: A notebook's table loses its tabs when it is copied: `Step Training Loss Validation Loss`.
_COLUMN = re.compile(r"(?:train|val|eval|test)[a-z]* (?:loss|acc)\S*|\S+", re.IGNORECASE)
_GROUPED = re.compile(r" *+[1-9]\d{0,2}(?:\.\d{3})++ *+")
_GAP = re.compile(r" {2,}")


class Header(NamedTuple):
    """A template's part for lines that name columns."""

    delimiter: str
    #: After a logger's prefix: the masked names, and their first number.
    names: tuple[str, int] | None = None


def cut_bar(line: str) -> tuple[str, dict[str, float]]:
    """A row without the progress bar that follows it, and that bar's count, total and speed."""
    if "%" not in line or not (bar := _BAR.search(line)):
        return line, {}
    told = {name: float(number) for name, number in bar.groupdict().items()}
    if rate := _RATE.search(line, bar.end()):
        told["rate" if rate[2] == "it/s" else "pace"] = float(rate[1])
    return line[: bar.start()], told


def split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        return _GAP.split(line.strip()) if "  " in line.strip() else line.split()
    if delimiter == "|" and not line.isascii():
        line = line.translate(_UPRIGHTS)
    if '"' not in line:
        return line.split(delimiter)
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error:  # A cell of over 128 KiB. It is no number, so its text does not matter.
        return re.sub(r'"[^"]{1000,}+"', '""', line).replace('"', "").split(delimiter)


def find_header(masked_line: str, config: ParserConfig) -> Header | None:
    """Whether a line is names alone, with a signal or a step among them."""
    if "=" in masked_line or ": " in masked_line or masked_line.endswith("."):
        return None
    commonest = max(_DELIMITERS, key=masked_line.count)
    delimiter = commonest.translate(_UPRIGHTS) if commonest in masked_line else " "
    # With single spaces it could be any sentence, so it must begin with what it counts.
    narrow = delimiter == " " and "  " not in masked_line.strip()
    if narrow and not _COUNTS.match(masked_line):
        return None
    names = [name for cell in split(masked_line, delimiter) if (name := cell.strip())]
    if len(names) < 2 or not all(
        _NAME.fullmatch(it) and not _HAS_NUMBER.search(it) for it in names
    ):
        return None
    is_sentence = (
        names[-1].endswith(".")
        or 2 * sum(name.count(" ") >= 6 for name in names) >= len(names)
        or len(_PROSE.findall(masked_line)) > (len(names) > _FEW_NAMES)
    )
    roles = {config.role_of(name) for name in names if name.count(" ") < 4}
    if is_sentence or (narrow and roles.isdisjoint(SIGNALS)):
        return None
    known = not roles.isdisjoint((*SIGNALS, "step", "epoch")) or (
        len(names) <= limits.KEYS and config.schema(tuple(names), "data").trainer
    )
    return Header(delimiter) if known else None


@stateful
class Columns:
    """Cuts the lines under a header into cells."""

    def __init__(self, header: str, delimiter: str, prefixed: bool, config: ParserConfig) -> None:
        self.delimiter, self._prefixed = delimiter, prefixed
        self.names = [name.strip().lstrip("# ") for name in split(header, delimiter)]
        if len(self.names) > limits.KEYS:
            raise limits.SkippedError("many_keys")
        self._counters = [name for name in self.names if config.role_of(name) in ("step", "epoch")]
        #: Where each name begins and ends, in a table that is aligned by spaces.
        self._spans: list[tuple[int, int]] = []
        for name in self.names if delimiter == " " else ():
            start = header.find(name, self._spans[-1][1] if self._spans else 0)
            self._spans.append((start, start + len(name)))
        self._fractions = list(filter(config.is_fraction, self.names))
        self.has_rows = self.has_missed = False
        self._open = ""  # A row so far, whose quoted cell goes on in the next line.

    def cells(self, line: str) -> list[str] | None:
        """The row's cells; none while it is incomplete; None for a line that is no row."""
        if self._open:
            line, self._open = f"{self._open} {line}", ""
            if len(line) > limits.LINE_BYTES:
                raise limits.SkippedError("long_line")
        starts_row = self.delimiter in line and line[:1] in '0123456789,;\t"'
        if starts_row and line.count('"') % 2 and f'{self.delimiter}"' in line:
            self._open = line
            return []
        cells = split(line, self.delimiter) if self.delimiter != " " else line.split()
        missing = len(self.names) - len(cells)
        if self._prefixed:
            own = cells[-len(self.names) :]
            return [own[0].strip().rpartition(" ")[2], *own[1:]] if missing <= 0 else None
        if self.delimiter == " " and missing:
            return self._renamed(cells) or (
                self._aligned(line) if 0 < missing < len(cells) else None
            )
        if missing and not (starts_row and (self.has_rows or missing > 0)):
            return None
        if missing < 0 and any(cell.strip() for cell in cells[len(self.names) :]):
            raise limits.SkippedError("bad_row")  # Its cells may have slipped into other columns.
        return cells

    def entry(self, cells: list[str]) -> EntryBuilder:
        """Beside a decimal comma, points may group the digits of a count."""
        entry, row = EntryBuilder(), name_value(dict(zip(self.names, cells, strict=False)))
        fractions = "".join([row.get(name, "") for name in self._fractions])
        has_comma = "," in fractions and "." not in fractions
        for name in self._counters if has_comma else ():
            if _GROUPED.fullmatch(row.get(name, "")):
                row[name] = row[name].replace(".", "")
        entry.add_cells(row, has_comma or self.delimiter == ";")
        return entry

    def _aligned(self, line: str) -> list[str] | None:
        """The cells of a row with gaps: each belongs to the name that it stands under."""
        cells = [""] * len(self.names)
        for word in re.finditer(r"\S+", line):
            under = (
                at
                for at, (start, end) in enumerate(self._spans)
                if word.start() < end and start < word.end()
            )
            if (at := next(under, None)) is None or cells[at]:
                return None
            cells[at] = word[0]
        return cells if cells[0] else None

    def _renamed(self, cells: list[str]) -> list[str] | None:
        """The first row may show that names with one space between them are two columns."""
        header = " ".join(self.names)
        names = _COLUMN.findall(header) if len(header.split()) > len(cells) else header.split()
        if self.has_rows or len(names) != len(cells) or not cells[0][0].isdigit():
            return None
        self.names, self._spans = names, []
        self._counters = [name for name in self._counters if name in names]
        return cells

    def is_summary(self, cells: list[str], numeric: list[str]) -> bool:
        """Whether a row has a word where the others have their step, as a closing total does."""
        if (first := self.names[0]) in self._counters:
            return bool(cells[0].strip()) and {first, first.partition("/")[0]}.isdisjoint(numeric)
        return any(cell.strip().lower() in _SUMMARIES for cell in cells[:2]) and not any(
            name in numeric for name in self._counters
        )

    def close(self) -> list[str]:
        """The cells of a last row that was cut short in a quoted cell."""
        cut, self._open = self._open, ""
        return split(cut + '"', self.delimiter)[:-1] if cut else []
