"""Counts towards a total, such as `batch 3/50`, in what a job prints between two steps."""

import re

from monitor.core.events import Counted
from monitor.core.snapshot import stateful

_COUNT = re.compile(rb"(?<![\d/.])(\d{1,9})(?: ?(?:/|of) *(\d{1,9})(?![\d/])|%\|)")
_WORD = re.compile(rb"[A-Za-z]+")
_LAST_BYTES, _MOST_LOOPS = 2048, 64


@stateful
class Counts:
    def __init__(self) -> None:
        self._highest: dict[int, int] = {}  # By total.
        self._latest: dict[int, int] = {}
        self._loops: set[tuple[int, bytes]] = set()  # Each total, with the words before it.

    def read(self, text: bytes) -> Counted | None:
        """A loop that comes round again, as an actor's does, is no progress the second time."""
        moved = further = False
        for line in text[-_LAST_BYTES:].splitlines():
            for found in _COUNT.finditer(line):
                count, total = int(found[1]), int(found[2] or 100)
                if count < self._latest.get(total, total + 1):
                    self._begin(count, total, b"".join(_WORD.findall(line, 0, found.start())))
                if count <= total and total in self._highest:
                    moved |= count != self._latest.get(total, count)
                    further |= count > self._highest[total]
                    self._latest[total] = count
                    self._highest[total] = max(count, self._highest[total])
        return Counted(towards_total=further) if moved else None

    def _begin(self, count: int, total: int, words: bytes) -> None:
        if (total, words) not in self._loops and len(self._loops) < _MOST_LOOPS:
            self._loops.add((total, words))
            self._highest[total] = count
