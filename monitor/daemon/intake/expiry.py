"""Lets go of the runs and files that are over, and of idle runs whose place is needed."""

import math

from monitor.core import clock
from monitor.core.formatting import duration
from monitor.daemon.console import rate_limited_log
from monitor.daemon.fleet import Fleet
from monitor.daemon.intake.admission import FileAdmission
from monitor.daemon.runs.watched_run import WatchedRun

#: How long a deleted file is waited for.
_GONE_SECONDS = 600


class Room:
    """What `max_runs_per_path` leaves of room for new runs under one PATH."""

    def __init__(self, fleet: Fleet, admission: FileAdmission, pattern: str) -> None:
        runs = [run for run in fleet.runs.values() if run.stored.pattern == pattern]
        self._fleet, self._admission, self._runs = fleet, admission, runs
        self._free = fleet.loaded.config.max_runs_per_path - len(runs)
        self._idle: list[WatchedRun] | None = None

    def after(self) -> float:
        """There is room for a file that was written later than this, by the wall clock."""
        if self._free > 0:
            return -math.inf
        oldest = min((run.stored.written_at for run in self._idle_runs()), default=math.inf)
        return clock.to_wall(oldest)

    def take(self, name: str, modified_at: float) -> bool:
        """Whether there is room for the run `name`, if need be in place of an older, idle one."""
        if self._free > 0:
            self._free -= 1
            return True
        idle, written_at = self._idle_runs(), clock.from_wall(modified_at)
        run = next((run for run in idle if run.stored.written_at < written_at), None)
        if run:
            idle.remove(run)
            if run.in_training:
                rate_limited_log.info("%s: forgotten, to make room for %s", run.name, name)
            evict(self._fleet, self._admission, run)
        return run is not None

    def _idle_runs(self) -> list[WatchedRun]:
        """One whose silence was reported has no more to tell, but those that ended go first."""
        if self._idle is None:
            self._idle = [run for run in self._runs if not run.in_training or run.reported_silent]
            self._idle.sort(key=lambda run: (run.in_training, run.stored.written_at))
        return self._idle


def expire(fleet: Fleet, admission: FileAdmission, run: WatchedRun) -> None:
    """Forget it if it has long been silent, and those of its files that have long been gone."""
    since = clock.now() - _GONE_SECONDS
    gone = [each for each in run.inputs if each.gone_since and each.gone_since < since]
    is_old = run.silence > fleet.loaded.config.retention_seconds
    if is_old and not (run.inputs.pipes or run.job.is_alive):
        rate_limited_log.info("%s: forgotten, after %s of silence", run.name, duration(run.silence))
        evict(fleet, admission, run)
    elif len(gone) < len(run.inputs):
        for each in gone:
            others = (fleet.files.places.get(it.path) for it in run.inputs if it is not each)
            if any(place and place.identity.name == run.name for place in others):
                fleet.drop(run, each)  # The run keeps its name.
    elif not run.in_training:
        fleet.retire(run)


def evict(fleet: Fleet, admission: FileAdmission, run: WatchedRun) -> None:
    """If its files are written again, what they hold now is history."""
    for path, (_, position) in list(run.stored.files.items()):
        admission.ignore(path, position.mtime_ns, position.offset)
    fleet.retire(run)
