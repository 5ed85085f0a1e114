"""Looks out for new files under one PATH."""

import os
import time
from collections.abc import Container
from typing import NamedTuple, Protocol

from monitor.daemon.scheduler import Backlog
from monitor.tail.pattern import Pattern
from monitor.tail.search import Search, split_rotated

#: A search rests this many times as long as it worked, so a big tree costs a small share of a core,
#: and this many times as long as it took, so that a slow file server is not kept busy.
_REST_PER_WORK, _REST_PER_WAIT = 100, 4
_MAX_REST = 30.0
_FOUND_REST = 10.0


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


class Intake(Protocol):
    @property
    def followed(self) -> Container[str]: ...

    def take_in(self, lookout: "PathWatcher", sightings: list[DiscoveredFile]) -> None: ...


class PathWatcher:
    def __init__(self, pattern: Pattern, intake: Intake) -> None:
        self.pattern = pattern
        self.group = pattern.root.split("/")[1]
        self.first = True  #: No search has ended yet: what is found now was there at start-up.
        self.errors: list[str] = []
        self.matches = 0
        self.unfollowed: set[str] = set()
        self.problem = ""
        self.waiting = 0  #: Files that the limit on runs keeps out.
        self.crowded = ""  #: The problem that this is, if any of them is in use.
        self._search, self._intake = Search(pattern), intake
        self._due = 0.0
        self._files: list[str] = []
        self._paths: dict[str, str] = {}

    def visit(self, hurry: bool) -> Backlog:
        if time.monotonic() < self._due and not hurry:
            return Backlog.NOTHING
        worked, started = time.thread_time(), time.monotonic()
        listing = self._search.run()
        waited = time.monotonic() - started
        followed = self._intake.followed
        if listing.files != self._files:
            self._files = listing.files
            self._paths = {os.path.abspath(f): f for f in split_rotated(listing.files, followed)}
        self.errors, self.matches = listing.errors, len(listing.files)
        new = {path: name for path, name in self._paths.items() if path not in followed}
        self.unfollowed = set(new)
        if listing.is_stream:
            sightings = [DiscoveredFile(name, path, is_stream=True) for path, name in new.items()]
        else:
            sightings = [seen for path, name in new.items() if (seen := _sight(name, path))]
        self._intake.take_in(self, sightings)
        worked = time.thread_time() - worked
        rest = min(max(worked * _REST_PER_WORK, waited * _REST_PER_WAIT), _MAX_REST)
        if self.first:  # The first search opens every file; later ones only list them.
            rest /= 10
        self.first = False
        self._due = time.monotonic() + (_FOUND_REST if self.pattern.root in followed else rest)
        return Backlog.NOTHING


def _sight(name: str, path: str) -> DiscoveredFile | None:
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    except OSError:
        return DiscoveredFile(
            name, path, mtime_ns=time.time_ns()
        )  # Its follower will say what is wrong.
    return DiscoveredFile(name, path, status.st_size, status.st_mtime_ns, status.st_ino)
