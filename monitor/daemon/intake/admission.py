"""Which of the files that match are to be followed, and how much of each is history."""

import contextlib
import os
from collections.abc import Iterable
from dataclasses import dataclass, field

from monitor.core import clock
from monitor.daemon.console import rate_limited_log
from monitor.daemon.fleet import Fleet
from monitor.daemon.intake.path_watcher import DiscoveredFile, PathWatcher
from monitor.sources.handle import FileHandle
from monitor.sources.position import Position

#: An ignored file that no search has shown for so long is forgotten.
_MISSING_SECONDS = 86400


@dataclass(slots=True)
class _Ignored:
    mtime_ns: int
    history: int
    waiting: bool  #: Only for want of room.
    seen_at: float = field(default_factory=clock.now)


class FileAdmission:
    """Remembers the files that are left alone until they change, or until there is room."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._ignored: dict[str, _Ignored] = {}

    def candidates(
        self, watcher: PathWatcher, discovered: list[DiscoveredFile], room_after: float
    ) -> list[tuple[DiscoveredFile, int]]:
        """The files to follow if there is room, newest first, each with its bytes of history.

        There is room for a file that was written after `room_after`.
        """
        changed = [file for file in discovered if self._has_changed(file, room_after)]
        positions, own_output = self._positions() if changed else {}, _own_output()
        candidates = []
        for file in sorted(changed, key=lambda file: -file.mtime):
            if file.is_stream:
                candidates.append((file, 0))
            elif (file.device, file.inode) in own_output and file.path != watcher.pattern.root:
                if file.path not in self._ignored:
                    rate_limited_log.info(
                        "%s is left out: it is the output of this daemon", file.name
                    )
                self.ignore(file.path, file.mtime_ns, file.size)
            elif _holds(file.path, positions.get(file.inode, ())):
                self.ignore(file.path, file.mtime_ns, file.size)  # A followed log, renamed.
            else:
                candidates.append((file, self._history(file, watcher.is_first_search)))
        return candidates

    def ignore(self, path: str, mtime_ns: int, history: int, waiting: bool = False) -> None:
        """If it is followed later, so many of its bytes are `history`."""
        self._ignored[path] = _Ignored(mtime_ns, history, waiting)

    def admitted(self, path: str) -> None:
        self._ignored.pop(path, None)

    def is_waiting(self, path: str) -> bool:
        ignored = self._ignored.get(path)
        return ignored is not None and ignored.waiting

    def prune(self) -> None:
        since = clock.now() - _MISSING_SECONDS
        self._ignored = {path: it for path, it in self._ignored.items() if it.seen_at > since}

    def _has_changed(self, file: DiscoveredFile, room_after: float) -> bool:
        if (ignored := self._ignored.get(file.path)) is None:
            return True
        ignored.seen_at = clock.now()
        return ignored.mtime_ns != file.mtime_ns or (ignored.waiting and file.mtime > room_after)

    def _history(self, file: DiscoveredFile, at_start: bool) -> int:
        if ignored := self._ignored.get(file.path):
            return ignored.history if file.size >= ignored.history else 0
        loaded = self._fleet.loaded
        is_old = clock.age(file.mtime) > loaded.config.history.older_than_seconds
        return file.size if (at_start or is_old) and not loaded.options.replay else 0

    def _positions(self) -> dict[int, list[Position]]:
        """Of the files that are followed, or were until a rotation; by inode."""
        positions: dict[int, list[Position]] = {}
        for follower in (each for run in self._fleet.everything() for each in run.inputs.followers):
            for position in (follower.position, follower.former):
                if position and position.length:
                    positions.setdefault(position.inode, []).append(position)
        return positions


def _own_output() -> set[tuple[int, int]]:
    files = set()
    for fd in (1, 2):
        with contextlib.suppress(OSError):
            status = os.fstat(fd)
            files.add((status.st_dev, status.st_ino))
    return files


def _holds(path: str, positions: Iterable[Position]) -> bool:
    for position in positions:
        with contextlib.suppress(OSError), contextlib.closing(FileHandle(path)) as file:
            if position.is_in(file):
                return True
    return False
