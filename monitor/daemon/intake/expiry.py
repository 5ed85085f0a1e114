"""Lets go of the runs and files that are over, and of idle runs whose place is needed."""

import math
from functools import cached_property

from monitor.core import clock
from monitor.core.formatting import duration
from monitor.daemon.console import rate_limited_log
from monitor.daemon.fleet import Fleet
from monitor.daemon.runs.watched_run import Phase, WatchedRun

#: How long a deleted file is waited for.
_GONE_SECONDS = 600


class Room:
    """What `max_runs_per_path` leaves of room for new runs under one PATH."""

    def __init__(self, fleet: Fleet, pattern: str) -> None:
        self._fleet = fleet
        self._runs = [run for run in fleet.runs.values() if run.stored.pattern == pattern]
        self._free = fleet.loaded.config.max_runs_per_path - len(self._runs)

    def after(self) -> float:
        """There is room for a file that was written later than this, by the wall clock."""
        if self._free > 0:
            return -math.inf
        return clock.to_wall(min((run.stored.written_at for run in self._idle), default=math.inf))

    def take(self, name: str, modified_at: float) -> bool:
        """Whether there is room for the run `name`, if need be in place of an older, idle one."""
        if self._free > 0:
            self._free -= 1
            return True
        written_at = clock.from_wall(modified_at)
        if run := next((run for run in self._idle if run.stored.written_at < written_at), None):
            self._idle.remove(run)
            if run.in_training:
                rate_limited_log.info("%s: forgotten, to make room for %s", run.name, name)
            self._fleet.evict(run)
        return run is not None

    @cached_property
    def _idle(self) -> list[WatchedRun]:
        """One whose silence was reported has no more to tell, but those that ended go first."""
        idle = (run for run in self._runs if not run.in_training or _is_reported_silent(run))
        return sorted(idle, key=lambda run: (run.in_training, run.stored.written_at))


def _is_reported_silent(run: WatchedRun) -> bool:
    """Whether it has stalled, or has gone blind for want of its files."""
    kinds = ("stall", "blind") if run.trouble else ("stall",)
    is_silent = any(each.active and each.kind in kinds for each in run.pipeline.incidents)
    return is_silent and run.phase is Phase.LIVE and not run.inputs.pipes


def expire(fleet: Fleet, run: WatchedRun) -> None:
    """Forget it if it has long been silent, and those of its files that have long been gone."""
    since = clock.now() - _GONE_SECONDS
    gone = [each for each in run.inputs.all if each.gone_since and each.gone_since < since]
    is_old = run.silence > fleet.loaded.config.retention_seconds
    if is_old and not (run.inputs.pipes or run.job.is_told_alive):
        rate_limited_log.info("%s: forgotten, after %s of silence", run.name, duration(run.silence))
        fleet.evict(run)
    elif len(gone) < len(run.inputs.all):
        for each in gone:
            others = (fleet.files.places.get(it.path) for it in run.inputs.all if it is not each)
            if any(place and place.identity.name == run.name for place in others):
                fleet.drop(run, each)  # The run keeps its name.
    elif not run.in_training:
        fleet.retire(run)
