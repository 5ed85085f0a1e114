"""Which of the files that match are followed, and how much of each is history."""

import contextlib
import os
import time
from collections.abc import Iterable
from typing import NamedTuple

from monitor.daemon.console import rate_limited_log
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.path_watcher import DiscoveredFile, PathWatcher
from monitor.daemon.watched_run import WatchedRun
from monitor.tail.handle import Handle
from monitor.tail.position import Position


class IgnoredFile(NamedTuple):
    """A file that is left alone until it changes."""

    mtime_ns: int
    size: int | None
    history: int
    waiting: bool = False  #: Only for want of room.


class Admission:
    """Remembers the files that were passed over, or whose runs have expired."""

    def __init__(self) -> None:
        self._shelf: dict[str, IgnoredFile] = {}
        self._missing: set[str] = set()
        self._own_output = set()
        for fd in (1, 2):
            with contextlib.suppress(OSError):
                self._own_output.add(os.fstat(fd).st_ino)

    def candidates(
        self,
        lookout: PathWatcher,
        sightings: list[DiscoveredFile],
        runs: Iterable[WatchedRun],
        setup: LoadedConfig,
    ) -> list[tuple[DiscoveredFile, int]]:
        """The files to follow if there is room, newest first, each with its bytes of history."""
        changed = [seen for seen in sightings if not self._unchanged(seen)]
        positions = _positions(runs) if changed else {}
        candidates = []
        for seen in sorted(changed, key=lambda seen: -seen.mtime):
            if seen.is_stream:
                candidates.append((seen, 0))
            elif self._is_own_output(seen) and seen.path != lookout.pattern.root:
                if seen.path not in self._shelf:
                    rate_limited_log.info(
                        "%s is left out: it is the output of this daemon", seen.name
                    )
                self.shelve(seen, seen.size)
            elif _holds(seen.path, positions.get(seen.inode, ())):
                self.shelve(seen, seen.size)  # A followed log under a new name.
            else:
                candidates.append((seen, self._history(seen, lookout.first, setup)))
        return candidates

    def shelve(self, seen: DiscoveredFile, history: int, waiting: bool = False) -> None:
        self._shelf[seen.path] = IgnoredFile(seen.mtime_ns, seen.size, history, waiting)

    def shelve_read(self, path: str, position: Position) -> None:
        """Its run has expired. If it is written again, what it holds now is history."""
        self._shelf[path] = IgnoredFile(position.mtime_ns, None, position.offset)

    def admitted(self, seen: DiscoveredFile) -> None:
        self._shelf.pop(seen.path, None)

    def waiting(self, lookout: PathWatcher) -> dict[str, IgnoredFile]:
        shelved = ((path, self._shelf.get(path)) for path in lookout.unfollowed)
        return {path: entry for path, entry in shelved if entry and entry.waiting}

    def reconsider(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._shelf[path] = self._shelf[path]._replace(size=-1)

    def prune(self, lookouts: Iterable[PathWatcher]) -> None:
        """Forget the files that have not matched since before the last call."""
        matching = set[str]().union(*(lookout.unfollowed for lookout in lookouts))
        for path in self._missing - matching:
            self._shelf.pop(path, None)
        self._missing = self._shelf.keys() - matching

    def _unchanged(self, seen: DiscoveredFile) -> bool:
        shelved = self._shelf.get(seen.path)
        return (
            shelved is not None
            and shelved.mtime_ns == seen.mtime_ns
            and shelved.size in (None, seen.size)
        )

    def _history(self, seen: DiscoveredFile, at_start: bool, setup: LoadedConfig) -> int:
        if shelved := self._shelf.get(seen.path):
            return shelved.history if seen.size >= shelved.history else 0
        old = time.time() - seen.mtime > setup.config.history.older_than_seconds
        return seen.size if (at_start or old) and not setup.options.replay else 0

    def _is_own_output(self, seen: DiscoveredFile) -> bool:
        if seen.inode not in self._own_output:
            return False
        with contextlib.suppress(OSError):
            return any(os.path.samestat(os.stat(seen.path), os.fstat(fd)) for fd in (1, 2))
        return False


def _positions(runs: Iterable[WatchedRun]) -> dict[int, list[Position]]:
    positions: dict[int, list[Position]] = {}
    for follower in (each for run in runs for each in run.inputs.followers):
        for position in (follower.position, follower.former):
            if position and position.length:
                positions.setdefault(position.inode, []).append(position)
    return positions


def _holds(path: str, positions: Iterable[Position]) -> bool:
    for position in positions:
        with contextlib.suppress(OSError), contextlib.closing(Handle(path)) as file:
            if position.is_in(file):
                return True
    return False
