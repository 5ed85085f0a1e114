"""Reads a stream of lines: text logs, JSON Lines and tables, in any mixture."""

import re
from dataclasses import replace

from monitor.core.events import JobStarting
from monitor.core.signals import SIGNALS
from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.decode.line_buffer import LineBuffer
from monitor.parse.formats.base import FileFormat, Sink
from monitor.parse.formats.text import masking
from monitor.parse.formats.text.blocks import Blocks
from monitor.parse.formats.text.events import read_event
from monitor.parse.formats.text.fields import as_evaluation
from monitor.parse.formats.text.headings import Heading, Outline
from monitor.parse.formats.text.line_context import LineContext
from monitor.parse.formats.text.numbers import Numbers, add_fields, read_entry, unmask
from monitor.parse.formats.text.parts import (
    JsonLine,
    KeyValueRow,
    LabelledValues,
    LinePart,
    LineTemplate,
    ListedValue,
    MessageMatch,
    SourceCode,
    TooManyKeys,
    ValuesPart,
)
from monitor.parse.formats.text.refusals import verdict
from monitor.parse.formats.text.remarks import RemarkReader
from monitor.parse.formats.text.table import BORDER_MARKS, Columns, Header, cut_bar
from monitor.parse.formats.text.template import template_of
from monitor.parse.formats.text.tracebacks import Tracebacks
from monitor.parse.formats.text.trials import TrialReader
from monitor.parse.formats.values import PREAMBLE, EntryBuilder, parse_json
from monitor.parse.keys.trainers import TrialLine

_ESCAPES = re.compile(
    rb"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\r\n]{0,2048}(?:\x07|\x1b\\))"
)
_BACKSPACES = re.compile(rb"(?<!\x08)\x08++(?![\r\n])")
_OPENERS = b"[{| \t\r\n"
_MESSAGE_KEYS = ("message", "msg", "log", "text", "event")


