"""Works out once what to do with all the lines with one masked form."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import TYPE_CHECKING

from monitor.parse import limits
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

if TYPE_CHECKING:
    from monitor.parse.config import ParserConfig

#: Lines that quote source code or shell commands say nothing of their own.
_QUOTED_CODE = re.compile(r'^ *+(?:File "|raise |print\(|logg\w{1,8}\.\w{1,9}\(|\+{1,3} \w)')
_FILL = re.compile(rb"%\|[^|#]{1,400}\|")
_LAST_LIST = re.compile(rb"\[(?:[^\[\]{}:=,]{1,40}+,){16}[^\[\]{}:=]*+\]?$")
_SHORT = 100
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


def template_of(config: ParserConfig, masked_line: bytes) -> LineTemplate:
    def make() -> LineTemplate:
        if (plain := _plain(masked_line)) == masked_line:
            return make_template(config, masked_line)
        return replace(template_of(config, plain), width=masked_line.count(b"#"))

    known = config.templates
    template: LineTemplate = known.get(masked_line) or known.make(
        masked_line, _size(masked_line), make
    )
    return template


def _plain(masked_line: bytes) -> bytes:
    """Without what differs from line to line and means nothing: a bar's fill, and a last list."""
    if b"%|" in masked_line:
        masked_line = _FILL.sub(b"%||", masked_line)
    if len(masked_line) > _SHORT and (listed := _LAST_LIST.search(masked_line)):
        return masked_line[: listed.start()] + b"[]"
    return masked_line


def with_key_digits(
    config: ParserConfig, general: LineTemplate, masked_line: bytes, digits: list[bytes]
) -> LineTemplate:
    """The template of the lines that have these numbers in their keys."""

    def make() -> LineTemplate:
        by_place = dict(zip(general.key_digit_places, map(bytes.decode, digits), strict=True))
        return make_template(config, _plain(masked_line), by_place)

    known, key = config.templates, (masked_line, *digits)
    template: LineTemplate = known.get(key) or known.make(key, _size(masked_line), make)
    return template


def _size(masked_line: bytes) -> int:
    return len(masked_line) + 40 * masked_line.count(b"#")


def make_template(
    config: ParserConfig, masked_line: bytes, key_digits: dict[int, str] | None = None
) -> LineTemplate:
    template = LineTemplate(masked_line.count(b"#"), int(not masked_line.endswith(b"\r")))
    if _JSON.match(masked_line) and masked_line.rstrip(b" \t\r,").endswith(b"}"):
        template.parts, template.active = (JsonLine(),), True
        return template
    line = masked_line.decode("utf-8", "replace")
    cleaned = prefixes.clean(line)
    text = cleaned.text
    template.indent = len(text) - len(text.lstrip())
    if prose.is_prose(text, config):
        template.continues = _CONTINUES_DICT.match(text) is not None
        template.refusal = (
            "no known key, or a sentence" if "#" in text and _LETTER.search(text) else ""
        )
        return template
    _fill(NewLine(config, line, cleaned, template, key_digits))
    template.remarks = remarks.find(line, text, template)
    if template.refusal != "source code" and (trial := trials.find(line, text)):
        template.parts = (trial, *template.parts)  # Any values on the line are that trial's.
    template.active = bool(template.parts or template.opens)
    return template


def _fill(line: NewLine) -> None:
    template, text = line.template, line.cleaned.text
    if _BORDER.match(text):
        template.border = True
    elif header := _header(line):
        template.parts = () if line.event_match(0, len(text)) else (header,)
    elif _ROW.match(text):
        pairs = [_pair(line, pair) for pair in _PAIR.finditer(text) if pair["key"].strip()]
        template.parts = tuple(filter(None, pairs)) if all(pairs) else ()
    if template.border or template.parts:
        return
    heading = find_heading(text, line.config.key_rules)
    if _QUOTED_CODE.match(text):
        template.parts, template.refusal = (heading,) if heading else (), "source code"
        if (known := line.event_match(0, len(text))) and known[0].pattern.part == "frame":
            template.parts += (known[0],)
    elif code := _STATEMENT.match(text):
        template.parts, template.refusal = (
            (SourceCode(),) if code["sure"] else (),
            "source code",
        )
    elif untitled := bars.UNTITLED.match(text):
        template.parts = tuple(untitled_bar(line, untitled))
    elif "% [" in text and bars.KEYLESS.search(text):
        template.refusal = "a progress bar with no keys"
    else:
        template.parts = tuple(_stretches(line)) or ((heading,) if heading else ())
        template.like_code = bool(template.parts and _LIKE_CODE.match(line.masked))
        _braces(line)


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
    indented = row["key"].startswith(" ")
    if not value and key.endswith("/"):
        return KeyValueRow(line.unmask_key(key, row.start("key")), False, None)
    if not _LETTER.search(key):
        return None
    if value == "#":
        item = Field("", ((line.number(row.start("value")), 1.0),))
    elif value in ("nan", "inf", "-inf"):
        item = Field("", (), float(value))
    else:
        return None
    return KeyValueRow(line.unmask_key(key, row.start("key")), indented, item)


def _braces(line: NewLine) -> None:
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
        template.opens = tuple(opens[: limits.NESTING])
    template.continues = _CONTINUES_DICT.match(text) is not None
    template.not_metrics |= "[{" in text
    lone = template.indent and len(template.fields) == 1  # It may stand under a heading.
    if not (template.parts or template.opens or template.continues or lone):
        template.fields, template.key_digit_places = (), ()
