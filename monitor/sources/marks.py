"""Checksums from all along a log, which tell how much of it a rewritten file repeats.

They are stored, and so are text: `OFFSET:CHECKSUM` in hexadecimal, with spaces between.
"""

from collections.abc import Callable
from zlib import crc32

#: A mark is the checksum of up to so many bytes before an offset.
WINDOW = 256
#: Marks lie at each power of two from the first, and at no more than so many even strides.
_FIRST_MARK, _MOST_MARKS = 32, 64


def extended(marks: str, length: int, before: bytes, data: bytes) -> str:
    """The marks once `data` follows `length` bytes, of which `before` are the last."""
    end = length + len(data)
    stride = _stride(end)
    doublings = (1 << bits for bits in range(length.bit_length(), stride.bit_length() - 1))
    offsets = [at for at in doublings if _FIRST_MARK <= at <= end]
    offsets += range(length - length % stride + stride, end + 1, stride)
    if not offsets:
        return marks
    if stride != _stride(length):
        offset_of = {each: _offset(each) for each in marks.split()}
        marks = " ".join(m for m, at in offset_of.items() if not at % stride or at.bit_count() == 1)
    text, base = before + data, length - len(before)
    new = [_mark(at, text[max(at - WINDOW, 0) - base : at - base]) for at in offsets]
    return " ".join([marks, *new]).lstrip()


def compare(marks: str, read: Callable[[int, int], bytes], size: int) -> tuple[int, bool]:
    """How many of `size` bytes are known to agree with the marks, and whether all of them may.

    `read` takes an offset and a count.
    """
    repeated = 0
    for mark in marks.split():
        if (at := _offset(mark)) > size:
            break
        if _mark(at, read(max(at - WINDOW, 0), min(at, WINDOW))) != mark:
            return repeated, False
        repeated = at
    return repeated, bool(marks)


def _stride(length: int) -> int:
    return max(_FIRST_MARK, 1 << (length // _MOST_MARKS).bit_length())


def _offset(mark: str) -> int:
    return int(mark.partition(":")[0], 16)


def _mark(offset: int, window: bytes) -> str:
    return f"{offset:x}:{crc32(window) & 0xFFFF:x}"
