"""Saves runs, and hands their incident changes to the outbox in the same transaction."""

import math
import sqlite3
import threading
import time
from collections import OrderedDict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from monitor.core.model import RunIdentity
from monitor.daemon.runs.outgoing import Unsaved
from monitor.daemon.runs.restoring import packed
from monitor.daemon.runs.stored_run import RunRow
from monitor.daemon.runs.watched_run import Phase, WatchedRun
from monitor.daemon.storage.state import StateStore
from monitor.notify.notification_log import Told
from monitor.notify.outbox import Outbox

_BATCH = 25


class _Update(NamedTuple):
    """What one transaction does for a run."""

    run: WatchedRun
    identity: RunIdentity
    unsaved: Unsaved
    row: RunRow | None  #: None: forget the run.


class RunSaver:
    """A run with an alert is saved at once, and others as time allows: a log can be read again."""

    def __init__(self, store: StateStore, outbox: Outbox) -> None:
        self._store, self._outbox = store, outbox
        self._urgent: OrderedDict[WatchedRun, None] = OrderedDict()
        self._changed: OrderedDict[WatchedRun, None] = OrderedDict()  # In the order of their turns.
        self._wake, self._saving = threading.Event(), threading.RLock()
        self._to_delete: set[str] = set()
        self._busy_since = math.inf

    def save_soon(self, run: WatchedRun) -> None:
        self._urgent[run] = None
        self._wake.set()

    def run_forever(self) -> None:
        """The loop of a thread of its own, so that a slow disk does not hold up reading."""
        while self._wake.wait():
            self._wake.clear()
            self.save_urgent()

    def save_urgent(self) -> None:
        with self._saving:
            while self._urgent:
                self._save_batch(self._urgent)

    def save_changed(self, runs: Iterable[WatchedRun], seconds: float) -> None:
        """Save those that have waited longest, for about `seconds` of processor time."""
        deadline = time.thread_time() + seconds
        self._changed.update((run, None) for run in runs if run.dirty)
        while True:  # Even with no run, there may be deletions, or a step of the clock.
            with self._saving:
                self.save_urgent()  # A run that is gone makes way for a new one of its name.
                self._save_batch(self._changed, deadline)
            if not self._changed or time.thread_time() >= deadline:
                return

    def forget(self, name: str) -> None:
        """Drop a stored run that is no longer watched. Its row goes with the next commit."""
        self._to_delete.add(name)
        with self._outbox.editing() as owed:
            owed += self._outbox.log.forget(name, time.time())

    def told(self, names: Collection[str]) -> Told:
        """What the receivers have been told of a run."""
        with self._outbox.editing():
            return self._outbox.log.told(names)

    def stuck_for(self) -> float:
        return max(time.monotonic() - self._busy_since, 0.0)

    def _save_batch(self, queue: OrderedDict[WatchedRun, None], deadline: float = math.inf) -> None:
        """A run that was handed over has no update. Its row goes when its successor's comes."""
        updates: list[_Update] = []
        while queue and len(updates) < _BATCH and time.thread_time() < deadline:
            if update := _take_update(queue.popitem(last=False)[0]):
                updates.append(update)
                self._to_delete |= {update.run.name, *update.unsaved.replaces}
        rows = [update.row for update in updates if update.row]
        self._to_delete -= {row.name for row in rows}
        unsent, self._busy_since = iter(updates), time.monotonic()
        try:
            with self._store.transaction() as db:
                for update in unsent:
                    self._send(update, db)
                db.executemany("DELETE FROM runs WHERE name = ?", zip(self._to_delete))
                db.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?)", rows)
            self._to_delete.clear()
        except sqlite3.Error:  # The store has said so. Alerts still go out, from memory.
            for update in unsent:
                self._send(update, None)
            for update in updates:
                update.run.dirty = True
        finally:
            self._busy_since = math.inf

    def _send(self, update: _Update, db: sqlite3.Connection | None) -> None:
        run, log, now = update.identity, self._outbox.log, time.time()
        with self._outbox.editing(db) as owed:
            self._outbox.enqueue(run, update.unsaved.changes)
            for job in update.unsaved.finished:
                owed += log.finished(run, job, now)
            for name in () if update.row else run.names:
                owed += log.forget(name, now)


def _take_update(run: WatchedRun) -> _Update | None:
    """What is to be saved and sent. The positions in it agree with the snapshot."""
    with run.lock:
        if run.phase is Phase.GONE or (run.holds and run.phase is not Phase.RETIRED):
            return None
        if run.phase is Phase.RETIRED:
            run.phase, row = Phase.GONE, None
        else:
            snapshot = packed(run)
            row = RunRow(run.name, run.stored.encode(), snapshot)
        unsaved, run.unsaved, run.dirty = run.unsaved, Unsaved(), False
        return _Update(run, run.labelled(), unsaved, row)
