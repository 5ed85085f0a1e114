"""Giving once more what was read of a log, from its oldest rotated copy up to a position."""

from collections.abc import Generator

from monitor.tail.chunk import CHUNK, Chunk
from monitor.tail.handle import FileHandle
from monitor.tail.position import Position
from monitor.tail.rotated import copies_before


def reread(
    path: str, position: Position, holder: FileHandle | None, history: bool
) -> Generator[Chunk, None, None]:
    """`holder` is the file that has the position, if any does. It is closed afterwards."""
    former = Position()
    try:
        for file in copies_before(path, position, holder):
            # With the end of the log lost, the last copy must not make the job look silent.
            at = file.mtime_ns if holder or not position.length else position.mtime_ns
            former = yield from _chunks(file, file.content_start(), None, former, at, history)
        if holder:
            start, end = position.start, position.offset
            yield from _chunks(holder, start, end, former, position.mtime_ns, history)
    finally:
        if holder:
            holder.close()


def _chunks(
    file: FileHandle, start: int, end: int | None, former: Position, at_ns: int, history: bool
) -> Generator[Chunk, None, Position]:
    """Returns what tells whether the next file goes on from this one."""
    offset, opening = start, former
    while data := file.read(offset, CHUNK if end is None else min(end - offset, CHUNK)):
        chunk = Chunk(data, at_ns / 1e9, history=history)
        if offset == start:
            opening = Position().after(b"", data, file)
            if former.length:
                chunk = chunk._replace(restart=not former.goes_on_in(data), rotated=True)
        offset += len(data)
        yield chunk
    return opening
