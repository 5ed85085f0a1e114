"""Fair turns at work that may block, without a thread for each piece."""

import threading
import time
from collections import Counter, deque
from collections.abc import Hashable
from enum import Enum
from typing import Generic, Protocol, TypeVar

#: Seconds after which a visit counts as hung, and how many may hang on one file system.
_HUNG = 1.0
_HUNG_PER_GROUP = 8
#: More items than this are visited only about once a second, since even a vain visit costs.
_CROWD, _CROWD_SECONDS = 500, 0.9


class Backlog(Enum):
    """What a visit left undone."""

    NOTHING = 0
    NEWS = 1
    HISTORY = 2


class Pollable(Protocol):
    @property
    def group(self) -> Hashable:
        """Those of a group tend to hang together."""

    def visit(self, hurry: bool) -> Backlog: ...


Item = TypeVar("Item", bound=Pollable)


class FairScheduler(Generic[Item]):
    """The scheduler calls `turn` at each interval, on a free thread.

    A turn visits every item once, and then those with a backlog, until the next turn relieves it.
    So one thread works at a time, and if a visit hangs, the next turn does the rest.
    """

    def __init__(self) -> None:
        self._lock = threading.Condition()
        self._items: set[Item] = set()
        self._resting: list[Item] = []
        self._due: deque[Item] = deque()
        self._news: deque[Item] = deque()
        self._history: deque[Item] = deque()
        self._busy: dict[Item, float] = {}
        self._blocked: set[Hashable] = set()
        self._turn = self._picks = 0
        self._hurry = False
        self._owed: dict[Item, Backlog] = {}
        self._progress_at = time.monotonic()
        self._round_at = 0.0

    def add(self, item: Item, first: bool = False) -> None:
        with self._lock:
            self._items.add(item)
            (self._history.appendleft if first else self._history.append)(item)

    def remove(self, item: Item) -> None:
        with self._lock:
            self._items.discard(item)
            self._owed.pop(item, None)

    def turn(self) -> None:
        with self._lock:
            self._turn += 1
            mine = self._turn
            hung = Counter(item.group for item in self._hung(_HUNG))
            self._blocked = {group for group, count in hung.items() if count >= _HUNG_PER_GROUP}
            rested = time.monotonic() - self._round_at >= _CROWD_SECONDS
            if rested or self._hurry or len(self._items) <= _CROWD:
                self._due += self._resting
                self._resting, self._round_at = [], time.monotonic()
            if backlog := self._backlog():  # Even when the others take up the whole interval.
                self._due.append(backlog.popleft())
            if not self._busy:
                self._progress_at = time.monotonic()
        while item := self._next(mine):
            hurry, left = self._hurry, Backlog.NOTHING
            try:
                left = item.visit(hurry)
            finally:
                self._done(item, left, hurry)

    def hung(self, seconds: float) -> list[Item]:
        """Those whose visit has lasted so long, and those that are passed over because of them."""
        with self._lock:
            hung = self._hung(seconds)
            blocked = self._blocked & {item.group for item in hung}
            return hung + [i for i in self._resting if i.group in blocked] if blocked else hung

    def stuck_for(self) -> float:
        return time.monotonic() - self._progress_at

    def finish(self, news_seconds: float, history_seconds: float) -> set[Item]:
        """Visit each item until it has nothing left, within limits. Returns those that have."""
        started = time.monotonic()
        with self._lock:
            self._hurry = True
            self._owed = dict.fromkeys(self._items, Backlog.NEWS)
            self._owed.update(
                (item, Backlog.HISTORY) for item in self._history if item in self._owed
            )
            while True:
                elapsed = time.monotonic() - started
                patience = {Backlog.NEWS: news_seconds, Backlog.HISTORY: history_seconds}
                hung = set(self.hung(_HUNG / 2))
                if all(i in hung or elapsed > patience[left] for i, left in self._owed.items()):
                    return set(self._owed)
                threading.Thread(target=self.turn, daemon=True).start()
                self._lock.wait_for(lambda: not self._owed, 0.2)

    def _hung(self, seconds: float) -> list[Item]:
        since = time.monotonic() - seconds
        return [item for item, at in self._busy.items() if at < since and item in self._items]

    def _backlog(self) -> deque[Item]:
        self._picks += 1
        return (self._news or self._history) if self._picks % 2 else (self._history or self._news)

    def _next(self, turn: int) -> Item | None:
        with self._lock:
            while turn == self._turn and (queue := self._due or self._backlog()):
                item = queue.popleft()
                if item not in self._items:
                    continue
                if self._blocked and item.group in self._blocked:
                    self._resting.append(item)
                    continue
                self._busy[item] = time.monotonic()
                return item
            return None

    def _done(self, item: Item, left: Backlog, hurried: bool) -> None:
        with self._lock:
            del self._busy[item]
            self._progress_at = time.monotonic()
            if left is Backlog.NOTHING:
                self._resting.append(item)
            else:
                (self._news if left is Backlog.NEWS else self._history).append(item)
            if hurried and item in self._owed:
                if left is not Backlog.NOTHING:
                    self._owed[item] = left
                else:
                    del self._owed[item]
                    if not self._owed:
                        self._lock.notify_all()
