"""The ways in which the watching of a run ends, and the message that its job has finished."""

from monitor.core import clock
from monitor.core.events import JobGone
from monitor.daemon.runs.watched_run import Phase, WatchedRun


def end(run: WatchedRun) -> None:
    """No more input will come."""
    with run.lock:
        if run.phase < Phase.ENDED:
            if run.job.is_gone:
                run.observe(JobGone())
            run.apply(lambda pipeline, now: pipeline.end(now, run.applied.job_over))
            run.phase = Phase.ENDED
            run.describe(caught_up=True)
            tell_if_finished(run)


def retire(run: WatchedRun) -> None:
    """End its incidents, and have the store forget it."""
    with run.lock:
        if run.stored.is_placeholder and not run.stored.fault:
            run.apply(lambda pipeline, now: pipeline.unreadable("", now))
        run.apply(lambda pipeline, now: pipeline.expire(now))
        run.phase = Phase.RETIRED
        run.saver.save_soon(run)


def tell_if_finished(run: WatchedRun) -> None:
    stored, ended, own_job = run.stored, run.phase is Phase.ENDED, bool(run.job.own_pid)
    if job := stored.finish.take(run.pipeline, stored.written_at, clock.now(), ended, own_job):
        run.unsaved.finished.append(job)
        run.saver.save_soon(run)
