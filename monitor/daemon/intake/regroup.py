"""Merging, splitting and renaming runs that have been started, when the evidence has changed.

Such a run reads its files again, as history, and knows what was sent of them.
"""

import copy
from collections.abc import Sequence

from monitor.daemon.console import rate_limited_log
from monitor.daemon.fleet import Fleet
from monitor.daemon.runs.backfill import BackfillFilter
from monitor.daemon.runs.finish import FinishNotice
from monitor.daemon.runs.restoring import read_again
from monitor.daemon.runs.stored_run import StoredJob, StoredRun
from monitor.daemon.runs.watched_run import Phase, WatchedRun
from monitor.sources.found_run import FoundRun


def regroup(fleet: Fleet, runs: list[FoundRun]) -> None:
    """Make the started runs be `runs`. One that keeps its name and its files reads on."""
    moves = []
    for found in runs:
        olds = list(dict.fromkeys(fleet.followed[p] for p in found.files if p in fleet.followed))
        same = fleet.runs.get(found.identity.name)
        # A pipe cannot be read again, and `run` gives it files that no PATH takes in.
        has_pipe = any(old.inputs.pipes for old in olds)
        if same and olds == [same] and (has_pipe or same.stored.files.keys() <= set(found.files)):
            same.reconfigure(fleet.loaded.run_config(found))
        elif olds and not has_pipe:
            moves.append((found, sorted(olds, key=lambda old: old is not same)))
    for old in dict.fromkeys(old for _, olds in moves for old in olds):
        fleet.remove(old)
        with old.lock:
            old.phase = Phase.GONE  # It ends nothing: other runs go on with its files.
    for found, olds in moves:
        run = WatchedRun(fleet.loaded.run_config(found), _merged(found, olds), fleet.saver)
        read_again(run)
        for old in olds:
            run.unsaved.take_over(old.name, old.unsaved)
        fleet.add(run, first=True)
        fleet.saver.save_soon(run)
        if others := [old.name for old in olds if old.name != run.name]:
            rate_limited_log.info("%s: goes on with files of %s", run.name, ", ".join(others))


def _merged(found: FoundRun, olds: Sequence[WatchedRun]) -> StoredRun:
    """What the old runs have sent counts as sent."""
    runs = [old.stored for old in olds]
    awake = [run.backfill.release_at for run in runs if run.backfill.release_at is not None]
    sent = {key: id_ for run in reversed(runs) for key, id_ in run.backfill.sent.items()}
    main = next((old for old in olds if old.name in found.identity.names), None)
    return StoredRun(
        found.pattern,
        seen_at=max(run.seen_at for run in runs),
        launch=(main or olds[0]).stored.launch,
        files={path: at for run in runs for path, at in run.files.items() if path in found.files},
        written_at=max(run.written_at for run in runs),
        compressed=any(run.compressed for run in runs),
        job=copy.deepcopy(main.stored.job) if main else StoredJob(),
        backfill=BackfillFilter(release_at=min(awake, default=None), sent=sent),
        finish=FinishNotice(
            min(filter(None, (run.finish.working_since for run in runs)), default=None),
            seen_from_start=all(run.finish.seen_from_start for run in runs),
            told=any(run.finish.told for run in runs),
        ),
    )
