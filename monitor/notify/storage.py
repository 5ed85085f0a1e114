"""The outbox's rows in the daemon's database."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from monitor.model import Incident, RunIdentity
from monitor.notify.false_alarms import FalseAlarm
from monitor.notify.history import DeliveryAttempt, HistoryEntry
from monitor.notify.notification import FinalValue, FinishedJob, Notice, Notification
from monitor.notify.notification_log import AlertGroup, NotificationLog, SentState
from monitor.notify.receiver_queue import ReceiverQueue
from monitor.notify.routing import MuteSettings

VERSION = 1

_TABLES = (
    "outbox_messages (position INTEGER PRIMARY KEY, data TEXT NOT NULL)",
    "outbox_cases (id TEXT PRIMARY KEY, data TEXT NOT NULL)",
    "outbox_ended (id TEXT PRIMARY KEY, data TEXT NOT NULL)",
    "outbox_history (id TEXT PRIMARY KEY, data TEXT NOT NULL)",
    "outbox_mutes (id TEXT PRIMARY KEY, data TEXT NOT NULL)",
    "outbox_false_alarms (id TEXT PRIMARY KEY, data TEXT NOT NULL)",
)


class OutboxStore:
    """Keeps the database in step with the log and the queues, which note what they change."""

    def __init__(self, log: NotificationLog, queues: dict[str, ReceiverQueue]) -> None:
        self._log, self._queues = log, queues
        #: Rows written in a transaction that is not known to have been committed.
        self.uncommitted: set[str | tuple[str, int]] = set()

    @property
    def has_unsaved(self) -> bool:
        queues = self._queues.values()
        return bool(self.uncommitted or self._log.changed or any(queue.changed for queue in queues))

    def load(self, db: sqlite3.Connection) -> int:
        """Fill the log and the queues, and return the last position in use."""
        for table in _TABLES:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        position = 0
        try:
            self._log.groups = {key: _group(data) for key, data in _rows(db, "outbox_cases")}
            self._log.ended = {key: data["run"] for key, data in _rows(db, "outbox_ended")}
            _load_answers(db, self._log)
            for position, data in _rows(db, "outbox_messages"):
                notification = _notification(data)
                queue = self._queues.setdefault(
                    notification.receiver, ReceiverQueue(notification.receiver)
                )
                queue.notifications[position], queue.head_tried = notification, True
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise sqlite3.DatabaseError(f"the outbox cannot be read: {error!r}") from None
        return position

    def write(self, db: sqlite3.Connection, again: bool = False) -> None:
        """Write what has changed, and with `again` also what is unsure."""
        rows: set[str | tuple[str, int]] = {*self._log.changed}
        self._log.changed.clear()
        for name, queue in self._queues.items():
            rows.update((name, position) for position in queue.changed)
            queue.changed.clear()
        self.uncommitted |= rows
        for row in self.uncommitted if again else rows:
            if isinstance(row, str):
                group, run = self._log.groups.get(row), self._log.ended.get(row)
                _put(db, "outbox_cases", "id", row, _group_json(group) if group else None)
                _put(db, "outbox_ended", "id", row, None if run is None else {"run": run})
                _write_answers(db, self._log, row)
            else:
                notification = self._queues[row[0]].notifications.get(row[1])
                _put(
                    db,
                    "outbox_messages",
                    "position",
                    row[1],
                    _notification_json(notification) if notification else None,
                )


def _load_answers(db: sqlite3.Connection, log: NotificationLog) -> None:
    for key, data in _rows(db, "outbox_history"):
        told = tuple(DeliveryAttempt(*each) for each in data["told"])
        entry = HistoryEntry(_run(data["run"]), _incident(data["incident"]), data["at"], told)
        log.history.entries[key] = entry
    for key, data in _rows(db, "outbox_mutes"):
        log.stored_mutes.by_id[key] = MuteSettings.model_validate(data["mute"])
    for key, data in sorted(_rows(db, "outbox_false_alarms"), key=lambda row: row[1]["at"]):
        del data["version"]
        data["closed"] = tuple(data["closed"])
        log.false_alarms.by_id[key] = FalseAlarm(**data)


def _write_answers(db: sqlite3.Connection, log: NotificationLog, key: str) -> None:
    entry, alarm = log.history.entries.get(key), log.false_alarms.by_id.get(key)
    _put(db, "outbox_history", "id", key, asdict(entry) if entry else None)
    _put(db, "outbox_false_alarms", "id", key, asdict(alarm) if alarm else None)
    mute = log.stored_mutes.by_id.get(key)
    stored = {"mute": mute.model_dump() | {"until": mute.until.isoformat()}} if mute else None
    _put(db, "outbox_mutes", "id", key, stored)


def _put(
    db: sqlite3.Connection, table: str, column: str, key: object, data: dict[str, Any] | None
) -> None:
    if data is None:
        db.execute(f"DELETE FROM {table} WHERE {column} = ?", (key,))
    else:
        text = json.dumps({"version": VERSION} | data)
        db.execute(f"INSERT OR REPLACE INTO {table} VALUES (?, ?)", (key, text))


def _rows(db: sqlite3.Connection, table: str) -> Iterable[tuple[Any, dict[str, Any]]]:
    for key, text in db.execute(f"SELECT * FROM {table} ORDER BY 1").fetchall():
        data = json.loads(text)
        if data["version"] > VERSION:
            raise ValueError("written by a newer version")
        yield key, data


def _incident(data: dict[str, Any]) -> Incident:
    fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in data.items()}
    return Incident(**fields)


def _finished(data: dict[str, Any]) -> FinishedJob:
    fields: dict[str, Any] = {k: tuple(v) if type(v) is list else v for k, v in data.items()}
    fields["values"] = tuple(FinalValue(*value) for value in data["values"])
    return FinishedJob(**fields)


def _run(data: dict[str, Any]) -> RunIdentity:
    return RunIdentity(data["name"], data["labels"], tuple(data.get("aliases", ())))


def _group_json(group: AlertGroup) -> dict[str, Any]:
    return _renamed(asdict(group), "sent", "told")


def _notification_json(notification: Notification) -> dict[str, Any]:
    data = asdict(notification)
    return data | {"notices": [_renamed(each, "group_id", "event") for each in data["notices"]]}


def _renamed(data: dict[str, Any], field: str, stored_key: str) -> dict[str, Any]:
    return {stored_key if key == field else key: value for key, value in data.items()}


def _group(data: dict[str, Any]) -> AlertGroup:
    return AlertGroup(
        data["id"],
        _run(data["run"]),
        {key: _incident(incident) for key, incident in data["active"].items()},
        {name: SentState(**sent) for name, sent in data["told"].items()},
    )


def _notification(data: dict[str, Any]) -> Notification:
    notices = [
        Notice(
            group_id=notice["event"],
            reason=notice["reason"],
            run=_run(notice["run"]),
            incidents=tuple(map(_incident, notice["incidents"])),
            others=tuple(map(_incident, notice["others"])),
            previous=notice["previous"],
            at=notice["at"],
            finished=_finished(notice["finished"]) if notice.get("finished") else None,
        )
        for notice in data["notices"]
    ]
    return Notification(data["id"], data["receiver"], tuple(notices))
