"""Saves runs, and hands their incident changes to the outbox in the same transaction."""

import sqlite3
import threading
import time
from collections.abc import Collection, Iterable

from monitor.daemon import state
from monitor.daemon.unsaved import RunUpdate
from monitor.daemon.watched_run import WatchedRun
from monitor.notify.notification_log import Told
from monitor.notify.outbox import Outbox

_BATCH = 25


class RunSaver:
    """A run with an alert is saved at once, and others as time allows: a log can be read again."""

    def __init__(self, store: state.StateStore, outbox: Outbox) -> None:
        self._store, self._outbox = store, outbox
        self._urgent: dict[WatchedRun, None] = {}
        self._wake = threading.Condition()
        self._saving = threading.RLock()
        self._saved_at: dict[WatchedRun, float] = {}
        self._to_delete: set[str] = set()
        self._busy_since: float | None = None

    def save_soon(self, run: WatchedRun) -> None:
        with self._wake:
            self._urgent[run] = None
            self._wake.notify()

    def run_forever(self) -> None:
        """The loop of a thread of its own, so that a slow disk does not hold up reading."""
        while True:
            with self._wake:
                self._wake.wait_for(lambda: self._urgent)
            self.save_urgent()

    def save_urgent(self) -> None:
        with self._saving:
            while True:
                with self._wake:
                    runs = list(self._urgent)[:_BATCH]
                    for run in runs:
                        del self._urgent[run]
                if not runs:
                    return
                self._commit({run: run.update() for run in runs})

    def save_changed(self, runs: Iterable[WatchedRun], seconds: float) -> None:
        """Save those that have waited longest, for about `seconds` of processor time."""
        deadline = time.thread_time() + seconds
        with self._saving:
            self._commit({})  # For deletions, and for a step of the clock.
        waiting = [run for run in runs if run.dirty]
        waiting.sort(key=lambda run: self._saved_at.get(run, 0.0), reverse=True)
        while waiting and time.thread_time() < deadline:
            with self._saving:
                self.save_urgent()  # A run that is gone makes way for a new one of its name.
                updates: dict[WatchedRun, RunUpdate | None] = {}
                while waiting and len(updates) < _BATCH and time.thread_time() < deadline:
                    if not (run := waiting.pop()).retired:
                        updates[run] = run.update()
                self._commit(updates)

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
        since = self._busy_since
        return time.monotonic() - since if since else 0.0

    def _commit(self, taken: dict[WatchedRun, RunUpdate | None]) -> None:
        """A run that was handed over has no update. Its row goes when its successor's comes."""
        self._busy_since = now = time.monotonic()
        updates = {run: update for run, update in taken.items() if update}
        for run in taken.keys() - updates.keys():
            self._saved_at.pop(run, None)
        for update in updates.values():
            self._to_delete.update(update.unsaved.replaces)
        for run, update in updates.items():
            if update.row:
                self._saved_at[run] = now
                self._to_delete.discard(run.name)
            else:
                self._saved_at.pop(run, None)
                self._to_delete.add(run.name)
        unsent = list(updates.values())
        try:
            with self._store.transaction() as db:
                while unsent:
                    self._send(unsent[0], db)
                    del unsent[0]
                for name in self._to_delete:
                    state.delete(db, name)
                for update in updates.values():
                    if update.row:
                        state.put(db, update.row)
            self._to_delete.clear()
        except sqlite3.Error:  # The store has said so. Alerts still go out, from memory.
            for update in unsent:
                self._send(update, None)
            for run in updates:
                run.dirty = True
        finally:
            self._busy_since = None

    def _send(self, update: RunUpdate, db: sqlite3.Connection | None) -> None:
        run, log, now = update.identity, self._outbox.log, time.time()
        with self._outbox.editing(db) as owed:
            self._outbox.enqueue(run, update.unsaved.changes)
            if update.unsaved.finished:
                owed += log.finished(run, update.unsaved.finished, now)
            if update.row is None:
                for name in run.names:
                    owed += log.forget(name, now)