@stateful
class TextFormat(FileFormat):
    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        self._sink, self._config = sink, sink.config
        self._buffer = LineBuffer(sink)
        self._tracebacks = Tracebacks()
        self._remarks = RemarkReader(sink)
        self._trials = TrialReader(sink)
        self._blocks = Blocks(sink)
        self._outline = Outline(sink.config)
        self._context = LineContext(sink)
        # A rotated table does not repeat its header.
        self.columns: Columns | None = previous.columns if type(previous) is TextFormat else None
        self.name = "text"
        self._line = 1
        if previous is not None:
            sink.event(JobStarting())

    @staticmethod
    def sniff(head: bytes) -> bool:
        """Anything is text, once a whole line has shown that it is no JSON document."""
        content = PREAMBLE.sub(b"", head, 1).lstrip(_OPENERS)
        return b"\n" in content or b"\r" in content

    def feed(self, piece: bytes) -> None:
        for lines in self._buffer.feed(piece):
            self.read(lines)

    def close(self) -> None:
        """A last line without its newline is read. It may have been cut, but rarely in a number."""
        self.read(self._buffer.close())
        self._blocks.close(self._line)
        self._sink.note_end(self._line)
        if self.columns:
            self._cells(self.columns, self.columns.close(), {})

    def read(self, lines: bytes, counts: bool = True) -> None:
        """Read whole lines. Unless each `counts`, they all stand in the file's present line."""
        if not lines:
            return
        lines = _plain(lines)
        block, numbers = masking.split(lines)
        known, patterns = self._config.templates.get, self._config.patterns
        first, at = self._line, 0
        pairs, observer = zip(block, lines.split(b"\n"), strict=False), self._sink.observer
        for masked_line, raw in observer.lines(pairs, self._verdict) if observer else pairs:
            if self.columns and self._row(self.columns, raw):
                at += masked_line.count(b"#")
                self._line += counts and not raw.endswith(b"\r")
                continue
            template = known(masked_line) or template_of(self._config, masked_line)
            start, at = at, at + template.width
            # In a block or under a heading, a line's meaning depends on more than its template.
            if (
                template.parts
                or template.opens
                or self._blocks.open
                or self._outline.headings
                or patterns
            ):
                try:
                    self._read_line(template, masked_line, raw, numbers[start:at])
                except limits.SkippedError as error:
                    self._sink.unreadable(error.args[0])
            if template.remarks:
                self._remarks.read(template.remarks, numbers[start:at], self._line, raw)
            self._line += counts and template.newline
        self._sink.count_lines(self._line - first)

    def _verdict(self, masked_line: bytes) -> tuple[bool, str]:
        return verdict(template_of(self._config, masked_line), self._blocks.open)

    def _read_line(
        self, template: LineTemplate, masked_line: bytes, raw: bytes, numbers: Numbers
    ) -> None:
        if not (template.parts or raw.strip()):
            return
        if template.key_digit_places:
            digits = {at: numbers[at] for at in template.key_digit_places}
            template = template_of(self._config, masked_line, digits)
        line, text = self._line, raw[: limits.KEPT_TEXT].rstrip(b"\r").decode("utf-8", "replace")
        # The user's patterns come first, and then a block, code or heading around the line.
        is_taken = (
            (self._config.patterns and self._match_patterns(text, line))
            or (
                (self._blocks.open or template.opens) and self._blocks.take(template, numbers, line)
            )
            or (template.like_code and self._context.in_source(line))
            or (self._outline.headings and self._read_indented(template, numbers, line, text))
        )
        for part in () if is_taken else template.parts:
            self._read_part(part, raw, text, numbers, line)

    def _read_indented(
        self, template: LineTemplate, numbers: Numbers, line: int, text: str
    ) -> bool:
        """Whether the headings above the line settle what it means."""
        outline = self._outline
        outline.follow(template.indent)
        # A line with a step, a bar or a message speaks for itself.
        plain = all(
            type(part) in (LabelledValues, ListedValue)
            or (type(part) is ValuesPart and not part.schema.counter)
            for part in template.parts
        )
        if not (outline.headings and plain):
            return False
        found = template.fields
        if any(heading.aside for heading in outline.headings):
            return True
        if any(heading.evaluation for heading in outline.headings):
            found = [] if template.not_metrics else as_evaluation(found, self._config.key_rules)
        elif len(found) == 1 and (key := outline.full_key(found[0].key)):
            found = [found[0]._replace(key=key)]
        else:
            return any(type(part) is ListedValue for part in template.parts)
        entry = EntryBuilder()
        add_fields(entry, found, numbers)
        if entry.keys:
            self._sink.entry(entry.build(self._config, "line", line, text))
        return True

    def _read_part(
        self, part: LinePart, raw: bytes, text: str, numbers: Numbers, line: int
    ) -> None:
        match part:
            case ValuesPart():
                self._context.see_values(part.schema.kind, line)
                self._sink.entry(read_entry(part, numbers, line, text))
            case KeyValueRow():
                self._blocks.row(part, numbers, line)
            case JsonLine():
                self._json(raw)
            case MessageMatch(TrialLine(says=says)):
                self._trials.read(says, part, numbers, line, text)
            case MessageMatch():
                read_event(part, numbers, line, text, self._tracebacks, self._sink)
            case Header(delimiter, names):
                header = unmask(*names, numbers) if names else raw.decode(errors="replace")
                self.columns = Columns(header.rstrip("\r"), delimiter, bool(names), self._config)
            case Heading():
                self._outline.enter(part)
            case SourceCode():
                self._context.see_statement(line)
            case TooManyKeys():
                raise limits.SkippedError("many_keys")
            case _ if entry := self._context.entry(part, numbers, line, text):
                self._sink.entry(entry)

    def _match_patterns(self, text: str, line: int) -> bool:
        for pattern in self._config.patterns:
            if match := pattern.search(text):
                entry = EntryBuilder()
                for key, value in match.groupdict().items():
                    entry.add_text(key, value or "")
                self._sink.entry(entry.build(self._config, "group", line, text))
                return True
        return False

    def _row(self, columns: Columns, raw: bytes) -> bool:
        try:
            text = raw.decode(errors="replace").rstrip("\r")
            text, bar = cut_bar(text) if columns.delimiter == " " else (text, {})
            cells = columns.cells(text) if text.strip() else None
            if cells == [] or (cells and self._cells(columns, cells, bar)):
                return True
        except limits.SkippedError as error:
            self._sink.unreadable(error.args[0])
            return True
        # Bars may be drawn, and a row may have no number yet, before the first row of values.
        waiting = raw.endswith(b"\r") or b"%" in raw or (cells and columns.delimiter != " ")
        if not (columns.has_rows or waiting) and text.strip(BORDER_MARKS):
            # A row of units may stand between a header and its values. After two, it was no header.
            self.columns = None if columns.has_missed else columns
            columns.has_missed = True
        return False

    def _cells(self, columns: Columns, cells: list[str], bar: dict[str, float]) -> bool:
        entry = columns.entry(cells)
        if len(entry.keys) < (1 if columns.has_rows else 2):
            return False
        if len(entry.keys) < len(cells) and columns.is_summary(cells, entry.keys):
            return columns.delimiter != " "
        if columns.delimiter == " " and 2 * len(entry.keys) <= sum(map(bool, cells)):
            return False  # A sentence of as many words as there are columns.
        columns.has_rows = True
        for name in entry.unread:
            if self._config.role_of(name) in SIGNALS:
                self._sink.unreadable("bad_number")
        if bar:
            entry.add("progress", bar.pop("count"))
            entry.add("step total", bar.pop("total"))
            self._sink.entry(replace(entry.build(self._config, "bar", self._line), context=bar))
        elif self._put(entry) and columns.delimiter in ",;\t":
            self.name = "tsv" if columns.delimiter == "\t" else "csv"
        return True

    def _put(self, builder: EntryBuilder) -> bool:
        """Pass on a row of data, and say whether it holds a signal."""
        entry = builder.build(self._config, "data", self._line)
        self._sink.entry(entry)
        return bool(entry.schema.matches)

    def _json(self, raw: bytes) -> None:
        data = parse_json(raw.strip().rstrip(b","))
        entry = EntryBuilder()
        entry.add_json(data)
        if self._put(entry):
            self.name = "jsonl"
            return
        # A structured logger wraps each ordinary line in an object.
        message = next((data[key] for key in _MESSAGE_KEYS if type(data.get(key)) is str), None)
        if message and not message.lstrip().startswith('{"'):
            self.read(message.encode(errors="replace") + b"\n", counts=False)


def _plain(lines: bytes) -> bytes:
    """Without a terminal's codes. Each line ends in a newline, after a return if it is redrawn."""
    if b"\x1b" in lines:
        lines = _ESCAPES.sub(b"", lines)
    if b"\x08" in lines:  # A line that is rubbed out is drawn anew.
        lines = _BACKSPACES.sub(b"\r", lines).replace(b"\x08", b"")
    if b"\r" in lines:
        lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\r\n")
    if lines.isascii():
        return lines
    return lines.replace("\u2212".encode(), b"-").replace("\xa0".encode(), b" ")
