"""The alerts of the last 30 days: what fired, who was told, and what ended."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from monitor.core.model import Incident, RunIdentity
from monitor.notify.notification import Notification, urgency
from monitor.notify.table import Table
from monitor.reports.report import VERSION, incident_json, time_json

KEPT_SECONDS = 30 * 86400
MOST_ENTRIES = 5000


class DeliveryAttempt(NamedTuple):
    """The latest attempt to give one receiver one kind of news."""

    receiver: str
    reason: str
    outcome: str  #: `sent`, `retried` or `failed`.
    at: float


@dataclass(frozen=True, slots=True)
class ArchivedAlert:
    run: RunIdentity
    incident: Incident
    at: float  #: When it last opened, escalated or ended.
    told: tuple[DeliveryAttempt, ...] = ()
    undone: int = 0  #: How often a false alarm on it was taken back.

    def to_json(self) -> dict[str, Any]:
        told = [each._asdict() | {"at": time_json(each.at)} for each in self.told]
        return {"run": self.run.name} | incident_json(self.incident) | {"told": told}


def alerts_json(entries: Iterable[ArchivedAlert]) -> dict[str, Any]:
    return {"version": VERSION, "incidents": [each.to_json() for each in entries]}


class AlertArchive(Table[str, ArchivedAlert]):
    """By the incident's id."""

    def note(self, run: RunIdentity, incident: Incident, now: float) -> None:
        """An alert has changed. If it is worse, it needs a new acknowledgement."""
        old = self.entry(run, incident, now)
        if incident.active and not old.incident.active:
            self.put(f"{incident.id}@{old.at}", old)  # A later run of one name repeats its ids.
            old = ArchivedAlert(run, incident, now)
        # A crash may have been acknowledged unseen, with its cause, while it was still in doubt.
        died = incident.symptom_of and incident.certain > old.incident.certain
        worse = incident.active and (died or urgency(incident) > urgency(old.incident))
        incident = replace(
            incident,
            started_at=old.incident.started_at or incident.started_at,
            acknowledged=old.incident.acknowledged and not worse,
        )
        self.put(incident.id, replace(old, run=run, incident=incident, at=now))

    def entry(self, run: RunIdentity, incident: Incident, now: float) -> ArchivedAlert:
        """The incident's entry, or else a first one."""
        return self.get(incident.id) or ArchivedAlert(run, incident, now)

    def acknowledge(self, run: RunIdentity, incident: Incident, now: float, answer: bool) -> None:
        old = self.entry(run, incident, now)
        self.put(incident.id, replace(old, incident=replace(old.incident, acknowledged=answer)))

    def restore(self, run: RunIdentity, incident: Incident, now: float) -> None:
        """It was no false alarm after all."""
        old = self.entry(run, incident, now)
        self.put(incident.id, replace(old, incident=incident, at=now, undone=old.undone + 1))

    def is_acknowledged(self, incident: Incident) -> bool:
        entry = self.get(incident.id)
        return bool(entry and entry.incident.acknowledged)

    def note_attempt(self, notification: Notification, outcome: str, now: float) -> None:
        for notice in notification.notices:
            new = DeliveryAttempt(notification.receiver, notice.reason, outcome, now)
            for incident in notice.incidents:
                entry = self.get(incident.id)
                if entry and all(each[:3] != new[:3] for each in entry.told):
                    others = (each for each in entry.told if each[:2] != new[:2])
                    self.put(incident.id, replace(entry, told=(*others, new)))

    def prune(self, now: float) -> None:
        """Open alerts stay: they end when their run expires, if not before."""
        ended = sorted((each.at, key) for key, each in self.items() if not each.incident.active)
        expired = sum(at < now - KEPT_SECONDS for at, _ in ended)
        self.remove(*(key for _, key in ended[: max(expired, len(self) - MOST_ENTRIES)]))
