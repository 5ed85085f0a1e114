"""Polls a run: what its inputs give goes to its pipeline, and then time and its job's news do.

One thread at a time polls a run. Files are read outside its lock, so nothing waits on them.
"""

from monitor.core import clock
from monitor.daemon.runs import ending, restoring
from monitor.daemon.runs.inputs import RunInput
from monitor.daemon.runs.watched_run import Phase, WatchedRun
from monitor.daemon.scheduler import Backlog
from monitor.sources.chunk import Chunk

#: A file with no steps among logs that has been silent for so long is a note, and no fault.
_STRAY_SECONDS = 120
_TICK_SECONDS = 1.0
#: A run whose last step is this recent has little need of the clock, so it gets it seldom.
_STEPPING_SECONDS, _SELDOM_SECONDS = 2.0, 10.0


def poll(run: WatchedRun, draining: bool) -> Backlog:
    if run.phase is Phase.STORED or run.applied is not run.config:
        restoring.restore(run)
    now = clock.now()
    if run.phase is Phase.REREADING:
        if again := run.inputs.read_again(now):
            _take(run, *again)
            return Backlog.HISTORY if again[1] else Backlog.NOTHING
        restoring.finish_rereading(run)
    news = run.job.before_reading(draining)
    for each, chunk in run.inputs.read(now, draining):
        _take(run, each, chunk)
        if chunk and each.lag:
            return Backlog.HISTORY if chunk.history else Backlog.LIVE
    with run.lock:
        if Phase.REREADING < run.phase < Phase.ENDED:
            _at_end(run, news, now, draining)
    return Backlog.NOTHING


def tick(run: WatchedRun, hung: str = "") -> None:
    """Let time pass. The run has been read to its end, unless a read has `hung`."""
    with run.lock:
        now, stored, reader = clock.now(), run.stored, run.pipeline.reader
        run.ticked_at, run.silence = now, now - max(stored.written_at, stored.seen_at)
        trouble = hung or run.failure or run.inputs.trouble(run.in_training) or stored.fault
        if trouble != run.trouble or run.phase is Phase.CATCHING_UP:
            if not stored.is_placeholder:
                run.logger.trouble(run.trouble, trouble)
            run.trouble = trouble
            run.apply(lambda pipeline, now: pipeline.unreadable(trouble, now))
        is_training = reader.records > 0 and not run.over
        if not trouble and stored.was_training != is_training:
            stored.was_training = is_training
            run.mark_changed()
        is_quiet = run.among_logs and now - stored.written_at > _STRAY_SECONDS
        is_stray = is_quiet and not (reader.records or reader.trainer)
        run.apply(lambda pipeline, now: pipeline.tick(now, is_stray), is_tick=True)


def note_pause(run: WatchedRun, seconds: float) -> None:
    """The daemon has read nothing for so long."""
    with run.lock:
        run.pipeline.resume(clock.now(), seconds)


def _take(run: WatchedRun, each: RunInput, chunk: Chunk | None) -> None:
    """With no chunk, the file may yet have been moved, or be written where we cannot see."""
    source, stored = each.source, run.stored
    with run.lock:
        if run.phase >= Phase.RETIRED:
            return
        stored.compressed |= each.is_compressed
        known, position = stored.files.get(each.path), chunk.position if chunk else source.position
        if known and position and position != known[1]:
            stored.files[each.path] = (each.name, position)
            run.mark_changed()
        if chunk:
            _feed(run, each.name, chunk)
        elif source.trouble and clock.from_wall(source.written_at) > stored.written_at + 1:
            run.inputs.note_written(clock.from_wall(source.written_at))
            stored.backfill.wake(clock.now(), stepped=True)
            run.mark_changed()


def _feed(run: WatchedRun, name: str, chunk: Chunk) -> None:
    now, stored, reader = clock.now(), run.stored, run.pipeline.reader
    # A file server's clock may differ from ours, so it is asked only about the past.
    is_past = chunk.history or not run.has_caught_up
    when = min(clock.from_wall(chunk.written_at), now) if is_past else now
    run.inputs.note_written(when)
    records, run.silence, run.failure = reader.records, 0.0, ""
    if not chunk.history:
        stored.backfill.wake(now)
        if chunk.data and stored.finish.working_since is None and not run.over:
            stored.finish.note_work(when, from_start=not records)
    if chunk.restart:
        run.apply(lambda it, _: it.restart(name, when, chunk.rotated, chunk.rerun))
    run.apply(lambda pipeline, _: pipeline.feed(name, chunk.data, when), chunk.history)
    if not chunk.history and reader.records != records:
        stored.backfill.wake(now, stepped=True)
        stored.finish.note_work(when, from_start=True)  # It goes on after an ending.
        if run.job.own_pid:  # Its output is unbuffered, and on this machine.
            run.apply(lambda pipeline, _: pipeline.time_step(chunk.written_at, when))
    run.logger.note_input(now)
    run.mark_changed()
    if chunk.rotated:  # What came before it may not be there to read again.
        run.saver.save_soon(run)


def _at_end(run: WatchedRun, news: int, now: float, draining: bool) -> None:
    """What waits until every file is read to its end: one that lags may explain the silence."""
    pipeline, backfill = run.pipeline, run.stored.backfill
    _observe_job(run, news, now)
    is_stepping = now - (pipeline.last_step_at or 0) < _STEPPING_SECONDS and not run.trouble
    every = _SELDOM_SECONDS if is_stepping else _TICK_SECONDS
    # Runs tick together, and so alert together.
    is_due = now // every != run.ticked_at // every or run.phase is Phase.CATCHING_UP
    if is_due and not run.job.is_in_doubt:
        tick(run)
        run.phase = Phase.LIVE
        run.pace.sample(pipeline.reader.step, pipeline.last_step_at)
    if backfill.held:
        run.publish(backfill.release(pipeline.incidents, now))
    if now >= run.logger.due:
        run.describe(caught_up=True)
    ending.tell_if_finished(run)
    if run.inputs.ended:
        run.job.is_gone |= not draining  # The signal that stops us may have stopped the job.
        ending.end(run)


def _observe_job(run: WatchedRun, news: int, now: float) -> None:
    job, state = run.job, run.pipeline.evaluator.run.job
    job.step = run.pipeline.reader.step
    job.steps_left = state.plan.is_short and not state.signs.closing
    for event in job.after_reading(news, readable=not run.trouble):
        run.observe(event)
        if state.alive:  # However old its log is, its trouble is not history.
            run.stored.backfill.wake(now, stepped=not state.relaunched)
