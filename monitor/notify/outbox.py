"""Turns each change of the alerts into saved messages, which `senders` then delivers.

A message is saved before it is sent and removed after it has arrived, so a crash can repeat it,
under the same id, but cannot lose it. When the database fails, sending goes on from memory.
"""

import sqlite3
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager

from monitor.core.model import IncidentChange, RunIdentity
from monitor.notify.notification import Notification
from monitor.notify.receivers.base import Receiver
from monitor.notify.routing import MuteSettings
from monitor.notify.senders import Senders
from monitor.notify.storage import OutboxStore, Transaction


class Outbox:
    """Thread-safe.

    `transaction` must keep other threads out while it is open. Within one, call only the methods
    that take its connection. `log` decides what is owed: change it only within `editing`.
    """

    def __init__(
        self,
        receivers: Sequence[Receiver],
        mutes: Sequence[MuteSettings] = (),
        external_url: str | None = None,
        transaction: Transaction | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self._now = clock or time.time
        self.store = OutboxStore(transaction)
        self.log, self.senders = self.store.log, Senders(self.store)
        #: Seconds between polls, while several runs could show one failure; otherwise 0.
        self.poll_seconds = 0.0
        self.reconfigure(receivers, mutes, external_url)

    def reconfigure(
        self, receivers: Sequence[Receiver], mutes: Sequence[MuteSettings], external_url: str | None
    ) -> None:
        for receiver in receivers:
            receiver.check()
        with self.store.lock:
            self.log.receivers, self.log.mutes.configured = receivers, mutes
            self.senders.reconfigure(receivers, external_url)

    @contextmanager
    def editing(self, db: sqlite3.Connection | None = None) -> Iterator[list[Notification]]:
        """Gives a list for the messages that a change to the log calls for.

        Both become part of the transaction that is open on `db`, or else of the next save.
        """
        owed: list[Notification] = []
        with self.store.lock:
            yield owed
            for notification in owed:
                self.store.last_position += 1
                self.store.queues[notification.receiver].append(
                    self.store.last_position, notification, time.monotonic(), self.poll_seconds
                )
                self.store.lock.notify_all()
            if db:
                self.store.write(db)

    def enqueue(
        self,
        run: RunIdentity,
        changes: Iterable[IncidentChange],
        db: sqlite3.Connection | None = None,
    ) -> None:
        """Owe the messages that `changes` call for."""
        with self.editing(db) as owed:
            owed += self.log.record(run, [change.incident for change in changes], self._now())

    def tick(self, over: Container[str] = ()) -> None:
        """Owe what time has made due. Runs that are `over` get no reminders."""
        with self.editing() as owed:
            now = self._now()
            for queue in self.store.queues.values():
                queue.drop_stale(now, time.monotonic())
            busy = {name for name, queue in self.store.queues.items() if queue.notifications}
            owed += self.log.review(now, over, busy)
        self.store.save()
