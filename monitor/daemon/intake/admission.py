"""Which of the files that match are to be followed, and how much of each is history."""

import os
from collections.abc import Iterable

from monitor.core import clock
from monitor.core.fallback import fallback
from monitor.core.grouping import grouped
from monitor.daemon.console import rate_limited_log
from monitor.daemon.fleet import Fleet, IgnoredFile
from monitor.daemon.intake.path_watcher import DiscoveredFile, PathWatcher
from monitor.sources.handle import FileHandle
from monitor.sources.position import Position


def candidates(
    fleet: Fleet, watcher: PathWatcher, discovered: list[DiscoveredFile], room_after: float
) -> dict[DiscoveredFile, int]:
    """The files to follow if there is room, newest first, each with its bytes of history.

    There is room for a file that was written after `room_after`.
    """
    changed = [file for file in discovered if _has_changed(fleet, file, room_after)]
    positions, own_output = _positions(fleet) if changed else {}, (_file_of(1), _file_of(2))
    histories = {}
    for file in sorted(changed, key=lambda file: -file.mtime):
        is_ours = (file.device, file.inode) in own_output and file.path != watcher.pattern.root
        if is_ours and file.path not in fleet.ignored:
            rate_limited_log.info("%s is left out: it is the output of this daemon", file.name)
        if is_ours or (
            not file.is_stream and _is_renamed(file.path, positions.get(file.inode, ()))
        ):
            fleet.ignored[file.path] = IgnoredFile(file.mtime_ns, file.size)
        else:
            histories[file] = _history(fleet, file, watcher.is_first_search)
    return histories


def _has_changed(fleet: Fleet, file: DiscoveredFile, room_after: float) -> bool:
    if (ignored := fleet.ignored.get(file.path)) is None:
        return True
    ignored.seen_at = clock.now()
    return ignored.mtime_ns != file.mtime_ns or (ignored.is_waiting and file.mtime > room_after)


def _history(fleet: Fleet, file: DiscoveredFile, at_start: bool) -> int:
    if ignored := fleet.ignored.get(file.path):
        return ignored.history if file.size >= ignored.history else 0
    is_old = clock.age(file.mtime) > fleet.loaded.config.history.older_than_seconds
    return file.size if (at_start or is_old) and not fleet.loaded.options.replay else 0


def _positions(fleet: Fleet) -> dict[int, list[Position]]:
    """Of the files that are followed, or were until a rotation; by inode."""
    followers = (each for run in fleet.everything() for each in run.inputs.followers)
    positions = (at for it in followers for at in (it.position, it.former) if at and at.length)
    return grouped(positions, lambda position: position.inode)


@fallback(None)
def _file_of(fd: int) -> tuple[int, int]:
    status = os.fstat(fd)
    return status.st_dev, status.st_ino


@fallback(False)
def _is_renamed(path: str, positions: Iterable[Position]) -> bool:
    """Whether it is a followed log under another name."""
    return any(position.is_in(FileHandle(path)) for position in positions)
