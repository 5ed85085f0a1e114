"""Reads a stream of lines: text logs, JSON Lines and tables, in any mixture."""

import re

from monitor.core.events import JobStarting
from monitor.core.signals import SIGNALS
from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.decode.line_buffer import LineBuffer
from monitor.parse.formats.base import FileFormat, Sink
from monitor.parse.formats.text import masking
from monitor.parse.formats.text.blocks import Blocks
from monitor.parse.formats.text.events import EventReader
from monitor.parse.formats.text.fields import as_evaluation
from monitor.parse.formats.text.headings import Heading, Outline
from monitor.parse.formats.text.line_context import LineContext
from monitor.parse.formats.text.numbers import Numbers, field_value, read_entry, unmask
from monitor.parse.formats.text.parts import (
    EventMatch,
    JsonLine,
    KeyValueRow,
    LabelledValues,
    LinePart,
    LineTemplate,
    ListedValue,
    SourceCode,
    TooManyKeys,
    TrialMatch,
    ValuesPart,
)
from monitor.parse.formats.text.refusals import verdict
from monitor.parse.formats.text.remarks import RemarkReader
from monitor.parse.formats.text.table import BORDER_MARKS, Columns, Header, cut_bar
from monitor.parse.formats.text.template import template_of, with_key_digits
from monitor.parse.formats.text.trials import TrialReader
from monitor.parse.formats.values import PREAMBLE, EntryBuilder, parse_json

_ESCAPES = re.compile(
    rb"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\r\n]{0,2048}(?:\x07|\x1b\\))"
)
_BACKSPACES = re.compile(rb"(?<!\x08)\x08++(?![\r\n])")
_OPENERS = b"[{| \t\r\n"
_MESSAGE_KEYS = ("message", "msg", "log", "text", "event")
_MINUS, _HARD_SPACE = "\u2212".encode(), "\xa0".encode()
_SECOND_HEADERS = 1  # A row of units may stand between a header and its values.


