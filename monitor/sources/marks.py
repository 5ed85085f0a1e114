"""Checksums from all along a log, which tell how much of it a rewritten file repeats.

They are stored, and so are text: `OFFSET:CHECKSUM` in hexadecimal, with spaces between.
"""

from zlib import crc32

from monitor.sources.handle import FileHandle

#: A mark is the checksum of up to so many bytes before an offset.
WINDOW = 256
#: Marks lie at each power of two from the first, and at no more than so many even strides.
_FIRST_BITS, _MOST_MARKS = 5, 64


def extended(marks: str, length: int, before: bytes, data: bytes) -> str:
    """The marks once `data` follows `length` bytes, of which `before` are the last."""
    end, text, base = length + len(data), before + data, length - len(before)
    bits = max(_FIRST_BITS, (end // _MOST_MARKS).bit_length())
    if end >> bits == length >> bits:
        return marks
    offsets = [1 << each for each in range(_FIRST_BITS, bits)]
    offsets += range(1 << bits, end + 1, 1 << bits)
    kept = [mark for mark in marks.split() if _offset(mark) in offsets]
    new = [_mark(at, text[max(at - WINDOW, 0) - base : at - base]) for at in offsets if at > length]
    return " ".join(kept + new)


def compare(marks: str, file: FileHandle, start: int) -> tuple[int, bool]:
    """How many bytes from `start` are known to agree with the marks, and whether all may."""
    repeated = 0
    for mark in marks.split():
        if start + (at := _offset(mark)) > file.size:
            break
        if _mark(at, file.read(start + max(at - WINDOW, 0), min(at, WINDOW))) != mark:
            return repeated, False
        repeated = at
    return repeated, bool(marks)


def _offset(mark: str) -> int:
    return int(mark.partition(":")[0], 16)


def _mark(offset: int, window: bytes) -> str:
    return f"{offset:x}:{crc32(window) & 0xFFFF:x}"
