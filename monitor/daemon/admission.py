"""Which of the files that match are followed, and how much of each is history."""

import contextlib
import os
from collections.abc import Iterable
from typing import NamedTuple

from monitor.core import clock
from monitor.daemon.console import rate_limited_log
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.path_watcher import DiscoveredFile, PathWatcher
from monitor.daemon.watched_run import WatchedRun
from monitor.sources.handle import FileHandle
from monitor.sources.position import Position


class IgnoredFile(NamedTuple):
    """A file that is left alone until it changes."""

    mtime_ns: int
    size: int | None
    history: int
    waiting: bool = False  #: Only for want of room.


class FileAdmission:
    """Remembers the files that were passed over, or whose runs have expired."""

    def __init__(self) -> None:
        self._ignored: dict[str, IgnoredFile] = {}
        self._missing: set[str] = set()
        self._own_output = set()
        for fd in (1, 2):
            with contextlib.suppress(OSError):
                self._own_output.add(os.fstat(fd).st_ino)

    def candidates(
        self,
        watcher: PathWatcher,
        discovered: list[DiscoveredFile],
        runs: Iterable[WatchedRun],
        loaded: LoadedConfig,
    ) -> list[tuple[DiscoveredFile, int]]:
        """The files to follow if there is room, newest first, each with its bytes of history."""
        changed = [candidate for candidate in discovered if not self._unchanged(candidate)]
        positions = _positions(runs) if changed else {}
        candidates = []
        for candidate in sorted(changed, key=lambda candidate: -candidate.mtime):
            if candidate.is_stream:
                candidates.append((candidate, 0))
            elif self._is_own_output(candidate) and candidate.path != watcher.pattern.root:
                if candidate.path not in self._ignored:
                    rate_limited_log.info(
                        "%s is left out: it is the output of this daemon", candidate.name
                    )
                self.ignore(candidate, candidate.size)
            elif _holds(candidate.path, positions.get(candidate.inode, ())):
                self.ignore(candidate, candidate.size)  # A followed log under a new name.
            else:
                candidates.append(
                    (candidate, self._history(candidate, watcher.is_first_search, loaded))
                )
        return candidates

    def ignore(self, candidate: DiscoveredFile, history: int, waiting: bool = False) -> None:
        self._ignored[candidate.path] = IgnoredFile(
            candidate.mtime_ns, candidate.size, history, waiting
        )

    def ignore_read(self, path: str, position: Position) -> None:
        """Its run has expired. If it is written again, what it holds now is history."""
        self._ignored[path] = IgnoredFile(position.mtime_ns, None, position.offset)

    def admitted(self, candidate: DiscoveredFile) -> None:
        self._ignored.pop(candidate.path, None)

    def waiting(self, watcher: PathWatcher) -> dict[str, IgnoredFile]:
        ignored = ((path, self._ignored.get(path)) for path in watcher.unfollowed)
        return {path: file for path, file in ignored if file and file.waiting}

    def reconsider(self, paths: Iterable[str]) -> None:
        for path in paths:
            self._ignored[path] = self._ignored[path]._replace(size=-1)

    def prune(self, watchers: Iterable[PathWatcher]) -> None:
        """Forget the files that have not matched since before the last call."""
        matching = set[str]().union(*(watcher.unfollowed for watcher in watchers))
        for path in self._missing - matching:
            self._ignored.pop(path, None)
        self._missing = self._ignored.keys() - matching

    def _unchanged(self, candidate: DiscoveredFile) -> bool:
        ignored = self._ignored.get(candidate.path)
        return (
            ignored is not None
            and ignored.mtime_ns == candidate.mtime_ns
            and ignored.size in (None, candidate.size)
        )

    def _history(self, candidate: DiscoveredFile, at_start: bool, loaded: LoadedConfig) -> int:
        if ignored := self._ignored.get(candidate.path):
            return ignored.history if candidate.size >= ignored.history else 0
        old = clock.age(candidate.mtime) > loaded.config.history.older_than_seconds
        return candidate.size if (at_start or old) and not loaded.options.replay else 0

    def _is_own_output(self, candidate: DiscoveredFile) -> bool:
        if candidate.inode not in self._own_output:
            return False
        with contextlib.suppress(OSError):
            return any(os.path.samestat(os.stat(candidate.path), os.fstat(fd)) for fd in (1, 2))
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
        with contextlib.suppress(OSError), contextlib.closing(FileHandle(path)) as file:
            if position.is_in(file):
                return True
    return False
