"""Reads a JSON document entry by entry, so that half of one is as good as its entries so far."""

import re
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
#: A string ends at its line's end at the latest, so that one stray quote spoils no more.
_TOKEN = re.compile(rb'[\[\]{}]|"(?:[^"\\\n]|\\.)*+(?P<end>"|\\?\n)?')
_LIST_NAME = re.compile(rb'"([^"]{1,80})"[\s|]*+:[\s|]*+$')


@stateful
class JsonDocumentFormat(FileFormat):
    """An entry is an object in a list. The rest of the document is read when it closes."""

    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        self.name, self._sink, self._path = "json", sink, path
        self._begun = False
        self._unread = b""  # An unfinished string.
        self._open = bytearray()  # The brackets around the entry.
        self._depth = 0  # Inside the entry.
        self._entry = bytearray()
        self._frame = bytearray()
        self._too_large = False
        self._list = ""
        self._entries = 0

    @staticmethod
    def sniff(path: str, head: bytes, complete: bool) -> bool | None:
        return bool(_START.match(PREAMBLE.sub(b"", head, 1)))

    @staticmethod
    def source(path: str) -> str:
        return PurePath(path).name  # Each checkpoint has a copy.

    def feed(self, piece: bytes) -> None:
        if not self._begun:
            piece, self._begun = PREAMBLE.sub(b"", piece, 1), True
        data, self._unread = self._unread + piece, b""
        done, end = 0, len(data)
        for token in _TOKEN.finditer(data):
            start = token.start()
            mark = data[start]
            if mark == ord('"'):
                if token["end"] is None:
                    end = start
                    break
            elif self._depth:
                self._depth += 1 if mark in b"[{" else -1
                if not self._depth:
                    self._keep(self._entry, data[done : start + 1])
                    done = start + 1
                    self._guarded(self._entry, True)
            else:
                self._keep(self._frame, data[done:start])
                done = start + self._bracket(mark)
        self._keep(self._entry if self._depth else self._frame, data[done:end])
        self._unread = data[end:]
        if len(self._unread) > limits.ENTRY_BYTES:
            self._unread, self._too_large = b'"', True

    def _bracket(self, mark: int) -> int:
        """Follow a bracket of the frame. Returns 0 if it begins an entry, else 1."""
        if mark == ord("{") and self._open.endswith(b"["):
            self._depth = 1
            return 0
        if mark == ord("["):
            name = _LIST_NAME.search(self._frame[-160:])
            self._list = name[1].decode(errors="replace") if name else ""
        if not self._open:
            self._frame.clear()
        self._keep(self._frame, bytes([mark]))
        if mark in b"[{":
            if len(self._open) < limits.ENTRY_BYTES:
                self._open.append(mark)
        elif self._open:
            self._open.pop()
            if not self._open:
                self._guarded(self._frame, False)
        return 1

    def _keep(self, piece: bytearray, data: bytes) -> None:
        if piece is self._frame and data not in (b"[", b"{"):
            between_entries = self._entries and not data.strip(b", \t\r\n|")
            if between_entries or not self._open:
                return
        if len(piece) + len(data) > limits.ENTRY_BYTES:
            self._too_large = True
        else:
            piece += data

    def _guarded(self, piece: bytearray, is_entry: bool) -> None:
        try:
            if self._too_large:
                raise limits.SkippedError("large_entry")
            if is_entry:
                self._entries += 1
                self._sink.count_lines(1)
                self._put(parse_json(piece))
            elif self._entries:
                self._read_ending(piece)
            else:
                self._read_whole(parse_json(piece))
        except limits.SkippedError as error:
            self._sink.unreadable(error.args[0])
        piece.clear()
        self._too_large = False

    def _put(self, data: dict[str, Any], alone: bool = False) -> None:
        """An object that is `alone` holds settings, unless it has a step and a loss or reward."""
        entry = EntryBuilder()
        entry.kind = self._list
        entry.add_json(data)
        built = entry.build(self._sink.config, "data")
        if not alone or built.schema.kind is STEPPED:
            self._sink.entry(built)

    def _read_ending(self, frame: bytearray) -> None:
        """The Hugging Face Trainer's state says how far the run is, of how many steps."""
        found = dict(re.findall(rb'"(global_step|max_steps)": ?(\d{1,15})', frame))
        step, total = int(found.get(b"global_step", 0)), int(found.get(b"max_steps", 0))
        if step and total:
            name = f"checkpoint-{step}"
            self._sink.event(CheckpointSaved(name=name, saved_step=step, source=self._path))
        if step >= (self._sink.step or 0) and step and total:
            self._sink.event(StepsPlanned(total=total, unfinished=step < total))
            if step >= total:
                self._sink.event(JobFinished(reason="the last planned step"))
        self._entries = 0

    def _read_whole(self, data: Any) -> None:
        """With no list of entries, there is a list for each key, an entry for each step, or one."""
        if not isinstance(data, dict):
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
