"""Searches for new files under one PATH."""

import os
import time
from collections.abc import Container
from typing import NamedTuple, Protocol

from monitor.daemon.console import rate_limited_log
from monitor.daemon.scheduler import Backlog
from monitor.sources.data_files import MANY_FILES
from monitor.sources.passed_over import summarised
from monitor.sources.pattern import PathPattern
from monitor.sources.search import LogSearch, split_rotated
from monitor.sources.trackers.base import StoreBusyError
from monitor.sources.trackers.sources import row_source

#: Searches are this many times as far apart as one worked, so a big tree costs little of a core,
#: and this many times as far apart as one took, so that a slow file server is not kept busy.
_DELAY_PER_WORK, _DELAY_PER_WAIT = 100, 4
#: Up to four times that share is spent to keep searches this close: an alert names a checkpoint
#: only if it was found first.
_PROMPT_DELAY = 1.5
_MAX_DELAY = 30.0
_MOST_NEW_FILES = 10_000
_FOUND_DELAY = 10.0
_TELL_SECONDS, _MAX_TELL_SECONDS = 15.0, 3600.0


class DiscoveredFile(NamedTuple):
    """A matching file that is not being followed."""

    name: str
    path: str
    size: int = 0
    mtime_ns: int = 0
    inode: int = 0
    is_stream: bool = False

    @property
    def mtime(self) -> float:
        return self.mtime_ns / 1e9


class DiscoveryListener(Protocol):
    @property
    def followed(self) -> Container[str]: ...

    def on_discovered(self, watcher: "PathWatcher", discovered: list[DiscoveredFile]) -> None: ...


class PathWatcher:
    def __init__(self, pattern: PathPattern, listener: DiscoveryListener) -> None:
        self.pattern = pattern
        self.group = pattern.root.split("/")[1]
        self.is_first_search = (
            True  #: No search has ended yet: what is found now was there at start-up.
        )
        self.errors: list[str] = []
        self.matches = 0
        self.unfollowed: set[str] = set()
        self.problem = ""
        self.waiting = 0  #: Files that the limit on runs keeps out.
        self.limit_problem = ""  #: The problem that this is, if any of them is in use.
        self.rejoins = True  #: Whether this search is to weigh again which files are one job.
        self._search, self._listener = LogSearch(pattern, _MOST_NEW_FILES), listener
        self._due = self._rejoin_at = 0.0
        self._files: list[str] = []
        self._paths: dict[str, str] = {}
        self._passed_over: set[str] = set()
        self._tell_at, self._tell_gap = 0.0, _TELL_SECONDS

    def poll(self, draining: bool) -> Backlog:
        if time.monotonic() < self._due and not draining:
            return Backlog.NOTHING
        worked, started = time.thread_time(), time.monotonic()
        listing = self._search.run()
        waited = time.monotonic() - started
        followed = self._listener.followed
        if listing.files != self._files:
            self._files = listing.files
            self._paths = {os.path.abspath(f): f for f in split_rotated(listing.files, followed)}
        self.errors, self.matches = listing.errors, len(listing.files)
        new = {path: name for path, name in self._paths.items() if path not in followed}
        self.unfollowed = set(new)
        if listing.is_stream:
            discovered = [DiscoveredFile(name, path, is_stream=True) for path, name in new.items()]
        else:
            discovered = [file for path, name in new.items() if (file := _stat_file(name, path))]
        worked = time.thread_time() - worked
        waited += self._report(discovered)
        self._tell(listing.passed_over)
        for_work = max(min(worked * _DELAY_PER_WORK, _PROMPT_DELAY), worked * _DELAY_PER_WORK / 4)
        delay = min(max(for_work, waited * _DELAY_PER_WAIT), _MAX_DELAY)
        # The first search opens every log; later ones only list them. Other files cost alike.
        if self.is_first_search and len(listing.passed_over) <= MANY_FILES:
            delay /= 10
        self.is_first_search = False
        self._due = time.monotonic() + (_FOUND_DELAY if self.pattern.root in followed else delay)
        return Backlog.NOTHING

    def _report(self, discovered: list[DiscoveredFile]) -> float:
        """Gives the seconds that count as the search's. Joining known files has its own pace."""
        self.rejoins, began = time.monotonic() >= self._rejoin_at, time.thread_time()
        self._listener.on_discovered(self, discovered)
        worked = time.thread_time() - began
        if not self.rejoins:
            return worked
        self._rejoin_at = time.monotonic() + min(worked * _DELAY_PER_WORK / 4, _MAX_DELAY)
        return 0.0

    def _tell(self, passed_over: dict[str, str]) -> None:
        """Name what is newly left out, ever more seldom: each checkpoint brings more."""
        if time.monotonic() < self._tell_at:
            return
        new = {file: why for file, why in passed_over.items() if file not in self._passed_over}
        self._passed_over = set(passed_over)
        for line in summarised(new):
            rate_limited_log.info("ignored %s", line)
        if new:
            self._tell_at = time.monotonic() + self._tell_gap
            self._tell_gap = min(self._tell_gap * 4, _MAX_TELL_SECONDS)


def _stat_file(name: str, path: str) -> DiscoveredFile | None:
    try:
        if rows := row_source(path):
            return DiscoveredFile(name, path, *rows.extent())
        status = os.stat(path)
    except (FileNotFoundError, StoreBusyError):
        return None
    except OSError:
        return DiscoveredFile(
            name, path, mtime_ns=time.time_ns()
        )  # Its follower will say what is wrong.
    return DiscoveredFile(name, path, status.st_size, status.st_mtime_ns, status.st_ino)
