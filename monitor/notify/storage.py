"""The outbox's rows in the daemon's database. To change one, add to `migrations.MIGRATIONS`."""

import json
import sqlite3
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from pydantic import TypeAdapter

from monitor.notify.alert_group import AlertGroup
from monitor.notify.archive import ArchivedAlert
from monitor.notify.false_alarms import FalseAlarm
from monitor.notify.notification import Notification
from monitor.notify.notification_log import NotificationLog
from monitor.notify.receiver_queue import ReceiverQueue
from monitor.notify.routing import MuteSettings
from monitor.notify.table import Table

Transaction = Callable[[], AbstractContextManager[sqlite3.Connection]]

#: By table. `json` reads and writes the text, since pydantic's own refuses a name that is no UTF-8.
_ROWS: dict[str, TypeAdapter[Any]] = {
    "outbox_messages": TypeAdapter(Notification),
    "outbox_groups": TypeAdapter(AlertGroup),
    "outbox_ended": TypeAdapter(str),
    "outbox_history": TypeAdapter(ArchivedAlert),
    "outbox_mutes": TypeAdapter(MuteSettings),
    "outbox_false_alarms": TypeAdapter(FalseAlarm),
}


class OutboxStore:
    """The log and the queues, which `lock` guards, with a database kept in step with them."""

    def __init__(self, transaction: Transaction | None) -> None:
        """Raises `ValueError` if a row is damaged."""
        self.transaction = transaction  #: None: nothing is saved.
        self.log = log = NotificationLog()
        self.queues: dict[str, ReceiverQueue] = {}
        self.lock, self._saving = threading.Condition(), threading.Lock()
        self._of_log: dict[str, Table[Any, Any]] = {
            "outbox_groups": log.groups,
            "outbox_ended": log.ended,
            "outbox_history": log.archive,
            "outbox_mutes": log.mutes,
            "outbox_false_alarms": log.false_alarms,
        }
        #: By table and key: rows written in a transaction that is not known to have been committed.
        self._unsure: dict[tuple[str, Any], Table[Any, Any]] = {}
        self.last_position = 0  #: Of a message.
        if transaction:
            with transaction() as db:
                self._load(db)

    def queue_of(self, receiver: str) -> ReceiverQueue:
        return self.queues.setdefault(receiver, ReceiverQueue(receiver))

    def write(self, db: sqlite3.Connection) -> None:
        """Add what has changed to the caller's transaction. The lock is held."""
        _write(db, self._take_changed())

    def save(self) -> None:
        """Only a commit of our own counts as saved: the caller's may have been rolled back."""
        with self._saving:
            with self.lock:
                transaction = self.transaction
                if not (transaction and (self._unsure or any(t.changed for _, t in self._all()))):
                    return
            written = {}
            try:
                with transaction() as db, self.lock:
                    self._take_changed()
                    written, self._unsure = self._unsure, {}
                    _write(db, written)
            except (sqlite3.Error, OSError):  # The daemon says that it cannot save.
                with self.lock:
                    self._unsure |= written

    def _load(self, db: sqlite3.Connection) -> None:
        for name, table in self._of_log.items():
            table.update(read_table(db, name))
        for position, message in read_table(db, "outbox_messages").items():
            queue = self.queue_of(message.receiver)
            queue.notifications[position], queue.head_tried = message, True
            self.last_position = position

    def _all(self) -> list[tuple[str, Table[Any, Any]]]:
        queued = (("outbox_messages", queue.notifications) for queue in self.queues.values())
        return [*self._of_log.items(), *queued]

    def _take_changed(self) -> dict[tuple[str, Any], Table[Any, Any]]:
        rows = {(name, key): table for name, table in self._all() for key in table.changed}
        for table in rows.values():
            table.changed.clear()
        self._unsure |= rows
        return rows


def read_table(db: sqlite3.Connection, name: str) -> dict[Any, Any]:
    rows = db.execute(f"SELECT id, data FROM {name} ORDER BY id")
    return {key: _ROWS[name].validate_python(json.loads(text)) for key, text in rows.fetchall()}


def _write(db: sqlite3.Connection, rows: dict[tuple[str, Any], Table[Any, Any]]) -> None:
    for (name, key), table in rows.items():
        if key in table:
            text = json.dumps(_ROWS[name].dump_python(table[key]), default=str)
            db.execute(f"INSERT OR REPLACE INTO {name} VALUES (?, ?)", (key, text))
        else:
            db.execute(f"DELETE FROM {name} WHERE id = ?", (key,))
