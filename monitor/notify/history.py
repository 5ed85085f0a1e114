"""The alerts of the last 30 days: what fired, who was told, and what ended."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from monitor.model import Incident, RunIdentity
from monitor.notify.notification import Notification

KEPT_SECONDS = 30 * 86400
MOST_ENTRIES = 5000


class DeliveryAttempt(NamedTuple):
    """The latest attempt to give one receiver one kind of news."""

    receiver: str
    reason: str
    outcome: str  #: `sent`, `retried` or `failed`.
    at: float


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    run: RunIdentity
    incident: Incident
    at: float  #: When it last opened, escalated or ended.
    told: tuple[DeliveryAttempt, ...] = ()


class AlertHistory:
    """Entries are replaced and never changed, so another thread may copy `entries` at any time."""

    def __init__(self, changed: set[str]) -> None:
        self.entries: dict[str, HistoryEntry] = {}  #: By the incident's id.
        self._changed = changed

    def note(self, run: RunIdentity, incident: Incident, now: float) -> None:
        """An alert has opened, escalated or ended. An escalation needs a new acknowledgement."""
        old = self.entries.get(incident.id)
        if old and incident.active and not old.incident.active:
            self._put(f"{incident.id}@{old.at}", old)  # A later run of one name repeats its ids.
            old = None
        if old:
            incident = replace(
                incident,
                started_at=old.incident.started_at or incident.started_at,
                acknowledged=old.incident.acknowledged and not incident.active,
            )
        self._put(incident.id, HistoryEntry(run, incident, now, old.told if old else ()))

    def acknowledge(self, run: RunIdentity, incident: Incident, now: float) -> None:
        entry = self.entries.get(incident.id) or HistoryEntry(run, incident, now)
        self._put(incident.id, replace(entry, incident=replace(entry.incident, acknowledged=True)))

    def is_acknowledged(self, incident: Incident) -> bool:
        entry = self.entries.get(incident.id)
        return bool(entry and entry.incident.acknowledged)

    def note_attempt(self, notification: Notification, outcome: str, now: float) -> None:
        for notice in notification.notices:
            new = DeliveryAttempt(notification.receiver, notice.reason, outcome, now)
            for incident in notice.incidents:
                entry = self.entries.get(incident.id)
                if entry and all(each[:3] != new[:3] for each in entry.told):
                    others = (each for each in entry.told if each[:2] != new[:2])
                    self._put(incident.id, replace(entry, told=(*others, new)))

    def prune(self, now: float) -> None:
        """Open alerts stay: they end when their run expires, if not before."""
        ended = [(each.at, key) for key, each in self.entries.items() if not each.incident.active]
        excess = len(self.entries) - MOST_ENTRIES
        for place, (at, key) in enumerate(sorted(ended)):
            if place >= excess and at >= now - KEPT_SECONDS:
                break
            del self.entries[key]
            self._changed.add(key)

    def _put(self, key: str, entry: HistoryEntry) -> None:
        self.entries[key] = entry
        self._changed.add(key)
