"""Finding where a log went when it was rotated, and which copies came after it."""

import contextlib
import errno
import functools
import logging
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from monitor.formatting import printable
from monitor.naming import rotation
from monitor.tail.handle import FileHandle, GzipFileHandle
from monitor.tail.links import RefusedLinkError, resolve
from monitor.tail.permissions import User
from monitor.tail.position import Position

_SLACK_NS = 2_000_000_000  # Copying and compressing may round a file's time down.
_SAMPLE = 4096
_TRIES, _RETRY_SECONDS = 5, 0.02


class _Sibling(NamedTuple):
    path: str
    inode: int
    mtime_ns: int
    order: tuple[int, str] | None  #: Its place among the rotated copies, if it is named as one.
    namesake: bool  #: Its name begins with the log's.
    makers: tuple[User, ...]  #: Whose links lead to its folder.

    def open(self) -> FileHandle:
        compressed = self.order and self.path.endswith(".gz")
        try:
            file = (GzipFileHandle if compressed else FileHandle)(self.path, self.makers)
        except RefusedLinkError as error:
            _warn_once(f"{self.path}: {error.strerror}")
            raise
        if file.inode != self.inode:
            file.close()
            raise OSError(errno.EAGAIN, "It is being rotated")
        return file


@functools.lru_cache(1024)
def _warn_once(text: str) -> None:
    logging.getLogger("monitor.runs").warning("cannot read %s", printable(text))


def _siblings(path: str, position: Position) -> list[_Sibling]:
    """The files beside `path` that are named after it or have its inode, and are not older."""
    found = resolve(path)
    folder, name = os.path.split(found.path)
    try:
        with os.scandir(folder) as scan:
            entries = {
                entry.name: entry
                for entry in scan
                if entry.name != name
                and (entry.name.startswith(name) or entry.inode() == position.inode)
                and entry.is_file()
            }
    except (FileNotFoundError, NotADirectoryError, PermissionError):
        return []
    siblings = []
    for other, entry in entries.items():
        status, rotated = entry.stat(), rotation(other)
        half_compressed = other.endswith(".gz") and other.removesuffix(".gz") in entries
        if status.st_mtime_ns >= position.mtime_ns - _SLACK_NS and not half_compressed:
            order = rotated[1] if rotated and rotated[0] == name else None
            siblings.append(
                _Sibling(
                    entry.path,
                    status.st_ino,
                    status.st_mtime_ns,
                    order,
                    other.startswith(name),
                    found.makers,
                )
            )
    return siblings


def _opened(sibling: _Sibling) -> Iterator[FileHandle]:
    """Gives the file once, or not at all if it is private, and closes it afterwards."""
    with contextlib.suppress(PermissionError), contextlib.closing(sibling.open()) as file:
        yield file


def _holder(siblings: list[_Sibling], position: Position) -> _Sibling | None:
    """The one that holds what was read. With nothing read, inode and name must tell."""

    def unlikeliness(sibling: _Sibling) -> tuple[bool, bool, int]:
        """Several may share a banner. Ours is the first to be finished after we read it."""
        since = sibling.mtime_ns - position.mtime_ns
        return sibling.inode != position.inode, since < 0, abs(since)

    for sibling in sorted(siblings, key=unlikeliness):
        if position.length or (sibling.inode == position.inode and sibling.namesake):
            for file in _opened(sibling):
                if position.is_in(file):
                    return sibling
    return None


def find_moved(path: str, position: Position) -> FileHandle | None:
    """The renamed or copied file in which reading goes on."""
    holder = _holder(_siblings(path, position), position)
    return holder.open() if holder else None


def was_copied_away(path: str, position: Position, live: FileHandle) -> bool:
    """Whether what was read is now in a rotated copy, though the live file begins the same."""
    newer = [s for s in _siblings(path, position) if s.order and s.mtime_ns > position.mtime_ns]
    holder = _holder(newer, position)
    return any(not _is_start_of(copy, live) for copy in _opened(holder)) if holder else False


def find_next(
    path: str, position: Position, live: FileHandle | None
) -> tuple[bool, FileHandle | None]:
    """Whether the finished file is still around, and the oldest unread copy after it."""
    siblings = _siblings(path, position)
    holder = _holder(siblings, position)
    for order, copy in sorted((s.order, s) for s in siblings if s.order and s != holder):
        if holder and holder.order:
            later = order > holder.order
        else:
            later = copy.mtime_ns > position.latest_ns
        for file in _opened(copy) if later else ():
            start = file.content_start()
            sample = file.read(start, _SAMPLE)
            # With no holder, a copy that starts the same was made a moment before our last read.
            ours = not holder and position.length and position.same_head(file)
            if sample and not ours and not (live and _is_start_of(file, live)):
                return bool(holder), copy.open()
    return bool(holder), None


def copies_before(path: str, position: Position, holder: FileHandle | None) -> Iterator[FileHandle]:
    """The rotated copies that are older than the file which has the position, oldest first."""
    copies = sorted((s.order, s) for s in _copies(path) if s.order)
    opened = ((copy, file) for _, copy in copies for file in _opened_wherever(path, copy))
    is_copy = holder is not None and any(copy.inode == holder.inode for _, copy in copies)
    for copy, file in opened:
        if holder and copy.inode == holder.inode:
            return
        if is_copy or (
            copy.mtime_ns <= position.latest_ns and not (holder and _is_start_of(file, holder))
        ):
            yield file


def _copies(path: str) -> list[_Sibling]:
    """All the rotated copies. A rotation that renames one as it is listed is waited out."""
    for _ in range(_TRIES):
        with contextlib.suppress(FileNotFoundError):
            return [each for each in _siblings(path, Position()) if each.order]
        time.sleep(_RETRY_SECONDS)
    return []


def _opened_wherever(path: str, copy: _Sibling) -> Iterator[FileHandle]:
    """Like `_opened`, for a copy that a later rotation may have renamed or compressed."""
    for _ in range(_TRIES):
        try:
            file = copy.open()
        except PermissionError:
            return
        except (FileNotFoundError, BlockingIOError):
            time.sleep(_RETRY_SECONDS)
            # Compressing gives it another inode, and keeps its time.
            same = [each for each in _copies(path) if each.mtime_ns == copy.mtime_ns]
            copy = min(same, key=lambda each: each.inode != copy.inode, default=copy)
        else:
            with contextlib.closing(file):
                yield file
            return


def _is_start_of(copy: FileHandle, live: FileHandle) -> bool:
    """Whether it is a copy of the live file, which has yet to be truncated."""
    offset = max(copy.size - _SAMPLE, 0)
    size = copy.size - offset
    return type(copy) is FileHandle and copy.read(offset, size) == live.read(offset, size)
