"""The outbox's rows in the daemon's database."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from monitor.model import Incident, RunIdentity
from monitor.notify.notification import Notice, Notification
from monitor.notify.notification_log import AlertGroup, NotificationLog, SentState
from monitor.notify.receiver_queue import ReceiverQueue

VERSION = 1

_TABLES = (
    "outbox_messages (position INTEGER PRIMARY KEY, data TEXT NOT NULL)",
    "outbox_cases (id TEXT PRIMARY KEY, data TEXT NOT NULL)",
    "outbox_ended (id TEXT PRIMARY KEY, data TEXT NOT NULL)",
)


class OutboxStore:
    """Keeps the database in step with the ledger and the lanes, which note what they change."""

    def __init__(self, ledger: NotificationLog, lanes: dict[str, ReceiverQueue]) -> None:
        self._ledger, self._lanes = ledger, lanes
        #: Rows written in a transaction that is not known to have been committed.
        self.unsure: set[str | tuple[str, int]] = set()

    @property
    def behind(self) -> bool:
        lanes = self._lanes.values()
        return bool(self.unsure or self._ledger.changed or any(lane.changed for lane in lanes))

    def load(self, db: sqlite3.Connection) -> int:
        """Fill the ledger and the lanes, and return the last position in use."""
        for table in _TABLES:
            db.execute(f"CREATE TABLE IF NOT EXISTS {table}")
        position = 0
        try:
            self._ledger.cases = {key: _case(data) for key, data in _rows(db, "outbox_cases")}
            self._ledger.ended = {key: data["run"] for key, data in _rows(db, "outbox_ended")}
            for position, data in _rows(db, "outbox_messages"):
                message = _message(data)
                lane = self._lanes.setdefault(message.receiver, ReceiverQueue(message.receiver))
                lane.messages[position], lane.head_tried = message, True
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise sqlite3.DatabaseError(f"the outbox cannot be read: {error!r}") from None
        return position

    def write(self, db: sqlite3.Connection, again: bool = False) -> None:
        """Write what has changed, and with `again` also what is unsure."""
        rows: set[str | tuple[str, int]] = {*self._ledger.changed}
        self._ledger.changed.clear()
        for name, lane in self._lanes.items():
            rows.update((name, position) for position in lane.changed)
            lane.changed.clear()
        self.unsure |= rows
        for row in self.unsure if again else rows:
            if isinstance(row, str):
                case, run = self._ledger.cases.get(row), self._ledger.ended.get(row)
                _put(db, "outbox_cases", "id", row, asdict(case) if case else None)
                _put(db, "outbox_ended", "id", row, None if run is None else {"run": run})
            else:
                message = self._lanes[row[0]].messages.get(row[1])
                _put(
                    db, "outbox_messages", "position", row[1], asdict(message) if message else None
                )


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


def _case(data: dict[str, Any]) -> AlertGroup:
    return AlertGroup(
        data["id"],
        RunIdentity(**data["run"]),
        {key: _incident(incident) for key, incident in data["active"].items()},
        {name: SentState(**told) for name, told in data["told"].items()},
    )


def _message(data: dict[str, Any]) -> Notification:
    notices = [
        Notice(
            event=notice["event"],
            reason=notice["reason"],
            run=RunIdentity(**notice["run"]),
            incidents=tuple(map(_incident, notice["incidents"])),
            others=tuple(map(_incident, notice["others"])),
            previous=notice["previous"],
            at=notice["at"],
        )
        for notice in data["notices"]
    ]
    return Notification(data["id"], data["receiver"], tuple(notices))
