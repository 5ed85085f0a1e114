"""Reads a stream of lines: text logs, JSON Lines and tables, in any mixture."""

import re

from monitor.parse import limits
from monitor.parse.config import ParserConfig
from monitor.parse.decode.line_buffer import LineBuffer
from monitor.parse.entry import Entry, EntrySink, name_value, parse_json
from monitor.parse.formats.text import masking
from monitor.parse.formats.text.blocks import Blocks
from monitor.parse.formats.text.events import Events
from monitor.parse.formats.text.headings import Heading, Outline
from monitor.parse.formats.text.numbers import Numbers
from monitor.parse.formats.text.table import Columns, Header
from monitor.parse.formats.text.template import (
    BarPart,
    EventMatch,
    JsonLine,
    KeyValueRow,
    LineTemplate,
    Part,
    ValuesPart,
    make_template,
)
from monitor.parse.steps.assigner import StepAssigner
from monitor.parse.steps.progress import RunProgress
from monitor.signals import SIGNALS
from monitor.snapshot import stateful

_ESCAPES = re.compile(
    rb"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\r\n]{0,2048}(?:\x07|\x1b\\))"
)
_MESSAGE_KEYS = ("message", "msg", "log", "text", "event")
_MINUS, _HARD_SPACE = "\u2212".encode(), "\xa0".encode()
_SECOND_HEADERS = 1  # A row of units may stand between a header and its values.
_MOST_SPELLINGS = 64


