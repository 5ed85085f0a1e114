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
        self._rest: bytearray | None = bytearray()  # None while a long line is dropped.

    def feed(self, data: bytes) -> Iterator[bytes]:
        for start in range(0, len(data), _BLOCK):
            piece = data[start : start + _BLOCK]
            head = piece.partition(b"\n")[0].partition(self._other_end)[0]
            if self._rest is not None:
                self._rest += head
                if len(self._rest) > limits.LINE_BYTES:
                    self._counter.unreadable("long_line")
                    self._rest = None
            if end := max(piece.rfind(b"\n"), piece.rfind(self._other_end)) + 1:
                lines = bytes(self._rest or b"") + piece[len(head) : end]
                self._rest = bytearray(piece[end:])
                yield lines

    def close(self) -> bytes:
        rest, self._rest = self._rest, bytearray()
        return bytes(rest) + b"\r" if rest else b""
