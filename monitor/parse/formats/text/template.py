"""Works out once what to do with all the lines with one masked form."""

import re
from collections.abc import Sequence
from dataclasses import replace

from monitor.parse import limits
from monitor.parse.config import Cache, ParserConfig
from monitor.parse.formats.text import bars, prefixes, prose, remarks, trials
from monitor.parse.formats.text.bar_parts import titled_bar, untitled_bar
from monitor.parse.formats.text.fields import Field
from monitor.parse.formats.text.headings import find_heading
from monitor.parse.formats.text.new_line import NewLine
from monitor.parse.formats.text.parts import (
    JsonLine,
    KeyValueRow,
    LinePart,
    LineTemplate,
    SourceCode,
)
from monitor.parse.formats.text.table import Header, find_header
from monitor.parse.formats.text.value_parts import read_stretch

#: Lines that quote source code or shell commands say nothing of their own.
_QUOTED_CODE = re.compile(r'^ *+(?:File "|raise |print\(|logg\w{1,8}\.\w{1,9}\(|\+{1,3} \w)')
_FILL = re.compile(rb"%\|[^|#]{1,400}\|")
_LAST_LIST = re.compile(rb"\[(?:[^\[\]{}:=,]{1,40}+,){16}[^\[\]{}:=]*+\]?$")
_SHORT = 100
_SOURCE_CODE = "source code"
_LETTER = re.compile(r"[^\W_]")
_ROW = re.compile(r" *+[|│┃](?:[^|│┃]{1,200}[|│┃][^|│┃]{0,200}[|│┃])++$")
_PAIR = re.compile(r"[|│┃] ?(?P<key> *+[^|│┃]{1,200})[|│┃](?P<value>[^|│┃]{0,200})(?=[|│┃])")
_BORDER = re.compile(r" *+[-=+|_~\u2500-\u257f]{5,}+$")
_CONTINUES_DICT = re.compile(r"""[ ]*+(?:$|['"#\[\]()}]|\{$|\w{1,20}=)""")
_BRACE = re.compile(r"""(?:['"](?P<key>[^'"]{1,80})['"]: *+)?\{|\}""")
_JSON = re.compile(rb'\s*+\{\s*+"')
_STATEMENT = re.compile(
    r" *+(?:(?P<sure>import [\w.#]++(?:$|,| as )|from [\w.#]++ import "
    r"|def [\w#]++\(|class [\w#]++[(:])"
    r"|(?:if|elif|while|with|for) .*:(?: ++~.*)?$|self\.|assert "
    r"|[\w.#]++ ?: ?(?:int|float) = |[\w.#]++ [-+*/]= )"
)
_LIKE_CODE = re.compile(
    r" {4,}+[^#]| *+(?:~|[\w.#, ]{1,80} ?= ?[^=]*$|[\w.#]++(?:\(| = [\w.#]++\())"
)


def template_of(
    config: ParserConfig, masked_line: bytes, key_digits: dict[int, bytes] | None = None
) -> LineTemplate:
    """With `key_digits`, that of the lines which have these numbers in their keys."""

    def make() -> LineTemplate:
        if (plain := _plain(masked_line)) == masked_line:
            return _make_template(config, masked_line, key_digits)
        return replace(template_of(config, plain, key_digits), width=masked_line.count(b"#"))

    known: Cache[LineTemplate] = config.templates
    key = (masked_line, *key_digits.values()) if key_digits else masked_line
    return known.get(key) or known.make(key, len(masked_line) + 40 * masked_line.count(b"#"), make)


def _plain(masked_line: bytes) -> bytes:
    """Without what differs from line to line and means nothing: a bar's fill, and a last list."""
    if b"%|" in masked_line:
        masked_line = _FILL.sub(b"%||", masked_line)
    if len(masked_line) > _SHORT and (listed := _LAST_LIST.search(masked_line)):
        return masked_line[: listed.start()] + b"[]"
    return masked_line


