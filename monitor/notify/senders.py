"""Delivers the queued messages. Each receiver has a thread of its own, so none delays another."""

import logging
import math
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from monitor.notify.delivery import attempt
from monitor.notify.notification import CurrentState, Notification
from monitor.notify.receiver_queue import OUTCOMES, ReceiverQueue
from monitor.notify.receivers.base import Receiver
from monitor.notify.storage import OutboxStore

#: Kubernetes may kill a sidecar 2 s after SIGTERM. What would take longer becomes a digest.
_FLUSH_AIM = 1.2


class Senders:
    def __init__(self, store: OutboxStore) -> None:
        self._store, self._lock = store, store.lock
        self._receivers: dict[str, Receiver] = {}
        self._queues: list[ReceiverQueue] = []  #: Of the receivers that are configured.
        self._with_thread: set[str] = set()
        self._running = False
        #: Gives how the runs of these names stand now. It is called with no lock held.
        self.look_up: Callable[[set[str]], dict[str, CurrentState]] = lambda names: {}

    def reconfigure(self, receivers: Sequence[Receiver], external_url: str | None) -> None:
        """The lock is held. What a removed receiver is owed waits, in case that was a mistake."""
        self._receivers, self._external_url = {each.name: each for each in receivers}, external_url
        self._queues = [self._store.queue_of(name) for name in self._receivers]
        for queue in self._queues:
            queue.reset_back_off()
        if self._running:
            self.start()

    def start(self) -> None:
        with self._lock:
            self._running = True
            for name in self._receivers.keys() - self._with_thread:
                self._with_thread.add(name)
                threading.Thread(target=self._send_all, args=[name], daemon=True).start()
            self._lock.notify_all()

    def stop(self) -> None:
        """Start no further attempt, and save no more. One that is under way is not waited for."""
        self._store.save()
        with self._lock:
            self._running, self._store.transaction = False, None
            self._lock.notify_all()

    def flush(self, seconds: float) -> bool:
        """Send what is owed as fast as the services allow. Returns whether all of it went."""
        with self._lock:
            for queue in self._queues:
                queue.reset_back_off()
                queue.finish_by = time.monotonic() + _FLUSH_AIM
            self.start()
            done = self._lock.wait_for(lambda: not any(self.pending().values()), seconds)
            for queue in self._queues:
                queue.finish_by = math.inf
        self._store.save()
        return done

    def pending(self) -> dict[str, int]:
        return {queue.name: len(queue.notifications) for queue in self._queues}

    def counts(self) -> dict[tuple[str, str], int]:
        """Messages by receiver and outcome, since the start of this process."""
        return {(each.name, how): each.counts[how] for each in self._queues for how in OUTCOMES}

    def failing(self) -> dict[str, str]:
        """The receivers whose latest attempt failed, and why."""
        return {queue.name: why for queue in self._queues if (why := queue.failure)}

    def _send_all(self, name: str) -> None:
        queue = self._store.queues[name]
        while True:
            with self._lock:
                if not self._running or name not in self._receivers:
                    self._with_thread.remove(name)
                    return
                receiver, now = self._receivers[name], time.monotonic()
                wait = queue.wait(receiver.rate_limit, now) if queue.notifications else None
                if wait is None or wait > 0:
                    self._lock.wait(wait)
                    continue
                position, notification = queue.take(receiver.rate_limit, now)
            self._store.save()
            result = attempt(receiver, self._with_current(notification), self._external_url)
            with self._lock:
                outcome = queue.finish(position, result, receiver.rate_limit, time.monotonic())
                self._store.log.archive.note_attempt(notification, outcome, time.time())
                self._lock.notify_all()
            self._store.save()

    def _with_current(self, notification: Notification) -> Notification:
        try:
            states = self.look_up({notice.run.name for notice in notification.notices})
        except Exception:  # A fault of ours must not keep an alert from going out.
            logging.getLogger(__name__).exception("a fault in runvitals; please report it")
            return notification
        notices = (replace(n, current=states.get(n.run.name)) for n in notification.notices)
        return replace(notification, notices=tuple(notices))
