"""APScheduler, made safe against steps of the wall clock, by which it schedules."""

import logging
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monitor.daemon.threads import in_thread

_CHECK_SECONDS = 0.5

# Its warnings are of calls that were skipped since the last still runs, which is intended.
logging.getLogger("apscheduler").setLevel(logging.ERROR)


class _Every(BaseTrigger):  # type: ignore[misc]
    """Counts from now. `IntervalTrigger` would list every call that a step forward has skipped."""

    def __init__(self, seconds: Callable[[], float]) -> None:
        self._seconds = seconds

    def get_next_fire_time(self, previous_fire_time: datetime | None, now: datetime) -> datetime:
        return now + timedelta(seconds=self._seconds())


class PeriodicJobs:
    """Each call gets a free thread. One that would exceed its job's `max_instances` is skipped."""

    def __init__(self, threads: int) -> None:
        self._scheduler = BackgroundScheduler(
            executors={"default": ThreadPoolExecutor(threads)},
            job_defaults={"coalesce": True, "misfire_grace_time": None},
            timezone=UTC,
        )
        self._stopped = threading.Event()

    def add(
        self,
        job: Callable[[], object],
        seconds: float | Callable[[], float],
        max_instances: int = 1,
    ) -> None:
        """The first call comes at once. A function gives the `seconds` anew for each wait."""
        trigger = _Every(seconds if callable(seconds) else lambda: seconds)
        self._scheduler.add_job(
            job, trigger, max_instances=max_instances, next_run_time=datetime.now(UTC)
        )

    def start(self) -> None:
        self._scheduler.start()
        self._keeper = in_thread(self._keep_time)

    def stop(self) -> None:
        """Calls that are under way are not waited for."""
        self._stopped.set()
        self._keeper.join()
        self._scheduler.shutdown(wait=False)

    def _keep_time(self) -> None:
        """After a step back, every job would wait until the clock had caught up."""
        while not self._stopped.wait(_CHECK_SECONDS):
            for job in self._scheduler.get_jobs():
                due, now = job.next_run_time, datetime.now(UTC)
                if due > job.trigger.get_next_fire_time(None, now):
                    job.modify(next_run_time=now)
