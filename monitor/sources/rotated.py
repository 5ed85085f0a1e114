"""Finding where a log went when it was rotated, and which copies came after it."""

import functools
import logging
import os
from collections.abc import Iterable, Iterator

from monitor.core.formatting import printable
from monitor.core.naming import rotation
from monitor.sources.handle import FileHandle, GzipFileHandle
from monitor.sources.links import RefusedLinkError, resolve
from monitor.sources.position import Position

#: A rotation gives each name to the next file. A look that it disturbs raises one of these.
DISTURBED = (BlockingIOError, FileNotFoundError)
_SLACK_NS = 2_000_000_000  # Copying and compressing may round a file's time down.
_SAMPLE = 4096


class Neighbours:
    """The files beside a log that are named after it or have its inode, and are not older."""

    def __init__(self, path: str, position: Position) -> None:
        self._position, self._log = position, resolve(path)
        self._folder, self._name = os.path.split(self._log.path)
        listed = self._list()
        half_written = {f"{name}.gz" for name in listed}
        whole = (name for name in listed if name not in half_written)
        status = {name: os.stat(os.path.join(self._folder, name)) for name in whole}
        oldest = position.mtime_ns - _SLACK_NS
        self._status = {name: it for name, it in status.items() if it.st_mtime_ns >= oldest}
        if listed and self._list() != listed:
            raise BlockingIOError
        rotated = sorted((found, name) for name in self._status if (found := rotation(name)))
        self._copies = [name for (live, _), name in rotated if live == self._name]  # Oldest first.

    def holder(self) -> FileHandle | None:
        """The renamed or copied file in which reading goes on."""
        return self._holder_among(self._status)

    def was_copied_away(self, live: FileHandle) -> bool:
        """Whether what was read is now in a rotated copy, though the live file begins the same."""
        copy = self._holder_among(self._copies_after(self._position.mtime_ns))
        return copy is not None and not _is_start_of(copy, live)

    def next_copy(self, live: FileHandle | None) -> tuple[bool, FileHandle | None]:
        """Whether the finished file is still around, and the oldest unread copy after it."""
        position, holder = self._position, self.holder()
        inodes = [self._status[name].st_ino for name in self._copies]
        later = self._copies_after(position.latest_ns)
        if holder and holder.inode in inodes:
            later = self._copies[inodes.index(holder.inode) + 1 :]
        for file in self._open(later):
            # With no holder, a copy that starts the same was made a moment before our last read.
            ours = not holder and position.length and position.same_head(file)
            is_early = live and live.inode != file.inode and _is_start_of(file, live)
            if file.read(file.content_start(), _SAMPLE) and not (ours or is_early):
                return bool(holder), file
        return bool(holder), None

    def _copies_after(self, mtime_ns: int) -> list[str]:
        return [name for name in self._copies if self._status[name].st_mtime_ns > mtime_ns]

    def _holder_among(self, names: Iterable[str]) -> FileHandle | None:
        position = self._position
        if not position.length:  # With nothing read, inode and name must tell.
            names = [
                name
                for name in names
                if self._status[name].st_ino == position.inode and name.startswith(self._name)
            ]
        return next(filter(position.is_in, self._open(sorted(names, key=self._unlikeliness))), None)

    def _unlikeliness(self, name: str) -> tuple[bool, bool, int]:
        """Several may share a banner. Ours is the first to be finished after we read it."""
        since = self._status[name].st_mtime_ns - self._position.mtime_ns
        return self._status[name].st_ino != self._position.inode, since < 0, abs(since)

    def _list(self) -> dict[str, int]:
        """Each name with its inode."""
        try:
            with os.scandir(self._folder) as scan:
                return {
                    entry.name: entry.inode()
                    for entry in scan
                    if entry.name != self._name
                    and (entry.name.startswith(self._name) or entry.inode() == self._position.inode)
                    and entry.is_file()
                }
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            return {}

    def _open(self, names: Iterable[str]) -> Iterator[FileHandle]:
        """Those that are not private."""
        for name in names:
            path, status = os.path.join(self._folder, name), self._status[name]
            compressed = name.endswith(".gz") and name in self._copies
            try:
                file = (GzipFileHandle if compressed else FileHandle)(path, self._log.makers)
            except PermissionError as error:
                if isinstance(error, RefusedLinkError):
                    _warn_once(f"{path}: {error.strerror}")
                continue
            # Compressing frees an inode for another file. Only a plain file may still be written.
            if file.inode != status.st_ino or (compressed and file.mtime_ns != status.st_mtime_ns):
                raise BlockingIOError
            yield file


@functools.lru_cache(1024)
def _warn_once(text: str) -> None:
    logging.getLogger("monitor.runs").warning("cannot read %s", printable(text))


def _is_start_of(copy: FileHandle, live: FileHandle) -> bool:
    """Whether it is a copy of the live file, which has yet to be truncated."""
    size = min(copy.size, _SAMPLE)
    offset = copy.size - size
    return type(copy) is FileHandle and copy.read(offset, size) == live.read(offset, size)
