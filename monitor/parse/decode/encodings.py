"""Undoes gzip and text encodings, a piece at a time."""

import zlib
from collections.abc import Iterator

import webencodings

from monitor.core.snapshot import stateful
from monitor.parse.limits import SkipCounter

GZIP_MAGIC = b"\x1f\x8b\x08"
_GZIP = 16 + zlib.MAX_WBITS
_PIECE = 1 << 20
_CUT = 1 << 17
_KEPT = 4


@stateful
class Transcoder:
    """To UTF-8 from what a byte order mark names, without the NULs that pad a truncated file."""

    TRANSIENT = ("_decoder",)

    def __init__(self) -> None:
        self._decoder: webencodings.IncrementalDecoder | None = None
        self._read = b""  # The first bytes and the last, which bring a new decoder to this place.

    def feed(self, data: bytes, last: bool) -> bytes:
        if self._decoder is None:
            self._decoder = webencodings.IncrementalDecoder("utf-8")
            self._decoder.decode(self._read)
        read = self._read + data
        self._read = read[:_KEPT] + read[max(len(read) // 2 * 2 - _KEPT, _KEPT) :]
        text: str = self._decoder.decode(data, last)
        return text.encode().replace(b"\0", b"")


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
