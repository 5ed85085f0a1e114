"""Which entries of a file that is written again are new.

Its bytes may differ while its entries are the same: a document has a count at its top, and a table
gains a column.
"""

import math
from array import array
from zlib import crc32

from monitor.core.snapshot import stateful

_LATEST_ENTRIES, _MOST_ENTRY_MARKS = 1024, 4096


@stateful
class SeenEntries:
    """The entries of a file that is rewritten, or saved again elsewhere, as checksums."""

    def __init__(self) -> None:
        self._count = 0
        self._latest = array("I")  # The checksums of the last entries.
        self._marks, self._stride = bytearray(), 1  # One byte for every `_stride`th entry.
        self._first_nonfinite: int | None = None
        self._first = 0  # The checksum of the first entry of the latest copy,
        self._start = 0  # and its place, which is past 0 if the file keeps only the last entries.
        self._rerun = False

    def expect_rerun(self) -> None:
        """If the next copy begins as the last one did, it is another job's all the same."""
        self._rerun = True

    def is_new(self, index: int, values: dict[str, float]) -> bool:
        """`index` counts the entries of this copy from 0."""
        numbers = _telling(values)
        checksum = crc32(array("d", numbers))
        if index == 0:
            self._begin_copy(checksum)
        place = self._start + index
        finite = math.isfinite(sum(numbers))
        if place < self._count:
            if self._agrees(place, checksum, finite):
                return False
            self._forget_from(place)
        self._add(checksum, finite)
        return True

    def _begin_copy(self, checksum: int) -> None:
        if checksum == self._first:
            if self._rerun:
                self._forget_from(self._start)
        elif checksum in self._latest:
            self._start = self._count - len(self._latest) + self._latest.index(checksum)
        else:
            self._start = 0
            self._forget_from(0)
        self._first, self._rerun = checksum, False

    def _agrees(self, place: int, checksum: int, finite: bool) -> bool:
        if self._count - place <= len(self._latest):
            return self._latest[place - self._count] == checksum
        if not place % self._stride:
            return self._marks[place // self._stride] == checksum & 0xFF
        return finite or (self._first_nonfinite is not None and self._first_nonfinite <= place)

    def _forget_from(self, place: int) -> None:
        del self._latest[max(len(self._latest) - (self._count - place), 0) :]
        del self._marks[-(-place // self._stride) :]
        self._count, self._stride = place, self._stride if place else 1
        if (self._first_nonfinite or 0) >= place:
            self._first_nonfinite = None

    def _add(self, checksum: int, finite: bool) -> None:
        if not finite and self._first_nonfinite is None:
            self._first_nonfinite = self._count
        if not self._count % self._stride:
            self._marks.append(checksum & 0xFF)
            if len(self._marks) > _MOST_ENTRY_MARKS:
                self._marks, self._stride = self._marks[::2], 2 * self._stride
        self._latest.append(checksum)
        del self._latest[:-_LATEST_ENTRIES]
        self._count += 1


def _telling(values: dict[str, float]) -> list[float]:
    """What an entry is known by. Its other values may be filled in later, as by an evaluation."""
    central = [values[role] for role in ("loss", "reward") if role in values]
    if central or "step" in values:
        return [values.get("step", -1.0), *central]
    return [value for _, value in sorted(values.items())]
