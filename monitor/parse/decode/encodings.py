"""Undoes gzip and text encodings, a piece at a time."""

import zlib
from collections.abc import Iterator

import webencodings

from monitor.core.snapshot import stateful

GZIP_MAGIC = b"\x1f\x8b\x08"
_PIECE = 1 << 17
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
        return str(self._decoder.decode(data, last)).encode().replace(b"\0", b"")


@stateful
class Gunzip:
    """Inflates in bounded pieces, member after member.

    zlib's state cannot be saved, so a file that was snapshotted half read counts as damaged.
    """

    TRANSIENT = ("_inflater",)

    def __init__(self) -> None:
        self._inflater: zlib._Decompress | None = None
        self.in_member = self.is_broken = False

    def feed(self, data: bytes) -> Iterator[tuple[bytes, bytes]]:
        """Each piece, with what is then left of `data`. It stops for good at any damage."""
        self.is_broken |= self.in_member and self._inflater is None
        while not self.is_broken:
            if not (self.in_member and self._inflater):
                if not (data := data.lstrip(b"\0")):
                    return
                self._inflater = zlib.decompressobj(16 + zlib.MAX_WBITS)
            try:
                piece = self._inflater.decompress(data, _PIECE)
            except zlib.error:
                self.is_broken = True
                self._inflater = None  # It is large, and a cutter has one for each plain file.
                return
            self.in_member = not self._inflater.eof
            data = self._inflater.unconsumed_tail if self.in_member else self._inflater.unused_data
            yield piece, data
            if not data and len(piece) < _PIECE:
                return


class GzipCutter(Gunzip):
    """Cuts a file's bytes into pieces that each inflate to little. Gzip can grow a thousandfold."""

    def cut(self, data: bytes) -> Iterator[bytes]:
        """The next bytes of the file, unchanged. What is not gzip stays in one piece."""
        size = 0
        for piece, rest in self.feed(data):
            size += len(piece)
            if size >= _PIECE and len(rest) < len(data):
                yield data[: len(data) - len(rest)]
                data, size = rest, 0
        if data:
            yield data
