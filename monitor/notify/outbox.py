"""The messages owed, kept in memory and saved in the daemon's database.

A message is saved before it is sent and removed after it has arrived, so a crash can repeat it,
under the same id, but cannot lose it. When the database fails, sending goes on from memory.
"""

import logging
import math
import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace

from monitor.clock import WallClock
from monitor.model import Incident, IncidentChange, RunIdentity
from monitor.notify.delivery import attempt
from monitor.notify.notification import CurrentState, FinishedJob, Notification
from monitor.notify.notification_log import NotificationLog, Told
from monitor.notify.receiver_queue import OUTCOMES, ReceiverQueue
from monitor.notify.receivers.base import DeliveryError, Receiver
from monitor.notify.routing import MuteSettings
from monitor.notify.storage import OutboxStore

Transaction = Callable[[], AbstractContextManager[sqlite3.Connection]]

#: Kubernetes may kill a sidecar 2 s after SIGTERM. What would take longer becomes a digest.
_FLUSH_AIM = 1.2


class Outbox:
    """Thread-safe. Each receiver has a thread of its own, so that none delays another.

    `transaction` must keep other threads out while it is open. Within one, call only the methods
    that take its connection.
    """

    def __init__(
        self,
        receivers: Sequence[Receiver],
        mutes: Sequence[MuteSettings] = (),
        external_url: str | None = None,
        transaction: Transaction | None = None,
        clock: Callable[[], float] | None = None,
    ) -> None:
        self._transaction, self._clock, self._wall_clock = transaction, clock, WallClock()
        self._lock = threading.Condition()
        self._log = NotificationLog()
        self._queues: dict[str, ReceiverQueue] = {}
        self._store = OutboxStore(self._log, self._queues)
        self._saving = threading.Lock()
        self._senders: set[str] = set()
        self._position = 0
        self._running = False
        #: Gives how the runs of these names stand now. It is called with no lock held.
        self.look_up: Callable[[set[str]], dict[str, CurrentState]] = lambda names: {}
        if transaction:
            with transaction() as db:
                self._position = self._store.load(db)
        self.reconfigure(receivers, mutes, external_url)

    def reconfigure(
        self, receivers: Sequence[Receiver], mutes: Sequence[MuteSettings], external_url: str | None
    ) -> None:
        """What a removed receiver is owed waits for it, in case it was removed by mistake."""
        for receiver in receivers:
            receiver.check()
        with self._lock:
            self._log.receivers, self._log.mutes = receivers, mutes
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
        self._save()
        with self._lock:
            self._running, self._transaction = False, None
            self._lock.notify_all()

    def enqueue(
        self,
        run: RunIdentity,
        changes: Iterable[IncidentChange],
        db: sqlite3.Connection | None = None,
    ) -> None:
        """Owe the messages that `changes` call for, as part of the transaction open on `db`."""
        self._record(run, [change.incident for change in changes], db)

    def reconcile(
        self, run: RunIdentity, incidents: Iterable[Incident], db: sqlite3.Connection | None = None
    ) -> None:
        """End what was sent as open but is not active among `incidents`, the run's whole list."""
        incidents = [self._log.false_alarms.judge(run, incident) for incident in incidents]
        known = {incident.id: incident for incident in incidents}
        with self._lock:
            changed = [
                known.get(sent.id) or replace(sent, end_reason="expired", ended_at=self._now())
                for sent in self._log.active(*run.names)
            ]
            self._record(run, changed, db)

    def told(self, names: Collection[str]) -> Told:
        with self._lock:
            ended = {key for key, name in self._log.ended.items() if name in names}
            return Told(self._log.active(*names), ended)

    def forget(self, run: str, db: sqlite3.Connection | None = None) -> None:
        """The run has expired: a later one of its name starts with a clean slate."""
        with self._lock:
            self.reconcile(RunIdentity(run), [], db)
            self._log.forget(run)
            if db:
                self._store.write(db)

    def finished(
        self, run: RunIdentity, job: FinishedJob, db: sqlite3.Connection | None = None
    ) -> None:
        """Owe the message that a job has finished, as part of the transaction open on `db`."""
        with self._lock:
            self._append(self._log.finished(run, job, self._now()))
            if db:
                self._store.write(db)

    def tick(self, over: Container[str] = ()) -> None:
        """Owe what time has made due. Runs that are `over` get no reminders."""
        with self._lock:
            now = self._now()
            for queue in self._queues.values():
                queue.drop_stale(now, time.monotonic())
            busy = {name for name, queue in self._queues.items() if queue.notifications}
            self._append(self._log.review(now, over, busy))
        self._save()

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
        self._save()
        return done

    @property
    def log(self) -> NotificationLog:
        """Change it only within `editing`."""
        return self._log

    @contextmanager
    def editing(self) -> Iterator[list[Notification]]:
        """Gives a list for the messages that the change calls for. Both are saved at the end."""
        owed: list[Notification] = []
        with self._lock:
            self._now()
            yield owed
            self._append(owed)
        self._save()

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

    def _now(self) -> float:
        """The wall clock. If it has been set, so are the times that reminders count from."""
        now, step = self._wall_clock.read()
        if step:
            self._log.move_times(step)
        return self._clock() if self._clock else now

    def _record(
        self, run: RunIdentity, changed: list[Incident], db: sqlite3.Connection | None
    ) -> None:
        if not changed:
            return
        with self._lock:
            self._append(self._log.record(run, changed, self._now()))
            if db:
                self._store.write(db)

    def _append(self, notifications: list[Notification]) -> None:
        for notification in notifications:
            self._position += 1
            self._queues[notification.receiver].append(self._position, notification)
        if notifications:
            self._lock.notify_all()

    def _save(self) -> None:
        """Only a commit of our own counts as saved: the caller's may have been rolled back."""
        with self._saving:
            with self._lock:
                transaction = self._transaction
                if not (transaction and self._store.has_unsaved):
                    return
            written: set[str | tuple[str, int]] = set()
            try:
                with transaction() as db, self._lock:
                    self._store.write(db, again=True)
                    written, self._store.uncommitted = self._store.uncommitted, set()
            except (sqlite3.Error, OSError):  # The daemon says that it cannot save.
                with self._lock:
                    self._store.uncommitted |= written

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
            self._save()
            result = attempt(receiver, self._with_current(notification), self._external_url)
            with self._lock:
                queue.finish(position, result, receiver.rate_limit, time.monotonic())
                self._log.history.note_attempt(notification, _outcome(result), self._now())
                self._lock.notify_all()
            self._save()


def _outcome(result: DeliveryError | float) -> str:
    if isinstance(result, DeliveryError):
        return "retried" if result.retry else "failed"
    return "sent"
