"""The order in which `scan` reads a job's files: that of their steps, as they were written."""

import heapq
import math
import os
import re
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

from monitor.core.events import Event
from monitor.core.grouping import grouped
from monitor.core.naming import holds_errors, trial_folder
from monitor.parse import ParserConfig, Reader, Rows
from monitor.sources.joining.parts import Part, PartKind, kind_of

Piece = bytes | Rows
#: A step, and the order among pieces of that step.
_When = tuple[float, int]
#: A file, and its next piece; None when it has ended.
FilePiece = tuple[str, Piece | None]

#: A file is cut into about so many pieces, of no less than that many bytes or rows.
_PIECES, _LEAST_BYTES, _LEAST_ROWS = 1024, 256, 8
#: No more is held back while waiting for a file's next step.
_MOST_HELD = 1 << 24
_CHECKPOINT = re.compile(r"checkpoint-(\d+)/trainer_state\.json$")
_TEXT = (PartKind.LOG, PartKind.TEXT)


def in_step(
    files: Sequence[str], pieces: Callable[[str], Iterator[Piece]], config: ParserConfig
) -> Iterator[FilePiece]:
    """Files of one family follow one another, and the families go side by side.

    What comes after a file's last step, such as an error, waits for all steps of the others.
    """
    lanes = grouped(files, _lane)
    if len(lanes.keys() - {"errors"}) < 2:
        return ((file, piece) for file in files for piece in chain(pieces(file), [None]))
    timed = [_timed(lane, pieces, config) for lane in lanes.values()]
    return (piece for _, piece in heapq.merge(*timed, key=lambda each: each[0]))


def _lane(file: str) -> str:
    path = os.path.abspath(file)
    part = Part(file, path, kind_of(path, False), os.path.dirname(path), "")
    if holds_errors(file):
        return "errors"
    if part.kind is PartKind.EVENTS:  # The folder of a resume differs in its numbers alone.
        return re.sub(r"\d+", "#", part.folder) + str(part.rank)
    return f"{part.family} {part.rank} {trial_folder(path) == part.folder}"


def _timed(
    files: list[str], pieces: Callable[[str], Iterator[Piece]], config: ParserConfig
) -> Iterator[tuple[_When, FilePiece]]:
    for file in files:
        kind, is_last = kind_of(file, False), file == files[-1]
        if kind is PartKind.CHECKPOINTS or holds_errors(file):
            saved = _CHECKPOINT.search(file)
            when = (int(saved[1]) if saved else math.inf, 4 if holds_errors(file) else 1)
            yield from ((when, (file, piece)) for piece in chain(pieces(file), [None]))
            continue
        reader, step, size = Reader(config), -1, 0
        held: list[Piece] = []  # From the latest piece with a step, which may also hold the end.
        is_text = False
        for piece in _cut(file, pieces(file)):
            place = reader.records, reader.step
            reader.feed(file, piece)
            is_text = kind in _TEXT and isinstance(piece, bytes)
            if (reader.records, reader.step) != place or size > _MOST_HELD:
                yield from (((step, -is_text), (file, each)) for each in held)
                held, step, size = [], reader.step or 0, 0
            held.append(piece)
            size += len(piece) if isinstance(piece, bytes) else len(piece.items)
        last = (math.inf if is_last else step, 2 * is_text)
        for rest in (*held, None):
            if isinstance(rest, Rows) and any(isinstance(i, Event) for i in rest.items):
                last = (last[0], 3)  # A tracker's status says less than the console does.
            yield last, (file, rest)


def _cut(file: str, pieces: Iterator[Piece]) -> Iterator[Piece]:
    try:
        size = max(os.path.getsize(file) // _PIECES, _LEAST_BYTES)
    except OSError:
        size = _LEAST_BYTES
    for piece in pieces:
        if isinstance(piece, bytes):
            yield from (piece[at : at + size] for at in range(0, len(piece), size))
            continue
        values = [item for item in piece.items if not isinstance(item, Event)]
        for at in range(0, len(values), _LEAST_ROWS):
            yield Rows(piece.format, values[at : at + _LEAST_ROWS])
        yield piece._replace(items=[item for item in piece.items if isinstance(item, Event)])
