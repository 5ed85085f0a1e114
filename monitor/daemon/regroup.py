"""Merging, splitting and renaming runs that have been started, when the evidence has changed.

A run that only gains files reads on. Any other reads its files again, as history, and knows what
was sent of them.
"""

import copy
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple, Protocol

from monitor.daemon.backfill import BackfillFilter
from monitor.daemon.console import rate_limited_log
from monitor.daemon.finish import note_work
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.stored_run import StoredRun
from monitor.daemon.watched_run import Saver, WatchedRun
from monitor.sources.found_run import FoundRun


class StartedRuns(Protocol):
    loaded: LoadedConfig
    runs: dict[str, WatchedRun]
    followed: dict[str, WatchedRun]

    def add(self, run: WatchedRun, first: bool) -> None: ...

    def remove(self, run: WatchedRun) -> None: ...

    def follow(self, run: WatchedRun, path: str) -> None: ...


class _Move(NamedTuple):
    found: FoundRun
    kept: WatchedRun | None  #: The run of that name, if it loses no file.
    olds: list[WatchedRun]  #: The other runs that have its files now.


def regroup(fleet: StartedRuns, runs: list[FoundRun], saver: Saver) -> None:
    """Make the started runs be `runs`."""
    moves = list(_moves(fleet, runs))
    for old in dict.fromkeys(old for move in moves for old in move.olds):
        _hand_over(fleet, old, saver)
    for found, kept, olds in moves:
        config = fleet.loaded.run_config(found)
        if kept and (kept.inputs.pipes or not any(old.stored.backfill.sent for old in olds)):
            run = kept
            run.reconfigure(config)
        else:
            if kept:
                _hand_over(fleet, kept, saver)
                olds.insert(0, kept)
            run = WatchedRun(config, _merged(found, olds), None, saver)
            run.read_again()
        for old in olds:
            _take_over(run, old, found.files)
        for path in found.files:
            if path in fleet.followed:
                fleet.follow(run, path)
        if run.name not in fleet.runs:
            fleet.add(run, first=True)
        saver.save_soon(run)
        if others := [old.name for old in olds if old.name != run.name]:
            rate_limited_log.info("%s: goes on with files of %s", run.name, ", ".join(others))


def _moves(fleet: StartedRuns, runs: list[FoundRun]) -> Iterator[_Move]:
    """A run that takes no other's files is only given its new aliases and labels."""
    for found in runs:
        olds = list(dict.fromkeys(fleet.followed[p] for p in found.files if p in fleet.followed))
        kept, paths = fleet.runs.get(found.identity.name), set(found.files)
        # A pipe cannot be read again, and `run` gives it files that no PATH takes in.
        whole = kept and (kept.inputs.pipes or all(each.path in paths for each in kept.inputs))
        if not (whole and kept in olds):
            kept = None
        olds.sort(key=lambda old: old.name != found.identity.name)
        if kept and len(olds) == 1:
            kept.reconfigure(fleet.loaded.run_config(found))
        elif olds:
            yield _Move(found, kept, [old for old in olds if old is not kept])


def _hand_over(fleet: StartedRuns, run: WatchedRun, saver: Saver) -> None:
    fleet.remove(run)
    run.abandon()
    saver.save_soon(run)


def _merged(found: FoundRun, olds: Sequence[WatchedRun]) -> StoredRun:
    """Ready for `_take_over`. What the old runs have sent counts as sent."""
    runs = [old.stored for old in olds]
    awake = [run.backfill.release_at for run in runs if run.backfill.release_at is not None]
    sent = {key: id_ for run in reversed(runs) for key, id_ in run.backfill.sent.items()}
    main = next((old for old in olds if old.name in found.identity.names), None)
    return StoredRun(
        found.pattern,
        seen_at=max(run.seen_at for run in runs),
        working_since=min(filter(None, (run.working_since for run in runs)), default=None),
        seen_from_start=all(run.seen_from_start for run in runs),
        files={path: at for run in runs for path, at in run.files.items() if path in found.files},
        backfill=BackfillFilter(release_at=min(awake, default=None), sent=sent),
        job=copy.deepcopy(main.stored.job) if main else {},
    )


def _take_over(run: WatchedRun, old: WatchedRun, paths: Collection[str]) -> None:
    """Go on with files of a run that was handed over. What it has read of them is history."""
    with run.lock:
        stored, theirs = run.stored, old.stored
        run.unsaved.take_over(old.name, old.unsaved)
        run.rereader.rewind({path: at for path, at in theirs.files.items() if path in paths})
        stored.compressed |= theirs.compressed
        stored.finish_told |= theirs.finish_told
        if not theirs.backfill.dormant:
            stored.backfill.wake(run.now(), stepped=theirs.backfill.release_at == 0)
        stored.written_at = max(stored.written_at, theirs.written_at)
        if theirs.working_since is not None:
            note_work(stored, theirs.working_since, theirs.seen_from_start)
        run.mark_changed()
