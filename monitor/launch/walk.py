"""A look through some folders that costs little, however much they hold."""

import contextlib
import heapq
import itertools
import os
import stat
import time
from collections.abc import Iterable, Iterator

_MAX_ENTRIES, _MAX_IN_FOLDER = 5000, 1000
_NOT_OUTPUT = frozenset({"__pycache__", "node_modules", "site-packages"})


def walk(
    roots: Iterable[str], since: float, seconds: float
) -> Iterator[tuple[str, os.stat_result]]:
    """Files and folders. Folders that have changed `since` come first, and then shallow ones."""
    deadline, left = time.monotonic() + seconds, _MAX_ENTRIES
    folders: list[tuple[bool, int, float, str]] = []
    seen = set(roots)
    for root in seen:
        with contextlib.suppress(OSError):
            yield root, (status := os.stat(root))
            if stat.S_ISDIR(status.st_mode):
                heapq.heappush(folders, (False, 0, -status.st_mtime, root))
    while folders and left > 0:
        _, depth, _, folder = heapq.heappop(folders)
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in itertools.islice(entries, _MAX_IN_FOLDER):
                left -= 1
                if time.monotonic() > deadline:
                    return
                if entry.name.startswith(".") or entry.name in _NOT_OUTPUT or entry.path in seen:
                    continue
                with contextlib.suppress(OSError):
                    yield entry.path, (status := entry.stat(follow_symlinks=False))
                    if stat.S_ISDIR(status.st_mode):
                        changed = status.st_mtime
                        heapq.heappush(folders, (changed < since, depth + 1, -changed, entry.path))