@stateful
class TextFormat(FileFormat):
    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        self._sink, self._config = sink, sink.config
        self._buffer = LineBuffer(sink)
        self._events = EventReader(sink)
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
            self._cells(self.columns, self.columns.close(), self._line, {})

    def read(self, lines: bytes, line: int | None = None) -> None:
        """Read whole lines. With `line`, they all stand in that line of the file."""
        if not lines:
            return
        if b"\x1b" in lines:
            lines = _ESCAPES.sub(b"", lines)
        if b"\x08" in lines:  # A line that is rubbed out is drawn anew.
            lines = _BACKSPACES.sub(b"\r", lines).replace(b"\x08", b"")
        if b"\r" in lines:
            lines = lines.replace(b"\r\n", b"\n").replace(b"\r", b"\r\n")
        if not lines.isascii():
            lines = lines.replace(_MINUS, b"-").replace(_HARD_SPACE, b" ")
        block, numbers = masking.split(lines)
        counts, first = line is None, self._line
        line = first if line is None else line
        known, at = self._config.templates.get, 0
        blocks, outline, patterns = self._blocks, self._outline, self._config.patterns
        # While busy, a line's meaning may depend on more than its template.
        busy = blocks.open or outline.headings or self.columns or patterns
        pairs, observer = zip(block, lines.split(b"\n"), strict=False), self._sink.observer
        for masked_line, raw in observer.lines(pairs, self._verdict) if observer else pairs:
            if busy and self.columns and self._row(self.columns, raw, line):
                at += masked_line.count(b"#")
                line += counts and not raw.endswith(b"\r")
                continue
            template = known(masked_line) or template_of(self._config, masked_line)
            first_number, at = at, at + template.width
            if busy or template.active:
                try:
                    self._read_line(template, masked_line, raw, numbers[first_number:at], line)
                except limits.SkippedError as error:
                    self._sink.unreadable(error.args[0])
                busy = blocks.open or outline.headings or self.columns or patterns
            if template.remarks:
                self._remarks.read(template.remarks, numbers[first_number:at], line, raw)
            if counts:
                line += template.newline
        if counts:
            self._line = line
            self._sink.count_lines(line - first)

    def _verdict(self, masked_line: bytes) -> tuple[bool, str]:
        return verdict(template_of(self._config, masked_line), self._blocks.open)

    def _read_line(
        self, template: LineTemplate, masked_line: bytes, raw: bytes, numbers: Numbers, line: int
    ) -> None:
        if not template.active:
            if not raw.strip():
                return
            if not (template.fields or self._blocks.open or self._config.patterns):
                self._outline.follow(template.indent)
                return
        if template.key_digit_places:
            digits = [numbers[at] for at in template.key_digit_places]
            template = with_key_digits(self._config, template, masked_line, digits)
        text = raw[: limits.KEPT_TEXT].rstrip(b"\r").decode("utf-8", "replace")
        if self._config.patterns and self._match_patterns(text, line):
            return
        if (self._blocks.open or template.opens) and self._blocks.take(template, numbers, line):
            return
        if template.like_code and self._context.in_source(line):
            return
        if self._outline.headings and self._read_indented(template, numbers, line, text):
            return
        for part in template.parts:
            if type(part) is ValuesPart:
                self._context.see_values(part.schema.kind, line)
                self._sink.entry(read_entry(part, numbers, line, text))
            elif type(part) is KeyValueRow:
                self._blocks.row(part, numbers, line)
            else:
                self._read_other(part, raw, text, numbers, line)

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
        if outline.is_aside():
            return True
        found = list(template.fields)
        if outline.is_evaluation():
            found = [] if template.not_metrics else as_evaluation(found, self._config.key_rules)
        elif len(found) == 1 and (key := outline.full_key(found[0].key)):
            found = [found[0]._replace(key=key)]
        else:
            return any(type(part) is ListedValue for part in template.parts)
        entry = EntryBuilder()
        for item in found:
            if (number := field_value(item, numbers)) is not None:
                entry.add(item.key, number)
        if entry.keys:
            self._sink.entry(entry.build(self._config, "line", line, text))
        return True

    def _read_other(
        self, part: LinePart, raw: bytes, text: str, numbers: Numbers, line: int
    ) -> None:
        match part:
            case JsonLine():
                self._json(raw, line)
            case EventMatch():
                self._events.read(part, numbers, line, text)
            case TrialMatch():
                self._trials.read(part, numbers, line, text)
            case Header(delimiter, names):
                header = unmask(*names, numbers) if names else raw.decode(errors="replace")
                columns = Columns(header.rstrip("\r"), delimiter, bool(names), self._config)
                if len(columns.names) > limits.KEYS:
                    raise limits.SkippedError("many_keys")
                self.columns = columns
            case Heading():
                self._outline.enter(part)
            case SourceCode():
                self._context.see_statement(line)
            case TooManyKeys():
                raise limits.SkippedError("many_keys")
            case _:
                assert not isinstance(part, ValuesPart | KeyValueRow)
                if entry := self._context.entry(part, numbers, line, text):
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

    def _row(self, columns: Columns, raw: bytes, line: int) -> bool:
        try:
            text = raw.decode(errors="replace").rstrip("\r")
            text, bar = cut_bar(text) if columns.delimiter == " " else (text, {})
            cells = columns.cells(text) if text.strip() else None
            if cells == [] or (cells and self._cells(columns, cells, line, bar)):
                return True
        except limits.SkippedError as error:
            self._sink.unreadable(error.args[0])
            return True
        # Bars may be drawn, and a row may have no number yet, before the first row of values.
        waiting = raw.endswith(b"\r") or b"%" in raw or (cells and columns.delimiter != " ")
        if not (columns.rows or waiting) and text.strip(BORDER_MARKS):
            columns.misses += 1
            if columns.misses > _SECOND_HEADERS:
                self.columns = None  # It was no header.
        return False

    def _cells(self, columns: Columns, cells: list[str], line: int, bar: dict[str, float]) -> bool:
        entry = columns.entry(cells)
        if not entry.keys or (len(entry.keys) < 2 and not columns.rows):
            return False
        if len(entry.keys) < len(cells) and columns.is_summary(cells, entry.keys):
            return columns.delimiter != " "
        if columns.delimiter == " " and 2 * len(entry.keys) <= sum(map(bool, cells)):
            return False  # A sentence of as many words as there are columns.
        columns.rows += 1
        for name in entry.unread:
            if (key_role := self._config.read_key(name)[1]) and key_role.role in SIGNALS:
                self._sink.unreadable("bad_number")
        if bar:
            entry.add("progress", bar.pop("count"))
            entry.add("step total", bar.pop("total"))
            built = entry.build(self._config, "bar", line)
            built.context = bar
            self._sink.entry(built)
        elif self._put(entry, line) and columns.delimiter in ",;\t":
            self.name = "tsv" if columns.delimiter == "\t" else "csv"
        return True

    def _put(self, builder: EntryBuilder, line: int) -> bool:
        """Pass on a row of data, and say whether it holds a signal."""
        entry = builder.build(self._config, "data", line)
        self._sink.entry(entry)
        return bool(entry.schema.matches)

    def _json(self, raw: bytes, line: int) -> None:
        data = parse_json(raw.strip().rstrip(b","))
        entry = EntryBuilder()
        entry.add_json(data)
        if self._put(entry, line):
            self.name = "jsonl"
            return
        # A structured logger wraps each ordinary line in an object.
        message = next((data[key] for key in _MESSAGE_KEYS if type(data.get(key)) is str), None)
        if message and not message.lstrip().startswith('{"'):
            self.read(message.encode(errors="replace") + b"\n", line)
