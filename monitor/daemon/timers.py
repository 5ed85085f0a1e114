"""Runs jobs at intervals. APScheduler goes by the wall clock, so its steps are made up for here."""

import contextlib
import threading
from collections.abc import Callable
from datetime import UTC, datetime, timedelta

from apscheduler.executors.pool import ThreadPoolExecutor
from apscheduler.jobstores.base import JobLookupError
from apscheduler.schedulers.background import BackgroundScheduler
from apscheduler.triggers.base import BaseTrigger

from monitor.clock import WallClock

_CHECK_SECONDS = 0.5


class _Interval(BaseTrigger):  # type: ignore[misc]
    """Skips the times that were missed, of which APScheduler would list every one."""

    def __init__(self, seconds: float) -> None:
        self._interval = timedelta(seconds=seconds)

    def get_next_fire_time(self, previous: datetime | None, now: datetime) -> datetime:
        due = (previous or now) + self._interval
        return due if due > now else now + self._interval


class Timers:
    def __init__(self, threads: int) -> None:
        self._scheduler = BackgroundScheduler(
            timezone=UTC,
            executors={"default": ThreadPoolExecutor(threads)},
            job_defaults={"misfire_grace_time": None},
        )
        self._clock = WallClock()
        self._stopped = threading.Event()

    def every(
        self, seconds: float, job: Callable[[], None], name: str = "", max_instances: int = 1
    ) -> None:
        """From now on. It replaces any job of that name."""
        self._scheduler.add_job(
            job,
            _Interval(seconds),
            id=name or job.__name__,
            max_instances=max_instances,
            next_run_time=datetime.now(UTC),
            replace_existing=True,
        )

    def run_now(self, name: str) -> None:
        self._scheduler.modify_job(name, next_run_time=datetime.now(UTC))

    def start(self) -> None:
        self._scheduler.start()
        threading.Thread(target=self._follow_clock, name="clock", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        self._scheduler.shutdown(wait=False)

    def _follow_clock(self) -> None:
        while not self._stopped.wait(_CHECK_SECONDS):
            for job in self._scheduler.get_jobs() if self._clock.read()[1] < 0 else ():
                with contextlib.suppress(JobLookupError):  # It has just been stopped.
                    self.run_now(job.id)
