"""Searches for new files under one PATH."""

import os
import time
from collections.abc import Callable, Container
from typing import NamedTuple

from monitor.core import clock
from monitor.daemon.console import rate_limited_log
from monitor.daemon.scheduler import Backlog
from monitor.sources.data_files import MANY_FILES
from monitor.sources.passed_over import summarised
from monitor.sources.pattern import PathListing, PathPattern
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
    device: int = -1
    is_stream: bool = False

    @property
    def mtime(self) -> float:
        return self.mtime_ns / 1e9


class PathWatcher:
    """After each search, `report` is given the files that are not `followed`."""

    def __init__(
        self,
        pattern: PathPattern,
        followed: Container[str],
        report: Callable[["PathWatcher", list[DiscoveredFile]], None],
    ) -> None:
        self.pattern, self.group = pattern, pattern.root.split("/")[1]
        #: No search has ended yet: what is found now was there at start-up.
        self.is_first_search = True
        self.listing = PathListing()  #: Of the last search.
        self.problem = ""
        self.is_over_limit = False
        self._search = LogSearch(pattern, _MOST_NEW_FILES)
        self._followed, self._report = followed, report
        self._paths: dict[str, str] = {}  # The name of each, by absolute path.
        self._passed_over: set[str] = set()
        self._due = self._tell_at = 0.0
        self._tell_gap = _TELL_SECONDS

    def poll(self, draining: bool) -> Backlog:
        began, began_work, followed = clock.now(), time.thread_time(), self._followed
        if began < self._due and not draining:
            return Backlog.NOTHING
        listing = self._search.run()
        if listing.files != self.listing.files:
            self._paths = {os.path.abspath(f): f for f in split_rotated(listing.files, followed)}
        self.listing = listing
        new = [(name, path) for path, name in self._paths.items() if path not in followed]
        discovered = [file for each in new if (file := _look_at(*each, listing.is_stream))]
        self._report(self, discovered)
        self._tell(listing.passed_over)
        worked = time.thread_time() - began_work
        # A new log is opened once, and only listed afterwards. Other files cost alike each time.
        if any(path in followed for _, path in new) and len(listing.passed_over) <= MANY_FILES:
            worked /= 10
        for_work = max(min(worked * _DELAY_PER_WORK, _PROMPT_DELAY), worked * _DELAY_PER_WORK / 4)
        for_wait = 0 if self.is_first_search else (clock.now() - began) * _DELAY_PER_WAIT
        delay = _FOUND_DELAY if self.pattern.root in followed else max(for_work, for_wait)
        self._due, self.is_first_search = clock.now() + min(delay, _MAX_DELAY), False
        return Backlog.NOTHING

    def _tell(self, passed_over: dict[str, str]) -> None:
        """Name what is newly left out, ever more seldom: each checkpoint brings more."""
        if clock.now() < self._tell_at:
            return
        new = {file: why for file, why in passed_over.items() if file not in self._passed_over}
        self._passed_over = set(passed_over)
        for line in summarised(new):
            rate_limited_log.info("ignored %s", line)
        if new:
            self._tell_at = clock.now() + self._tell_gap
            self._tell_gap = min(self._tell_gap * 4, _MAX_TELL_SECONDS)


def _look_at(name: str, path: str, is_stream: bool) -> DiscoveredFile | None:
    if is_stream:
        return DiscoveredFile(name, path, is_stream=True)
    try:
        if rows := row_source(path):
            return DiscoveredFile(name, path, *rows.extent())
        found = os.stat(path)
    except (FileNotFoundError, StoreBusyError):
        return None
    except OSError:  # Its follower will say what is wrong.
        return DiscoveredFile(name, path, mtime_ns=time.time_ns())
    return DiscoveredFile(name, path, found.st_size, found.st_mtime_ns, found.st_ino, found.st_dev)
