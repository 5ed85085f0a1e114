"""Finding where a log went when it was rotated, and which copies came after it."""

import contextlib
import errno
import functools
import logging
import os
import time
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, ParamSpec, TypeVar

from monitor.core.formatting import printable
from monitor.core.naming import rotation
from monitor.sources.handle import FileHandle, GzipFileHandle
from monitor.sources.links import RefusedLinkError, resolve
from monitor.sources.permissions import User
from monitor.sources.position import Position

_SLACK_NS = 2_000_000_000  # Copying and compressing may round a file's time down.
_SAMPLE = 4096
_TRIES, _RETRY_SECONDS = 5, 0.02
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


class _Sibling(NamedTuple):
    path: str
    inode: int
    mtime_ns: int
    order: tuple[int, str] | None  #: Its place among the rotated copies, if it is named as one.
    namesake: bool  #: Its name begins with the log's.
    makers: tuple[User, ...]  #: Whose links lead to its folder.


def _as_of_one_moment(look: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """A rotation gives each name to the next file, so a look that it disturbs is begun anew."""

    @functools.wraps(look)
    def repeated(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        for tries in range(_TRIES):
            with contextlib.suppress(FileNotFoundError, BlockingIOError):
                return look(*arguments, **keywords)
            time.sleep(_RETRY_SECONDS * tries)
        raise BlockingIOError(errno.EAGAIN, "It is being rotated")

    return repeated


@_as_of_one_moment
def find_moved(path: str, position: Position) -> FileHandle | None:
    """The renamed or copied file in which reading goes on."""
    return _holder(_siblings(path, position), position)[1]


@_as_of_one_moment
def was_copied_away(path: str, position: Position, live: FileHandle) -> bool:
    """Whether what was read is now in a rotated copy, though the live file begins the same."""
    newer = [s for s in _siblings(path, position) if s.order and s.mtime_ns > position.mtime_ns]
    _, copy = _holder(newer, position)
    return copy is not None and not _is_start_of(copy, live)


@_as_of_one_moment
def find_next(
    path: str, position: Position, live: FileHandle | None
) -> tuple[bool, FileHandle | None]:
    """Whether the finished file is still around, and the oldest unread copy after it."""
    siblings = _siblings(path, position)
    holder, _ = _holder(siblings, position)
    copies = [s for _, s in sorted((s.order, s) for s in siblings if s.order)]
    if holder in copies:
        later = copies[copies.index(holder) + 1 :]
    else:
        later = [each for each in copies if each.mtime_ns > position.latest_ns]
    for _, file in _opened(later):
        # With no holder, a copy that starts the same was made a moment before our last read.
        ours = not holder and position.length and position.same_head(file)
        is_early = live and live.inode != file.inode and _is_start_of(file, live)
        if file.read(file.content_start(), _SAMPLE) and not (ours or is_early):
            return bool(holder), file
    return bool(holder), None


def _siblings(path: str, position: Position) -> list[_Sibling]:
    """The files beside `path` that are named after it or have its inode, and are not older."""
    found = resolve(path)
    folder, name = os.path.split(found.path)
    listed, siblings = _names_beside(folder, name, position.inode), []
    for other in listed:
        file, rotated = os.path.join(folder, other), rotation(other)
        status, order = os.stat(file), rotated[1] if rotated and rotated[0] == name else None
        half_compressed = other.endswith(".gz") and other.removesuffix(".gz") in listed
        if status.st_mtime_ns >= position.mtime_ns - _SLACK_NS and not half_compressed:
            facts = status.st_ino, status.st_mtime_ns, order, other.startswith(name)
            siblings.append(_Sibling(file, *facts, found.makers))
    if listed and _names_beside(folder, name, position.inode) != listed:
        raise BlockingIOError
    return siblings


def _names_beside(folder: str, name: str, inode: int) -> dict[str, int]:
    """Each with its inode."""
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


def _opened(siblings: Iterable[_Sibling]) -> Iterator[tuple[_Sibling, FileHandle]]:
    """Those that are not private."""
    for sibling in siblings:
        compressed = sibling.order and sibling.path.endswith(".gz")
        try:
            file = (GzipFileHandle if compressed else FileHandle)(sibling.path, sibling.makers)
        except PermissionError as error:
            if isinstance(error, RefusedLinkError):
                _warn_once(f"{sibling.path}: {error.strerror}")
            continue
        # Compressing frees an inode for another file. Only a plain file may still be written.
        if file.inode != sibling.inode or (compressed and file.mtime_ns != sibling.mtime_ns):
            raise BlockingIOError
        yield sibling, file


@functools.lru_cache(1024)
def _warn_once(text: str) -> None:
    logging.getLogger("monitor.runs").warning("cannot read %s", printable(text))


def _holder(
    siblings: list[_Sibling], position: Position
) -> tuple[_Sibling, FileHandle] | tuple[None, None]:
    """The one that holds what was read. With nothing read, inode and name must tell."""

    def unlikeliness(sibling: _Sibling) -> tuple[bool, bool, int]:
        """Several may share a banner. Ours is the first to be finished after we read it."""
        since = sibling.mtime_ns - position.mtime_ns
        return sibling.inode != position.inode, since < 0, abs(since)

    likely = [s for s in siblings if position.length or (s.inode == position.inode and s.namesake)]
    for sibling, file in _opened(sorted(likely, key=unlikeliness)):
        if position.is_in(file):
            return sibling, file
    return None, None


def _is_start_of(copy: FileHandle, live: FileHandle) -> bool:
    """Whether it is a copy of the live file, which has yet to be truncated."""
    offset = max(copy.size - _SAMPLE, 0)
    size = copy.size - offset
    return type(copy) is FileHandle and copy.read(offset, size) == live.read(offset, size)
