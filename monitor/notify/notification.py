"""What is sent: notices about a run's incidents, in messages that keep their id until delivered."""

import hashlib
from dataclasses import dataclass
from typing import Literal
from urllib.parse import quote

from monitor.model import SEVERITY_RANK, Incident, RunIdentity, Severity

Reason = Literal["opened", "escalated", "reminder", "ended"]


#: The urgencies of an alert, least urgent first, as (predicted, severity).
URGENCIES: tuple[tuple[bool, Severity], ...] = (
    (True, "warning"),
    (True, "critical"),
    (False, "warning"),
    (False, "critical"),
)


def urgency(incident: Incident) -> int:
    return URGENCIES.index((incident.predicted, incident.severity))


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """One change in one alert group: a failure together with its symptoms."""

    group_id: str  #: The id of the alert group's first incident.
    reason: Reason
    run: RunIdentity
    incidents: tuple[Incident, ...]  #: Those that have changed.
    others: tuple[Incident, ...] = ()  #: The group's other incidents that are still active.
    previous: Severity | None = None  #: How severe the first incident was when last sent.
    at: float

    @property
    def active(self) -> list[Incident]:
        return [incident for incident in self.incidents + self.others if incident.active]

    @property
    def primary(self) -> Incident:
        """The incident that names the notice: the earliest of the worst that it is about."""
        about = [each for each in self.incidents if each.active == (self.reason != "ended")]
        return max(about or self.incidents, key=urgency)

    @property
    def severity(self) -> Severity:
        severities = [incident.severity for incident in self.active or self.incidents]
        return max(severities, key=SEVERITY_RANK.__getitem__)


@dataclass(frozen=True, slots=True)
class Notification:
    """What one request carries. With several notices it is a digest."""

    id: str
    receiver: str
    notices: tuple[Notice, ...]


def notification_id(*parts: object) -> str:
    return "msg_" + hashlib.sha256(repr(parts).encode()).hexdigest()[:24]


def labels_of(run: RunIdentity, incident: Incident) -> dict[str, str]:
    """What routes and mutes match on, and what identifies the alert to Alertmanager."""
    return (
        run.labels
        | incident.labels
        | {
            "alertname": incident.rule,
            "kind": incident.kind,
            "run": run.name,
            "severity": incident.severity,
        }
    )


def run_link(external_url: str | None, run: RunIdentity) -> str | None:
    if not external_url:
        return None
    return f"{external_url.rstrip('/')}/run?name={quote(run.name, safe='', errors='replace')}"
