"""Reads a JSON document entry by entry, so that half of one is as good as its entries so far."""

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from monitor.core.events import CheckpointSaved, JobFinished, StepsPlanned
from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.formats.base import FileFormat, Sink
from monitor.parse.formats.values import PREAMBLE, EntryBuilder, parse_json
from monitor.parse.keys.schema import STEPPED

_GAP = rb"[\s|]*+"  # A copy from a web page has table bars around its lines.
_LISTS = rb"(?:\w{0,20}history|logs?|records|metrics|steps|iterations|entries|data|train\w{0,8})"
#: How a document begins, as against JSON Lines and text.
_START = re.compile(
    _GAP + rb"(?:\[" + _GAP + rb"\{" + _GAP + rb'"'
    rb"|\{[ \t|]*+[\r\n]" + _GAP + rb'"'
    rb'|\{ ?"[^"\n]{1,80}": ?\[ ?-?\d[^\[\]{}\n]*+\], ?"[^"\n]{1,80}": ?\['
    rb'|\{ ?"[^"\n]{1,80}": ?\{ ?"\d+": ?[^{}\n]*+\}, ?"[^"\n]{1,80}": ?\{ ?"\d+":'
    rb'|\{[^\n\[]*?"' + _LISTS + rb'": ?\[ ?\{)'
)
#: The text up to a bracket, or else up to an unfinished string or the end. A string ends at its
#: line's end at the latest, so that one stray quote spoils no more.
_STRETCH = re.compile(rb'((?:[^"\[\]{}]++|"(?:[^"\\\n]|\\.)*+(?:"|\\?\n))*+)([\[\]{}]?)')
_LIST_NAME = re.compile(rb'"([^"]{1,80})"[\s|]*+:[\s|]*+$')


@stateful
class JsonDocumentFormat(FileFormat):
    """An entry is an object in a list. The rest of the document is read when it closes."""

    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        self.name, self._sink, self._path = "json", sink, path
        sink.source = PurePath(path).name  # Each checkpoint has a copy.
        self._begun = False
        self._unread = b""  # An unfinished string.
        self._open = bytearray()  # The brackets around the entry.
        self._depth = 0  # Inside the entry.
        self._entry = bytearray()
        self._frame = bytearray()
        self._list = ""
        self._has_entries = False

    @staticmethod
    def sniff(head: bytes) -> bool:
        return bool(_START.match(PREAMBLE.sub(b"", head, 1)))

    def feed(self, piece: bytes) -> None:
        data = self._unread + piece if self._begun else PREAMBLE.sub(b"", piece, 1)
        self._begun = True
        for stretch in _STRETCH.finditer(data):
            text, bracket = stretch.groups()
            is_gap = self._has_entries and not (self._depth or text.strip(b", \t\r\n|"))
            if self._open and not is_gap:
                self._keep(text)
            if not bracket:
                self._unread = data[stretch.end() :]
                break
            self._follow(bracket)
        if len(self._unread) > limits.ENTRY_BYTES:
            self._keep(self._unread)
            self._unread = b'"'

    def _follow(self, bracket: bytes) -> None:
        if self._depth or (bracket == b"{" and self._open.endswith(b"[")):
            self._depth += bracket in b"[{"
            self._keep(bracket)
            self._depth -= bracket in b"]}"
            if not self._depth:
                self._finish(self._entry, self._read_entry)
        elif bracket in b"[{":
            if bracket == b"[":
                name = _LIST_NAME.search(self._frame[-160:])
                self._list = name[1].decode(errors="replace") if name else ""
            self._keep(bracket)
            if len(self._open) < limits.ENTRY_BYTES:
                self._open += bracket
        elif self._open:
            self._keep(bracket)
            self._open.pop()
            if not self._open:
                read = self._read_ending if self._has_entries else self._read_whole
                self._finish(self._frame, read)
                self._has_entries = False

    def _keep(self, data: bytes) -> None:
        """What is past the limit grows no more."""
        piece = self._entry if self._depth else self._frame
        if len(piece) <= limits.ENTRY_BYTES:
            piece += data

    def _finish(self, piece: bytearray, read: Callable[[bytearray], None]) -> None:
        try:
            if len(piece) > limits.ENTRY_BYTES:
                raise limits.SkippedError("large_entry")
            read(piece)
        except limits.SkippedError as error:
            self._sink.unreadable(error.args[0])
        piece.clear()

    def _read_entry(self, entry: bytearray) -> None:
        self._has_entries = True
        self._sink.count_lines(1)
        self._put(parse_json(entry))

    def _put(self, data: dict[str, Any], alone: bool = False) -> None:
        """An object that is `alone` holds settings, unless it has a step and a loss or reward."""
        entry = EntryBuilder(kind=self._list)
        entry.add_json(data)
        built = entry.build(self._sink.config, "data")
        if not alone or built.schema.kind is STEPPED:
            self._sink.entry(built)

    def _read_ending(self, frame: bytearray) -> None:
        """The Hugging Face Trainer's state says how far the run is, of how many steps."""
        found = dict(re.findall(rb'"(global_step|max_steps)": ?(\d{1,15})', frame))
        step, total = int(found.get(b"global_step", 0)), int(found.get(b"max_steps", 0))
        if not (step and total):
            return
        name = f"checkpoint-{step}"
        self._sink.event(CheckpointSaved(name=name, saved_step=step, source=self._path))
        if step >= (self._sink.step or 0):
            self._sink.event(StepsPlanned(total=total, unfinished=step < total))
            if step >= total:
                self._sink.event(JobFinished(reason="the last planned step"))

    def _read_whole(self, frame: bytearray) -> None:
        """With no list of entries, there is a list for each key, an entry for each step, or one."""
        if not isinstance(data := parse_json(frame), dict):
            return
        self._list = ""
        if data and all(key.isdecimal() and len(key) < 16 for key in data):
            rows = [{"step": int(key), **row} for key, row in data.items() if type(row) is dict]
        elif columns := _columns(data):
            length = max(map(len, columns.values()))
            full = {key: column for key, column in columns.items() if len(column) == length}
            rows = [dict(zip(full, row, strict=True)) for row in zip(*full.values(), strict=True)]
        else:
            rows = [data]
        self._sink.count_lines(len(rows))
        for row in rows:
            self._put(row, alone=len(rows) == 1)


def _columns(data: dict[str, Any], prefix: str = "") -> dict[str, list[Any]]:
    found = {}
    for key, value in data.items():
        if type(value) is dict and all(map(str.isdecimal, value)):  # As pandas saves a column.
            value = list(value.values())
        if type(value) is list and len(value) > 1:
            found[prefix + key] = value
        elif type(value) is dict and prefix.count("/") < 3:
            found |= _columns(value, f"{prefix}{key}/")
    return found
