"""Polls items that may block, fairly, without a thread for each."""

import threading
import time
from collections import Counter, deque
from collections.abc import Hashable
from enum import Enum
from typing import Generic, Protocol, TypeVar

#: Seconds after which a poll counts as hung, and how many may hang on one file system.
_HUNG = 1.0
_HUNG_PER_GROUP = 8
#: More items than this are polled only about once a second, since even an empty poll costs.
_MANY_ITEMS, _MANY_ITEMS_SECONDS = 500, 0.9
#: However long the other polls take, a backlog gets so much time for each second of theirs. It is
#: served once it is owed so many seconds, which a few quick polls never come to.
_BACKLOG_SHARE, _OWED_SECONDS = 1 / 3, 0.05


class Backlog(Enum):
    """What a poll left undone."""

    NOTHING = 0
    LIVE = 1
    HISTORY = 2


class Pollable(Protocol):
    @property
    def group(self) -> Hashable:
        """Those of a group tend to hang together."""

    def poll(self, draining: bool) -> Backlog: ...


Item = TypeVar("Item", bound=Pollable)


class FairScheduler(Generic[Item]):
    """A timer calls `run_cycle` at each interval, on a free thread.

    A cycle polls every item once, and then those with a backlog, until the next cycle takes over.
    So one thread works at a time, and if a poll hangs, the next cycle polls the other items.
    """

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._items: set[Item] = set()
        self._idle: list[Item] = []
        self._due: deque[Item] = deque()
        self._live: deque[Item] = deque()
        self._history: deque[Item] = deque()
        self._busy: dict[Item, float] = {}
        self._blocked: set[Hashable] = set()
        self._cycle = self._picks = 0
        self._draining = False
        self._unfinished: dict[Item, Backlog] = {}
        self._progress_at = time.monotonic()
        self._round_at = self._owed = 0.0
        self._from_backlog: set[Item] = set()

    def add(self, item: Item, first: bool = False) -> None:
        with self._lock:
            self._items.add(item)
            (self._history.appendleft if first else self._history.append)(item)

    def remove(self, item: Item) -> None:
        with self._lock:
            self._items.discard(item)
            self._unfinished.pop(item, None)

    def run_cycle(self) -> None:
        with self._lock:
            self._cycle += 1
            cycle = self._cycle
            hung = Counter(item.group for item in self._hung(_HUNG))
            self._blocked = {group for group, count in hung.items() if count >= _HUNG_PER_GROUP}
            round_due = time.monotonic() - self._round_at >= _MANY_ITEMS_SECONDS
            if round_due or self._draining or len(self._items) <= _MANY_ITEMS:
                self._due += self._idle
                self._idle, self._round_at = [], time.monotonic()
            if not self._busy:
                self._progress_at = time.monotonic()
        while item := self._next(cycle):
            draining, backlog = self._draining, Backlog.NOTHING
            try:
                backlog = item.poll(draining)
            finally:
                self._done(item, backlog, draining)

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
        started = time.monotonic()
        with self._lock:
            self._draining = True
            self._unfinished = dict.fromkeys(self._items, Backlog.LIVE)
            self._unfinished.update(
                (item, Backlog.HISTORY) for item in self._history if item in self._unfinished
            )
            while True:
                elapsed = time.monotonic() - started
                timeouts = {Backlog.LIVE: news_seconds, Backlog.HISTORY: history_seconds}
                hung = set(self.hung(_HUNG / 2))
                if all(
                    i in hung or elapsed > timeouts[backlog]
                    for i, backlog in self._unfinished.items()
                ):
                    return set(self._unfinished)
                threading.Thread(target=self.run_cycle, daemon=True).start()
                self._lock.wait_for(lambda: not self._unfinished, 0.2)

    def end_cycle(self) -> None:
        """Begin no further poll until the next cycle."""
        with self._lock:
            self._cycle += 1

    def _hung(self, seconds: float) -> list[Item]:
        since = time.monotonic() - seconds
        return [item for item, at in self._busy.items() if at < since and item in self._items]

    def _backlog(self) -> deque[Item]:
        self._picks += 1
        return (self._live or self._history) if self._picks % 2 else (self._history or self._live)

    def _queue(self) -> deque[Item]:
        if self._due and self._owed < _OWED_SECONDS:
            return self._due
        return self._backlog() or self._due

    def _next(self, cycle: int) -> Item | None:
        with self._lock:
            while cycle == self._cycle and (queue := self._queue()):
                item = queue.popleft()
                if item not in self._items:
                    continue
                if self._blocked and item.group in self._blocked:
                    self._idle.append(item)
                    continue
                self._busy[item] = time.monotonic()
                if queue is not self._due:
                    self._from_backlog.add(item)
                return item
            return None

    def _done(self, item: Item, backlog: Backlog, draining: bool) -> None:
        with self._lock:
            self._progress_at = time.monotonic()
            seconds = self._progress_at - self._busy.pop(item)
            owed = -seconds if item in self._from_backlog else seconds * _BACKLOG_SHARE
            self._owed = min(max(self._owed + owed, -_HUNG), 2 * _OWED_SECONDS)
            self._from_backlog.discard(item)
            if backlog is Backlog.NOTHING:
                self._idle.append(item)
            else:
                (self._live if backlog is Backlog.LIVE else self._history).append(item)
            if draining and item in self._unfinished:
                if backlog is not Backlog.NOTHING:
                    self._unfinished[item] = backlog
                else:
                    del self._unfinished[item]
                    if not self._unfinished:
                        self._lock.notify_all()
