"""Undoes gzip and text encodings, by content, a piece at a time."""

import codecs
import zlib
from collections.abc import Iterator

from monitor.core.snapshot import stateful
from monitor.parse.limits import SkipCounter

GZIP_MAGIC = b"\x1f\x8b\x08"
_GZIP = 16 + zlib.MAX_WBITS
_PIECE = 1 << 20
_CUT = 1 << 17

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


def encoding(head: bytes) -> tuple[str, int]:
    """The encoding that a file's first bytes show, and the length of its byte order mark."""
    for mark, name in _MARKS:
        if head.startswith(mark):
            return name, len(mark)
    even, odd = head[0:12:2], head[1:12:2]
    if all(even) and odd and not any(odd):
        return "utf-16-le", 0
    if all(odd) and odd and not any(even):
        return "utf-16-be", 0
    return "utf-8", 0


@stateful
class Transcoder:
    """From a file's encoding to UTF-8, without the NULs that a truncated file is padded with."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._rest = b""

    def feed(self, data: bytes) -> bytes:
        if self._name != "utf-8":
            decoder = codecs.getincrementaldecoder(self._name)("replace")
            data = decoder.decode(self._rest + data).encode()
            self._rest = decoder.getstate()[0]
        return data.replace(b"\0", b"") if b"\0" in data else data


@stateful
class Gunzip:
    """Inflates in bounded pieces, member after member.

    zlib's state cannot be saved, so a file that was snapshotted half read counts as damaged.
    """

    TRANSIENT = ("_inflater",)

    def __init__(self, counter: SkipCounter) -> None:
        self._counter = counter
        self._inflater: zlib._Decompress | None = None
        self._in_member = self._broken = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        while not self._broken:
            if not self._in_member:
                if not (data := data.lstrip(b"\0")):
                    return
                self._inflater, self._in_member = zlib.decompressobj(_GZIP), True
            if (inflater := self._inflater) is None:
                return self._give_up()
            try:
                piece = inflater.decompress(data, _PIECE)
            except zlib.error:
                return self._give_up()
            yield piece
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            self._in_member = not inflater.eof
            if not data and len(piece) < _PIECE:
                return

    def close(self) -> None:
        if self._in_member and not self._broken:
            self._give_up()

    def _give_up(self) -> None:
        self._broken = True
        self._counter.unreadable("bad_gzip")


class GzipCutter:
    """Cuts a file's bytes into pieces that each inflate to little. Gzip can grow a thousandfold."""

    def __init__(self) -> None:
        self._inflater: zlib._Decompress | None = None

    def cut(self, data: bytes) -> Iterator[bytes]:
        """The next bytes of the file, unchanged. What is not gzip stays in one piece."""
        while data:
            rest = self._after_piece(data)
            yield data[: len(data) - len(rest)]
            data = rest

    def _after_piece(self, data: bytes) -> bytes:
        rest, size = data, 0
        while rest and (size < _CUT or len(rest) == len(data)):
            if self._inflater is None or self._inflater.eof:
                if not (rest := rest.lstrip(b"\0")) or not GZIP_MAGIC.startswith(rest[:3]):
                    return b""
                self._inflater = zlib.decompressobj(_GZIP)
            inflater = self._inflater
            try:
                size += len(inflater.decompress(rest, _CUT))
            except zlib.error:
                self._inflater = None
                return b""
            rest = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        return rest
