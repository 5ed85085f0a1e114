"""The framing (LevelDB's log format) and the protobuf messages of W&B's run files."""

import struct
import zlib
from collections.abc import Iterator
from typing import Any

from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.formats.protobuf import MessageType, Schema

MAGIC = b":W&B\xe1\xbe"
BLOCK_BYTES = 1 << 15
_HEADER = struct.Struct("<IHB")
_FULL, _FIRST, _MIDDLE, _LAST = _TYPES = range(1, 5)

_SCHEMA: Schema = {
    "Item": [
        ("key", 1, "bytes", False),
        ("nested_key", 2, "bytes", True),
        ("integer", 5, "sint64", False),
        ("number", 6, "double", False),
        ("json", 8, "bytes", False),
        ("value_json", 16, "bytes", False),
    ],
    "Step": [("num", 1, "int64", False)],
    "History": [("item", 1, "Item", True), ("step", 2, "Step", False)],
    "Output": [("is_stdout", 1, "bool", False), ("line", 3, "bytes", False)],
    "Run": [
        ("id", 1, "bytes", False),
        ("group", 6, "bytes", False),
        ("name", 8, "bytes", False),
        ("sweep", 12, "bytes", False),
    ],
    "Exit": [("code", 1, "int32", False), ("not_complete", 3, "bool", False)],
    "Record": [
        ("history", 2, "History", False),
        ("output", 4, "Output", False),
        ("output_raw", 13, "Output", False),
        ("run", 17, "Run", False),
        ("exit", 18, "Exit", False),
        ("preempting", 23, "bytes", False),
    ],
}
_RECORD = MessageType(_SCHEMA, "Record", damage="bad_record")


@stateful
class RecordReader:
    """Joins a file's fragments into records. After damage it goes on at the next block."""

    def __init__(self) -> None:
        self._unread = bytearray()
        self._offset = 0  # In the file, of the first unread byte.
        self._next = len(MAGIC) + 1  # In the file, of the next fragment. A version comes first.
        self._begun: bytearray | None = None  # A record whose last fragment is yet to come.

    def feed(self, piece: bytes, skipped: limits.SkipCounter | None = None) -> Iterator[Any]:
        """The records that `piece` completes."""
        self._unread += piece
        while True:
            try:
                if (fragment := self._fragment()) is None:
                    break
                yield from self._join(*fragment)
            except limits.SkippedError as error:
                self._begun = None
                if skipped:
                    skipped.unreadable(error.args[0])
        done = min(self._next - self._offset, len(self._unread))
        del self._unread[:done]
        self._offset += done

    def _fragment(self) -> tuple[int, bytes] | None:
        if (padding := -self._next % BLOCK_BYTES) < _HEADER.size:
            self._next += padding
        room = BLOCK_BYTES - self._next % BLOCK_BYTES
        at = self._next - self._offset
        start = at + _HEADER.size
        if start > len(self._unread):
            return None
        crc, length, kind = _HEADER.unpack_from(self._unread, at)
        if kind in _TYPES and _HEADER.size + length <= room:
            if start + length > len(self._unread):
                return None
            typed = bytes(self._unread[start - 1 : start + length])
            if zlib.crc32(typed) == crc:
                self._next += _HEADER.size + length
                return kind, typed[1:]
        self._next += room
        raise limits.SkippedError("bad_record")

    def _join(self, kind: int, data: bytes) -> Iterator[Any]:
        if kind in (_FULL, _FIRST):
            self._begun = bytearray()
        if self._begun is None:  # The rest of a record that was skipped.
            return
        self._begun += data
        if len(self._begun) > limits.ENTRY_BYTES:
            raise limits.SkippedError("large_entry")
        if kind in (_FULL, _LAST):
            yield _RECORD.parse(bytes(self._begun))
            self._begun = None
