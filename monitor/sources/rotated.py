"""Finding where a log went when it was rotated, and which copies came after it."""

import contextlib
import errno
import functools
import logging
import os
import time
from collections.abc import Iterator
from typing import NamedTuple

from monitor.core.formatting import printable
from monitor.core.naming import rotation
from monitor.sources.handle import FileHandle, GzipFileHandle
from monitor.sources.links import RefusedLinkError, resolve
from monitor.sources.permissions import User
from monitor.sources.position import Position

_SLACK_NS = 2_000_000_000  # Copying and compressing may round a file's time down.
_SAMPLE = 4096
_TRIES, _RETRY_SECONDS = 5, 0.02


class _Sibling(NamedTuple):
    log: str  #: The path of the log that it lies beside.
    path: str
    inode: int
    mtime_ns: int
    order: tuple[int, str] | None  #: Its place among the rotated copies, if it is named as one.
    namesake: bool  #: Its name begins with the log's.
    makers: tuple[User, ...]  #: Whose links lead to its folder.

    def open(self) -> FileHandle:
        """Under whatever name a later rotation has given it. If it is lost, that is said."""
        sought = self
        for tries in range(_TRIES):
            with contextlib.suppress(FileNotFoundError, BlockingIOError):
                if tries:
                    sought = self._found_again() or sought
                file = sought._open_by_name()
                if file.inode == sought.inode and (tries or file.mtime_ns == sought.mtime_ns):
                    return file
                file.close()
            time.sleep(_RETRY_SECONDS * tries)
        _warn_once(f"{self.path}: it was deleted, or is being rotated all the time")
        raise FileNotFoundError(errno.ENOENT, "A rotated copy of it is gone")

    def _open_by_name(self) -> FileHandle:
        compressed = self.order and self.path.endswith(".gz")
        try:
            return (GzipFileHandle if compressed else FileHandle)(self.path, self.makers)
        except RefusedLinkError as error:
            _warn_once(f"{self.path}: {error.strerror}")
            raise

    def _found_again(self) -> "_Sibling | None":
        """Compressing keeps its time and frees its inode for other files. Writing does neither."""
        siblings = _siblings(self.log, Position(inode=self.inode, mtime_ns=self.mtime_ns))
        same_inode = [each for each in siblings if each.inode == self.inode]
        compressed = [each for each in siblings if each.order and each.path.endswith(".gz")]
        same_time = [each for each in same_inode + compressed if each.mtime_ns == self.mtime_ns]
        return next(iter(same_time + same_inode), None)


@functools.lru_cache(1024)
def _warn_once(text: str) -> None:
    logging.getLogger("monitor.runs").warning("cannot read %s", printable(text))


def _siblings(path: str, position: Position) -> list[_Sibling]:
    """The files beside `path` that are named after it or have its inode, and are not older."""
    found = resolve(path)
    folder, name = os.path.split(found.path)
    files, siblings = _files_beside(folder, name, position.inode), []
    for other, status in files.items():
        rotated = rotation(other)
        half_compressed = other.endswith(".gz") and other.removesuffix(".gz") in files
        if status.st_mtime_ns >= position.mtime_ns - _SLACK_NS and not half_compressed:
            siblings.append(
                _Sibling(
                    path,
                    os.path.join(folder, other),
                    status.st_ino,
                    status.st_mtime_ns,
                    rotated[1] if rotated and rotated[0] == name else None,
                    other.startswith(name),
                    found.makers,
                )
            )
    return siblings


def _files_beside(folder: str, name: str, inode: int) -> dict[str, os.stat_result]:
    """As of one moment: a rotation gives each name to the next file, and would hide one."""

    def inodes() -> dict[str, int]:
        try:
            with os.scandir(folder) as scan:
                return {
                    entry.name: entry.inode()
                    for entry in scan
                    if entry.name != name
                    and (entry.name.startswith(name) or entry.inode() == inode)
                    and entry.is_file()
                }
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return {}

    for _ in range(_TRIES):
        listed = inodes()
        with contextlib.suppress(FileNotFoundError):
            files = {other: os.stat(os.path.join(folder, other)) for other in listed}
            if not listed or inodes() == listed:
                return files
        time.sleep(_RETRY_SECONDS)
    raise OSError(errno.EAGAIN, "It is being rotated")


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
    """The rotated copies that are older than the file which has the position, oldest first.

    They are listed at once, and each is open until the next is asked for.
    """
    copies = [s for _, s in sorted((s.order, s) for s in _siblings(path, Position()) if s.order)]
    inodes = [copy.inode for copy in copies]
    if holder and holder.inode in inodes:
        return _each_opened(copies[: inodes.index(holder.inode)])
    older = _each_opened([copy for copy in copies if copy.mtime_ns <= position.latest_ns])
    return (file for file in older if not (holder and _is_start_of(file, holder)))


def _each_opened(copies: list[_Sibling]) -> Iterator[FileHandle]:
    for copy in copies:
        with contextlib.suppress(FileNotFoundError):  # It has been warned of.
            yield from _opened(copy)


def _is_start_of(copy: FileHandle, live: FileHandle) -> bool:
    """Whether it is a copy of the live file, which has yet to be truncated."""
    offset = max(copy.size - _SAMPLE, 0)
    size = copy.size - offset
    return type(copy) is FileHandle and copy.read(offset, size) == live.read(offset, size)
