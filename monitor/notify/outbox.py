"""Holds the messages that are owed, and delivers them.

A message is saved before it is sent and removed after it has arrived, so a crash can repeat it,
under the same id, but cannot lose it. When the database fails, sending goes on from memory.
"""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from monitor.core.model import IncidentChange, RunIdentity
from monitor.notify.delivery import attempt
from monitor.notify.notification import CurrentState, Notification
from monitor.notify.notification_log import NotificationLog
from monitor.notify.receiver_queue import OUTCOMES, ReceiverQueue
from monitor.notify.receivers.base import DeliveryError, Receiver
from monitor.notify.routing import MuteSettings
from monitor.notify.storage import OutboxStore, Transaction

#: Kubernetes may kill a sidecar 2 s after SIGTERM. What would take longer becomes a digest.
_FLUSH_AIM = 1.2


class Outbox:
    """Thread-safe. Each receiver has a thread of its own, so that none delays another.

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
        self._lock = threading.Condition()
        self._queues: dict[str, ReceiverQueue] = {}
        self._senders: set[str] = set()
        self._running = False
        self.log = NotificationLog()
        self.store = OutboxStore(self.log, self._queues, self._lock, transaction)
        #: Gives how the runs of these names stand now. It is called with no lock held.
        self.look_up: Callable[[set[str]], dict[str, CurrentState]] = lambda names: {}
        #: Seconds between polls, while several runs could show one failure; otherwise 0.
        self.poll_seconds = 0.0
        self._position = self.store.load()
        self.reconfigure(receivers, mutes, external_url)

    def reconfigure(
        self, receivers: Sequence[Receiver], mutes: Sequence[MuteSettings], external_url: str | None
    ) -> None:
        """What a removed receiver is owed waits for it, in case it was removed by mistake."""
        for receiver in receivers:
            receiver.check()
        with self._lock:
            self.log.receivers, self.log.mutes = receivers, mutes
            self._receivers = {receiver.name: receiver for receiver in receivers}
            self._external_url = external_url
            for name in self._receivers:
                self._queues.setdefault(name, ReceiverQueue(name)).reset_back_off()
            if self._running:
                self.start()

    def start(self) -> None:
        with self._lock:
            self._running = True
            for name in self._receivers.keys() - self._senders:
                self._senders.add(name)
                threading.Thread(target=self._send_all, args=[name], daemon=True).start()
            self._lock.notify_all()

    def stop(self) -> None:
        """Start no further attempt. One that is under way is not waited for."""
        self.store.save()
        with self._lock:
            self._running, self.store.transaction = False, None
            self._lock.notify_all()

    @contextmanager
    def editing(self, db: sqlite3.Connection | None = None) -> Iterator[list[Notification]]:
        """Gives a list for the messages that a change to the log calls for.

        Both become part of the transaction that is open on `db`, or else of the next save.
        """
        owed: list[Notification] = []
        with self._lock:
            yield owed
            for notification in owed:
                self._position += 1
                self._queues[notification.receiver].append(
                    self._position, notification, time.monotonic(), self.poll_seconds
                )
            if owed:
                self._lock.notify_all()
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
            for queue in self._queues.values():
                queue.drop_stale(now, time.monotonic())
            busy = {name for name, queue in self._queues.items() if queue.notifications}
            owed += self.log.review(now, over, busy)
        self.store.save()

    def flush(self, seconds: float) -> bool:
        """Send what is owed as fast as the services allow. Returns whether all of it went."""
        with self._lock:
            for queue in self._queues.values():
                queue.reset_back_off()
                queue.finish_by = time.monotonic() + _FLUSH_AIM
            self.start()
            done = self._lock.wait_for(lambda: not any(self.pending().values()), seconds)
            for queue in self._queues.values():
                queue.finish_by = math.inf
        self.store.save()
        return done

    def pending(self) -> dict[str, int]:
        with self._lock:
            return {name: len(self._queues[name].notifications) for name in self._receivers}

    def counts(self) -> dict[tuple[str, str], int]:
        """Messages by receiver and outcome, since the start of this process."""
        with self._lock:
            return {(n, o): self._queues[n].counts[o] for n in self._receivers for o in OUTCOMES}

    def failing(self) -> dict[str, str]:
        """The receivers whose latest attempt failed, and why."""
        with self._lock:
            return {name: why for name in self._receivers if (why := self._queues[name].failure)}

    def _with_current(self, notification: Notification) -> Notification:
        try:
            states = self.look_up({notice.run.name for notice in notification.notices})
        except Exception:  # A fault of ours must not keep an alert from going out.
            logging.getLogger(__name__).exception("a fault in runvitals; please report it")
            return notification
        notices = (replace(n, current=states.get(n.run.name)) for n in notification.notices)
        return replace(notification, notices=tuple(notices))

    def _send_all(self, name: str) -> None:
        queue = self._queues[name]
        while True:
            with self._lock:
                if not self._running or name not in self._receivers:
                    self._senders.remove(name)
                    return
                receiver, now = self._receivers[name], time.monotonic()
                if not queue.notifications:
                    self._lock.wait()
                    continue
                if (wait := queue.wait(receiver.rate_limit, now)) > 0:
                    self._lock.wait(wait)
                    continue
                position, notification = queue.take(receiver.rate_limit, now)
            self.store.save()
            result = attempt(receiver, self._with_current(notification), self._external_url)
            with self._lock:
                queue.finish(position, result, receiver.rate_limit, time.monotonic())
                self.log.history.note_attempt(notification, _outcome(result), self._now())
                self._lock.notify_all()
            self.store.save()


def _outcome(result: DeliveryError | float) -> str:
    if isinstance(result, DeliveryError):
        return "retried" if result.retry else "failed"
    return "sent"