def _make_template(
    config: ParserConfig, masked_line: bytes, key_digits: dict[int, bytes] | None
) -> LineTemplate:
    template = LineTemplate(masked_line.count(b"#"), int(not masked_line.endswith(b"\r")))
    if _JSON.match(masked_line) and masked_line.rstrip(b" \t\r,").endswith(b"}"):
        return replace(template, parts=[JsonLine()])
    masked = masked_line.decode("utf-8", "replace")
    cleaned = prefixes.clean(masked)
    text = cleaned.text
    template.indent = len(text) - len(text.lstrip())
    if prose.is_prose(text, config):
        template.continues = _CONTINUES_DICT.match(text) is not None
        if "#" in text and _LETTER.search(text):
            template.refusal = "no known key, or a sentence"
        return template
    line = NewLine(config, masked, cleaned, template, key_digits)
    template.border = _BORDER.match(text) is not None
    if not template.border:
        template.parts = _of_table(line) or _of_text(line)
    if template.refusal != _SOURCE_CODE:
        template.remarks = remarks.find(line)
        # Any values on a trial's line are that trial's.
        template.parts = (*trials.find(line), *template.parts)
    return template


def _of_table(line: NewLine) -> Sequence[LinePart]:
    text = line.cleaned.text
    if header := _header(line):
        return [] if line.find_message(0, len(text))[0] else [header]
    cells = _PAIR.finditer(text) if _ROW.match(text) else ()
    pairs = [_pair(line, pair) for pair in cells if pair["key"].strip()]
    return list(filter(None, pairs)) if all(pairs) else []


def _of_text(line: NewLine) -> list[LinePart]:
    text = line.cleaned.text
    heading = find_heading(text, line.config.key_rules)
    headings: list[LinePart] = [heading] if heading else []
    if _QUOTED_CODE.match(text):
        message, _ = line.find_message(0, len(text))
        frame = [message] if message and message.message.part == "frame" else []
        return [*headings, *frame, *line.refuse(_SOURCE_CODE)]
    if code := _STATEMENT.match(text):
        return line.refuse(_SOURCE_CODE) + ([SourceCode()] if code["sure"] else [])
    if untitled := bars.UNTITLED.match(text):
        return untitled_bar(line, untitled)
    if "% [" in text and bars.KEYLESS.search(text):
        return line.refuse("a progress bar with no keys")
    parts = _stretches(line) or headings
    line.template.like_code = bool(parts and _LIKE_CODE.match(line.masked))
    _braces(line, bool(parts))
    return parts


def _header(line: NewLine) -> Header | None:
    if header := find_header(line.masked.rstrip("\r"), line.config):
        return header
    indent = line.template.indent
    prefixed = line.masked[:indent].strip()
    header = find_header(line.cleaned.text[indent:], line.config) if prefixed else None
    return header and header._replace(names=(line.cleaned.text[indent:], line.number(indent)))


def _stretches(line: NewLine) -> list[LinePart]:
    text = line.cleaned.text
    parts: list[LinePart] = []
    start = 0
    for bar in bars.find_bars(text) if line.template.width else ():
        # What stands before a bar is its title, unless it is a whole dict.
        title = max(start, text.rfind("}", start, bar.start()) + 1)
        parts += read_stretch(line, start, title) + titled_bar(line, bar, title)
        start = bar.end()
        if len(parts) > 8:
            break
    return parts + read_stretch(line, start, len(text))


def _pair(line: NewLine, row: re.Match[str]) -> KeyValueRow | None:
    key, value = row["key"].strip(), row["value"].strip().lower()
    if not value and key.endswith("/"):
        item = None
    elif value == "#" and _LETTER.search(key):
        item = line.field("", row.start("value"))
    elif value in ("nan", "inf", "-inf") and _LETTER.search(key):
        item = Field("", (), float(value))
    else:
        return None
    indented = item is not None and row["key"].startswith(" ")
    return KeyValueRow(line.unmask_key(key, row.start("key")), indented, item)


def _braces(line: NewLine, has_parts: bool) -> None:
    template, text = line.template, line.cleaned.text
    opens: list[str] = []
    for brace in _BRACE.finditer(text) if "{" in text or "}" in text else ():
        if brace[0] != "}":
            opens.append(brace["key"] or "")
        elif opens:
            opens.pop()
        else:
            template.closes += 1
    if line.cleaned.is_dict or text.endswith("{"):
        template.opens = opens[: limits.NESTING]
    template.continues = _CONTINUES_DICT.match(text) is not None
    template.not_metrics |= "[{" in text
    lone = template.indent and len(template.fields) == 1  # It may stand under a heading.
    if not (has_parts or template.opens or template.continues or lone):
        template.fields, template.key_digit_places = (), ()
