"""Counts towards a total, such as `batch 3/50`, in what a job prints between two steps."""

import re

from monitor.core.events import Counted
from monitor.core.snapshot import stateful

_COUNT = re.compile(rb"(?<![\d/.])(\d{1,9})(?: ?(?:/|of) *(\d{1,9})(?![\d/])|%\|)")
_LAST_BYTES, _MOST_TOTALS = 2048, 64


@stateful
class Counts:
    def __init__(self) -> None:
        self._highest: dict[int, int] = {}  # By total.
        self._latest: dict[int, int] = {}

    def read(self, text: bytes) -> Counted | None:
        """A loop that comes round again, as an actor's does, is no progress the second time."""
        moved = further = False
        for found in _COUNT.finditer(text[-_LAST_BYTES:]):
            count, total = int(found[1]), int(found[2] or 100)
            if count <= total and (total in self._latest or len(self._latest) < _MOST_TOTALS):
                moved |= count != self._latest.get(total, count)
                further |= count > self._highest.setdefault(total, count)
                self._latest[total], self._highest[total] = count, max(count, self._highest[total])
        return Counted(towards_total=further) if moved else None