@stateful
class TextFormat:
    def __init__(
        self,
        source: str,
        vocabulary: ParserConfig,
        ledger: RunProgress,
        tracker: StepAssigner,
        feeder: EntrySink,
    ) -> None:
        self._source, self._vocabulary = source, vocabulary
        self._ledger, self._tracker, self._feeder = ledger, tracker, feeder
        self._buffer = LineBuffer(ledger)
        self._events = Events(source, ledger, tracker)
        self._blocks = Blocks(source, vocabulary, tracker)
        self._outline = Outline(vocabulary)
        self.columns: Columns | None = None
        self.format = "text"
        self._line = 1

    def feed(self, data: bytes) -> None:
        for lines in self._buffer.feed(data):
            self.read(lines)

    def close(self) -> None:
        """A last line without its newline is read. It may have been cut, but rarely in a number."""
        self.read(self._buffer.close())
        self._blocks.close(self._line)
        if self.columns:
            self._cells(self.columns, self.columns.close(), self._line)

    def read(self, lines: bytes, line: int | None = None) -> None:
        """Read whole lines. With `line`, they all stand in that line of the file."""
        if not lines:
            return
        if b"\x1b" in lines:
            lines = _ESCAPES.sub(b"", lines)
        if b"\r" in lines:
            lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\r\n")
        if not lines.isascii():
            lines = lines.replace(_MINUS, b"-").replace(_HARD_SPACE, b" ")
        block, data, edges = masking.split(lines)
        ledger, counts, first = self._ledger, line is None, self._line
        line = first if line is None else line
        known, at, busy = self._vocabulary.plans.get, 0, self._is_busy()
        for shape, raw in zip(block, lines.split(b"\n"), strict=False):
            if busy and self.columns and self._row(self.columns, raw, line):
                at += 2 * shape.count(b"#")
                line += counts and not raw.endswith(b"\r")
                continue
            plan = known(shape) or self._vocabulary.plan(shape)
            if busy or plan.active:
                self._read_planned(plan, shape, raw, Numbers(data, edges, at), line)
                busy = self._is_busy()
            at += plan.width
            if counts:
                line += plan.newline
        if counts:
            self._line = line
            ledger.lines += line - first

    def _is_busy(self) -> bool:
        """Whether what a line means may depend on the lines above it, or on more than its shape."""
        open_ = self._blocks.open or self._outline.headings or self.columns
        return bool(open_ or self._vocabulary.patterns)

    def _read_planned(
        self, plan: LineTemplate, shape: bytes, raw: bytes, numbers: Numbers, line: int
    ) -> None:
        if not raw.strip():
            return
        if not (plan.active or plan.fields or self._blocks.open or self._vocabulary.patterns):
            self._outline.follow(plan.indent)
            return
        meant = self._respell(plan, shape, numbers) if plan.spelled else plan
        try:
            self._read_line(meant, raw, numbers, line)
        except limits.SkippedError as error:
            self._ledger.skip(error.args[0])

    def _read_line(self, plan: LineTemplate, raw: bytes, numbers: Numbers, line: int) -> None:
        text = raw[: limits.KEPT_TEXT].rstrip(b"\r").decode(errors="replace")
        if self._vocabulary.patterns and self._match_patterns(text, line):
            return
        if (self._blocks.open or plan.opens) and self._blocks.take(plan, numbers.field, line):
            return
        if self._outline.headings and self._read_indented(plan, numbers, line, text):
            return
        for part in plan.parts:
            if type(part) is ValuesPart:
                values = numbers.values(part, self._tracker.recorder.wants_clock)
                self._tracker.take(self._source, part.layout, values, line, text)
            else:
                self._read_part(part, raw, text, numbers, line)

    def _read_indented(self, plan: LineTemplate, numbers: Numbers, line: int, text: str) -> bool:
        """Whether the headings above the line settle what it means."""
        outline = self._outline
        outline.follow(plan.indent)
        # A line with a step, a bar or a message speaks for itself.
        plain = all(type(part) is ValuesPart and not part.layout.counter for part in plan.parts)
        if not (outline.headings and plain):
            return False
        if outline.is_aside():
            return True
        if len(plan.fields) != 1 or not (key := outline.full_key(plan.fields[0].key)):
            return False
        entry = Entry()
        if (number := numbers.field(plan.fields[0])) is not None:
            entry.add(key, number)
            self._tracker.take(self._source, *entry.read(self._vocabulary, "line"), line, text)
        return True

    def _read_part(self, part: Part, raw: bytes, text: str, numbers: Numbers, line: int) -> None:
        match part:
            case BarPart(shown):
                values = numbers.values(shown, False)
                self._tracker.bar(self._source, shown.layout, values, line, text)
            case EventMatch():
                told = {name: numbers.number(at) for name, at in part.numbers.items()}
                name = numbers.spell(*part.name) if part.name else ""
                self._events.tell(
                    part, {k: v for k, v in told.items() if v is not None}, name, line, text
                )
            case KeyValueRow():
                self._blocks.row(part, part.field and numbers.field(part.field), line)
            case Header(delimiter):
                columns = Columns(raw.decode(errors="replace").rstrip("\r"), delimiter)
                if len(columns.names) > limits.KEYS:
                    raise limits.SkippedError("many_keys")
                self.columns = columns
            case Heading():
                self._outline.enter(part)
            case JsonLine():
                self._json(raw, line)
            case _:
                raise limits.SkippedError("many_keys")

    def _respell(self, plan: LineTemplate, shape: bytes, numbers: Numbers) -> LineTemplate:
        tokens = [numbers.token(at) for at in plan.spelled]
        spelling = b" ".join(tokens)
        if spelling not in plan.spellings:
            if len(plan.spellings) >= _MOST_SPELLINGS:
                plan.spellings.clear()
            digits = {at: token.decode() for at, token in zip(plan.spelled, tokens, strict=True)}
            plan.spellings[spelling] = make_template(self._vocabulary, shape, digits)
        return plan.spellings[spelling]

    def _match_patterns(self, text: str, line: int) -> bool:
        for pattern in self._vocabulary.patterns:
            if match := pattern.search(text):
                entry = Entry()
                for key, value in match.groupdict().items():
                    entry.add_text(key, value or "")
                layout, values = entry.read(self._vocabulary, "group")
                self._tracker.take(self._source, layout, values, line, text)
                return True
        return False

    def _row(self, columns: Columns, raw: bytes, line: int) -> bool:
        try:
            cells = (
                columns.cells(raw.decode(errors="replace").rstrip("\r")) if raw.strip() else None
            )
            if cells == [] or (cells and self._cells(columns, cells, line)):
                return True
        except limits.SkippedError as error:
            self._ledger.skip(error.args[0])
            return True
        if not columns.rows and raw.strip(b" \t\r-=+|:"):
            columns.misses += 1
            if columns.misses > _SECOND_HEADERS:
                self.columns = None  # It was no header.
        return False

    def _cells(self, columns: Columns, cells: list[str], line: int) -> bool:
        entry, comma = Entry(), columns.delimiter == ";"
        for name, cell in name_value(dict(zip(columns.names, cells, strict=False))).items():
            if cell:
                entry.add_text(name, cell, comma)
        if not entry.keys or (len(entry.keys) < 2 and not columns.rows):
            return False
        columns.rows += 1
        for name in entry.unread:
            if (meaning := self._vocabulary.read_key(name)[1]) and meaning.role in SIGNALS:
                self._ledger.skip("bad_number")
        if self._feeder.put(entry, line) and columns.delimiter in ",;\t":
            self.format = "tsv" if columns.delimiter == "\t" else "csv"
        return True

    def _json(self, raw: bytes, line: int) -> None:
        data = parse_json(raw.strip().rstrip(b","))
        entry = Entry()
        entry.add_json(data)
        if self._feeder.put(entry, line):
            self.format = "jsonl"
            return
        # A structured logger wraps each ordinary line in an object.
        message = next((data[key] for key in _MESSAGE_KEYS if type(data.get(key)) is str), None)
        if message and not message.lstrip().startswith('{"'):
            self.read(message.encode(errors="replace") + b"\n", line)
