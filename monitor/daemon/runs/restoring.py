"""Brings a run's pipeline back: from its snapshot, or else by reading its files again."""

from monitor.core import clock
from monitor.core.snapshot import SnapshotError
from monitor.daemon.console import rate_limited_log
from monitor.daemon.runs.adoption import adopt
from monitor.daemon.runs.watched_run import Phase, WatchedRun
from monitor.pipeline.pipeline import Pipeline


def restore(run: WatchedRun) -> None:
    """Restore the pipeline, or bring it under new settings."""
    with run.lock:
        config, snapshot = run.config, packed(run)
        if run.phase >= Phase.RETIRED:
            return
        if not snapshot or run.stored.reading != config.reading:
            read_again(run, run.phase is Phase.REREADING and run.inputs.replaying)
            return
        try:
            run.pipeline = Pipeline.restore(snapshot, config.profile, run.identity)
        except SnapshotError as error:
            rate_limited_log.info(
                "%s: reading the log again; as for its snapshot, %s", run.name, error
            )
            read_again(run)
            return
        if run.phase is Phase.STORED:
            run.phase = Phase.CATCHING_UP
            run.pipeline.resume(clock.now())
            run.logger.resumed(run.pipeline.incidents)
        run.applied, run.snapshot = config, None
        run.mark_changed()


def read_again(run: WatchedRun, replay: bool = False) -> None:
    """Start from nothing. Unless `replay`, what was read before is history."""
    run.applied, run.snapshot, run.phase = run.config, None, Phase.REREADING
    run.pipeline = Pipeline(run.identity, run.config.profile, launch=run.stored.launch)
    run.pipeline.resume(clock.now())
    run.logger.reading_again(replay)
    run.stored.backfill.reading_again(replay)
    run.job.must_repeat = True
    run.inputs.rewind(replay)
    run.mark_changed()


def finish_rereading(run: WatchedRun) -> None:
    with run.lock:
        if run.phase is Phase.REREADING:
            stored, unsaved = run.stored, run.unsaved
            trouble = run.inputs.trouble(run.in_training) or stored.fault
            # Or else `blind` would end before the first tick.
            run.apply(lambda pipeline, now: pipeline.unreadable(trouble, now))
            told = run.saver.told({*run.identity.names, *unsaved.replaces})
            unsaved.changes += adopt(run.pipeline, stored.backfill, told, unsaved.changes)
            stored.finish.told &= run.pipeline.evaluator.status == "finished"
            run.phase = Phase.CATCHING_UP
            run.saver.save_soon(run)


def packed(run: WatchedRun) -> bytes | None:
    """None if the pipeline is behind the positions, or cannot be saved."""
    if run.phase is Phase.STORED:
        return run.snapshot
    is_behind = run.phase is Phase.REREADING or any(f.rereading for f in run.inputs.followers)
    if is_behind or run.stored.compressed:
        return None
    run.stored.reading = run.applied.reading
    try:
        return run.pipeline.snapshot(run.applied.profile)
    except Exception as error:  # It is only a cache, and the alerts beside it must go out.
        run.logger.fault(error)
        return None
