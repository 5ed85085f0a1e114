"""Polls items that may block, fairly, without a thread for each."""

import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Hashable
from enum import IntEnum
from typing import Generic, Protocol, TypeVar

from monitor.daemon.threads import in_thread

#: Seconds after which a poll counts as hung, and how many may hang on one file system.
_HUNG = 1.0
_HUNG_PER_GROUP = 8


class Backlog(IntEnum):
    """What a poll left undone. There is a queue for each."""

    NOTHING = 0
    LIVE = 1
    HISTORY = 2


#: The queue that has spent least in this cycle is next. By `Backlog`: what it has spent at the
#: start, so that a few quick polls wait for no backlog, and what it spends in a second.
_SPENT_AT_START, _SPENT_PER_SECOND = (0.0, 0.05, 0.05), (1, 3, 3)


class Pollable(Protocol):
    @property
    def group(self) -> Hashable:
        """Those of a group tend to hang together."""


Item = TypeVar("Item", bound=Pollable)


class FairScheduler(Generic[Item]):
    """A timer calls `run_cycle` at each interval, on a free thread.

    A cycle polls every item once, and those with a backlog until the next cycle takes over.
    So one thread works at a time, and if a poll hangs, the next cycle polls the other items.
    """

    def __init__(self, poll: Callable[[Item, bool], Backlog]) -> None:
        """`poll` is given an item, and whether it is being drained for a stop."""
        self._poll, self._lock = poll, threading.RLock()
        self._items: dict[Item, Backlog] = {}
        self._idle: list[Item] = []  # They wait for the next cycle.
        self._queues: dict[Backlog, deque[Item]] = {each: deque() for each in Backlog}
        self._busy: dict[Item, float] = {}  # Since when.
        self._blocked: set[Hashable] = set()
        self._cycle, self._draining = 0, False
        self._progress_at = time.monotonic()

    def add(self, item: Item, first: bool = False) -> None:
        with self._lock:
            self._items[item], queue = Backlog.HISTORY, self._queues[Backlog.HISTORY]
            queue.insert(0 if first else len(queue), item)

    def remove(self, item: Item) -> None:
        with self._lock:
            self._items.pop(item, None)

    def run_cycle(self) -> None:
        with self._lock:
            self._cycle = cycle = self._cycle + 1
            hung = Counter(item.group for item in self._hung(_HUNG))
            self._blocked = {group for group, count in hung.items() if count >= _HUNG_PER_GROUP}
            self._queues[Backlog.NOTHING] += self._idle
            self._idle = []
            if not self._busy:
                self._progress_at = time.monotonic()
        spent = list(_SPENT_AT_START)
        while turn := self._next(cycle, spent):
            (item, queue), draining, backlog = turn, self._draining, Backlog.NOTHING
            try:
                backlog = self._poll(item, draining)
            finally:
                spent[queue] += self._done(item, backlog, draining) * _SPENT_PER_SECOND[queue]

    def hung(self, seconds: float) -> list[Item]:
        """Those whose poll has lasted so long, and those that are passed over because of them."""
        with self._lock:
            hung = self._hung(seconds)
            blocked = self._blocked & {item.group for item in hung}
            return hung + [i for i in self._idle if i.group in blocked] if blocked else hung

    def stuck_for(self) -> float:
        return time.monotonic() - self._progress_at

    def finish(self, news_seconds: float, history_seconds: float) -> set[Item]:
        """Poll each item until it has nothing left, within limits. Returns those that have."""
        limits = {Backlog.LIVE: news_seconds, Backlog.HISTORY: history_seconds}
        started = time.monotonic()
        with self._lock:
            self._draining = True
            self._items = {item: left or Backlog.LIVE for item, left in self._items.items()}
        while True:
            in_thread(self.run_cycle).join(0.2)
            with self._lock:
                unfinished = {item: left for item, left in self._items.items() if left}
            moving = unfinished.keys() - self.hung(_HUNG / 2)
            if all(time.monotonic() - started > limits[unfinished[item]] for item in moving):
                self._draining = False
                return set(unfinished)
            time.sleep(0.01)  # The cycle ends at once if another thread has the only item.

    def end_cycle(self) -> None:
        """Begin no further poll until the next cycle."""
        with self._lock:
            self._cycle += 1

    def _hung(self, seconds: float) -> list[Item]:
        since = time.monotonic() - seconds
        return [item for item, at in self._busy.items() if at < since and item in self._items]

    def _next(self, cycle: int, spent: list[float]) -> tuple[Item, Backlog] | None:
        with self._lock:
            while cycle == self._cycle and (filled := [k for k, q in self._queues.items() if q]):
                queue = min(filled, key=spent.__getitem__)
                item = self._queues[queue].popleft()
                if self._blocked and item.group in self._blocked:
                    self._idle.append(item)
                elif item in self._items and item not in self._busy:  # It may have been added anew.
                    self._busy[item] = time.monotonic()
                    return item, queue
            return None

    def _done(self, item: Item, backlog: Backlog, draining: bool) -> float:
        """Gives the seconds that the poll took."""
        with self._lock:
            self._progress_at = time.monotonic()
            (self._queues[backlog] if backlog else self._idle).append(item)
            # A poll that began before `finish` may have missed the last lines.
            if item in self._items and draining == self._draining:
                self._items[item] = backlog
            return self._progress_at - self._busy.pop(item)
