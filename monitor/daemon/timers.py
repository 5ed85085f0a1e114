"""Runs jobs at intervals of the monotonic clock, each on a free thread."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from monitor.daemon.console import log


@dataclass(slots=True)
class _Timer:
    seconds: float
    job: Callable[[], None]
    free: threading.Semaphore  #: Counts how many more calls may be under way.
    due: float = 0.0


class Timers:
    """A time that is missed, or at which too many calls are still under way, is skipped."""

    def __init__(self, threads: int) -> None:
        self._pool = ThreadPoolExecutor(threads)
        self._timers: dict[str, _Timer] = {}
        self._changed = threading.Condition()
        self._stopped = False

    def every(
        self, seconds: float, job: Callable[[], None], name: str = "", max_instances: int = 1
    ) -> None:
        """From now on. It replaces any job of that name, whose calls still count."""
        with self._changed:
            old = self._timers.get(name := name or job.__name__)
            free = old.free if old else threading.Semaphore(max_instances)
            self._timers[name] = _Timer(seconds, job, free)
            self._changed.notify()

    def run_now(self, name: str) -> None:
        with self._changed:
            self._timers[name].due = 0.0
            self._changed.notify()

    def start(self) -> None:
        threading.Thread(target=self._run, name="timers", daemon=True).start()

    def stop(self) -> None:
        """Calls that are under way are not waited for."""
        with self._changed:
            self._stopped = True
            self._changed.notify()
        self._pool.shutdown(wait=False, cancel_futures=True)

    def _run(self) -> None:
        with self._changed:
            while not self._stopped:
                now = time.monotonic()
                for timer in self._timers.values():
                    if timer.due <= now:
                        missed = timer.due + timer.seconds <= now
                        timer.due = (now if missed else timer.due) + timer.seconds
                        if timer.free.acquire(blocking=False):
                            self._pool.submit(_call, timer)
                due = min((timer.due for timer in self._timers.values()), default=now + 60)
                self._changed.wait(due - time.monotonic())


def _call(timer: _Timer) -> None:
    try:
        timer.job()
    except Exception:
        log.exception("a fault in runvitals; please report it")
    finally:
        timer.free.release()
