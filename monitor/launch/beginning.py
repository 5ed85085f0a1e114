"""Where the job's own part of a file begins. What an earlier job left there is not judged."""

import contextlib
import os
from pathlib import Path
from typing import NamedTuple

from monitor.launch.start import JobStart
from monitor.parse.file_types import might_be_log, why_no_log
from monitor.sources.handle import FileHandle
from monitor.sources.position import Position
from monitor.sources.trackers.sources import row_source

_BLOCK = 4096


class Beginning(NamedTuple):
    position: Position = Position()
    header: bytes = b""  #: Of a table that the job appends to.


def beginning(path: str, start: JobStart) -> Beginning | None:
    """None for what is not a log, or has not been written since the job began."""
    if rows := row_source(path):
        return Beginning() if rows.extent().mtime_ns / 1e9 >= start.at else None
    status = os.stat(path)
    is_new = status.st_size and status.st_mtime >= start.at
    is_output = any(os.path.samestat(status, ours) for ours in start.output)
    if not is_new or is_output or not might_be_log(os.path.basename(path)):
        return None
    with contextlib.closing(FileHandle(path)) as file:
        if why_no_log(Path(path), head := file.read(0, _BLOCK)):
            return None
        old = _old_size(path, status.st_size, start, file)
        before = max(old - _BLOCK, 0)
        last_lines = file.read(before, old - before)
        if not last_lines.endswith((b"\n", b"\r")):
            return Beginning()
        header = b"".join(head.partition(b"\n")[:2]) if path.endswith((".csv", ".tsv")) else b""
        return Beginning(Position(before, before).after(b"", last_lines, file), header)


def _old_size(path: str, size: int, start: JobStart, file: FileHandle) -> int:
    """0 for a file that is new, or has been written anew."""
    if path.endswith((".json", ".gz")):
        return 0
    if path not in start.sizes and os.stat(os.path.dirname(path)).st_mtime < start.at:
        # It is not new, and how long it was is not known.
        place = max(size - _BLOCK, 0)
        return place + file.read(place, _BLOCK).rfind(b"\n") + 1
    return old if (old := start.sizes.get(path, 0)) < size else 0
