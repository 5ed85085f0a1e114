"""Whether a file that is written again continues, repeats or replaces what was read of it.

Checksums of what was read are kept. New content repeats the old for as long as it agrees with
them, continues it once it has agreed to the old end, and replaces it from the first difference.
Bytes are compared first. Where they differ, the entries in them may still be the same: a document
has a count at its top, and a table gains a column.
"""

import math
import struct
from collections.abc import Callable, Iterable, Iterator
from enum import Enum
from typing import NamedTuple
from zlib import crc32

from monitor.core.snapshot import stateful

#: A mark is the checksum of up to so many bytes before an offset.
WINDOW = 256
_FIRST_MARK, _MOST_MARKS = 32, 64
#: Only time tells a copy from a job that writes the same text. A copy may pause for so long, and
#: longer in the middle of a line, where jobs seldom stop. It writes at least so fast.
_PAUSE_SECONDS, _MID_LINE_SECONDS, _COPY_BYTES_PER_SECOND = 10, 60, 1e6
_LATEST_ENTRIES, _MOST_ENTRY_MARKS = 1024, 4096


class Verdict(Enum):
    REPEATS = "so far, it is what was read; a copy may be under way"
    RERUN = "it is the start of what was read, and goes on as another job's"
    REPLACES = "it is other bytes, whose entries are yet to be compared"


class Comparison(NamedTuple):
    verdict: Verdict
    repeated: int  #: So many of the first bytes are known to have been read before.


def marked(marks: str, length: int, before: bytes, data: bytes) -> str:
    """The marks once `data` follows `length` bytes, of which `before` are the last."""
    end = length + len(data)
    stride = _stride(end)
    doublings = (1 << bits for bits in range(length.bit_length(), stride.bit_length() - 1))
    offsets = [at for at in doublings if _FIRST_MARK <= at <= end]
    offsets += range(length - length % stride + stride, end + 1, stride)
    if not offsets:
        return marks
    if stride != _stride(length):
        marks = _joined(each for each in _each(marks) if _is_kept(each[0], stride))
    text, base = before + data, length - len(before)
    new = ((at, _mark(text[max(at - WINDOW, 0) - base : at - base])) for at in offsets)
    return f"{marks} {_joined(new)}".lstrip()


def compare(
    marks: str, length: int, read: Callable[[int, int], bytes], size: int, waited: float
) -> Comparison:
    """Judge `size` bytes that do not hold all the `length` that were read, and so do not continue.

    `read` takes an offset and a count. The file has been like that for `waited` seconds.
    """
    repeated = 0
    for at, mark in _each(marks):
        if at > size:
            break
        if _mark(read(max(at - WINDOW, 0), min(at, WINDOW))) != mark:
            went_back = size < length - 2 * WINDOW and size <= 2 * repeated
            return Comparison(Verdict.RERUN if went_back else Verdict.REPLACES, repeated)
        repeated = at
    if size >= length or not marks:
        return Comparison(Verdict.REPLACES, repeated)
    pause = _PAUSE_SECONDS if size and read(size - 1, 1) == b"\n" else _MID_LINE_SECONDS
    in_time = waited < pause + size / _COPY_BYTES_PER_SECOND
    return Comparison(Verdict.REPEATS if in_time else Verdict.RERUN, repeated)


def _stride(length: int) -> int:
    return max(_FIRST_MARK, 1 << (length // _MOST_MARKS).bit_length())


def _is_kept(offset: int, stride: int) -> bool:
    return not offset % stride or offset.bit_count() == 1


def _joined(marks: Iterable[tuple[int, int]]) -> str:
    return " ".join(f"{at:x}:{mark:x}" for at, mark in marks)


def _each(marks: str) -> Iterator[tuple[int, int]]:
    for pair in marks.split():
        at, _, mark = pair.partition(":")
        yield int(at, 16), int(mark, 16)


def _mark(window: bytes) -> int:
    return crc32(window) & 0xFFFF


@stateful
class EntryHistory:
    """The entries of a file that is rewritten, or saved again elsewhere, as checksums."""

    def __init__(self) -> None:
        self._count = 0
        self._latest = bytearray()  # Four bytes for each of the last entries.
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
        checksum = crc32(struct.pack(f"{len(numbers)}d", *numbers))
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
        if checksum != self._first:
            latest = [each for (each,) in struct.iter_unpack("I", self._latest)]
            if checksum in latest:
                self._start = self._count - len(latest) + latest.index(checksum)
            else:
                self._start = 0
                self._forget_from(0)
        elif self._rerun:
            self._forget_from(self._start)
        self._first, self._rerun = checksum, False

    def _agrees(self, place: int, checksum: int, finite: bool) -> bool:
        if (at := len(self._latest) - 4 * (self._count - place)) >= 0:
            return self._latest[at : at + 4] == struct.pack("I", checksum)
        if not place % self._stride:
            return self._marks[place // self._stride] == checksum & 0xFF
        return finite or (self._first_nonfinite is not None and self._first_nonfinite <= place)

    def _forget_from(self, place: int) -> None:
        del self._latest[max(len(self._latest) - 4 * (self._count - place), 0) :]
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
        self._latest += struct.pack("I", checksum)
        del self._latest[: -4 * _LATEST_ENTRIES]
        self._count += 1


def _telling(values: dict[str, float]) -> list[float]:
    """What an entry is known by. Its other values may be filled in later, as by an evaluation."""
    central = [values[role] for role in ("loss", "reward") if role in values]
    if central or "step" in values:
        return [values.get("step", -1.0), *central]
    return [value for _, value in sorted(values.items())]
