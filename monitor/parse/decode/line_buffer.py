"""Cuts a stream of bytes into blocks of whole lines, and drops lines that are too long."""

from collections.abc import Iterator

from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.limits import SkipCounter

#: Small enough for the processor's cache, and for no line inside one to be too long.
_BLOCK = 1 << 16


@stateful
class LineBuffer:
    """A carriage return ends a line too, or a progress bar would be one endless line."""

    def __init__(self, counter: SkipCounter, returns: bool = True) -> None:
        self._counter = counter
        self._other_end = b"\r" if returns else b"\n"
        self._rest = bytearray()
        self._dropping = False

    def feed(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _BLOCK):
            piece = data[start : start + _BLOCK]
            end = max(piece.rfind(b"\n"), piece.rfind(self._other_end)) + 1
            if not end:
                self._hold(piece)
                continue
            lines = piece[:end]
            if self._rest or self._dropping:
                ends = lines.find(b"\n"), lines.find(self._other_end)
                first = min(at for at in ends if at >= 0)
                self._hold(lines[:first])
                lines, self._dropping = bytes(self._rest) + lines[first:], False
            self._rest = bytearray(piece[end:])
            yield lines

    def close(self) -> bytes:
        rest, self._rest, self._dropping = self._rest, bytearray(), False
        return bytes(rest) + b"\r" if rest else b""

    def _hold(self, piece: bytes) -> None:
        if not self._dropping:
            self._rest += piece
            if len(self._rest) > limits.LINE_BYTES:
                self._counter.unreadable("long_line")
                self._rest, self._dropping = bytearray(), True
