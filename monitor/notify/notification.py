"""What is sent: notices about a run's incidents, in messages that keep their id until delivered."""

import hashlib
from dataclasses import dataclass, field
from typing import Literal, NamedTuple
from urllib.parse import quote

from monitor.core.model import SEVERITY_RANK, Incident, RunIdentity, Severity

Reason = Literal["opened", "escalated", "reminder", "acknowledged", "ended", "finished", "report"]


#: The urgencies of an alert, least urgent first, as (predicted, severity).
URGENCIES: tuple[tuple[bool, Severity], ...] = (
    (True, "warning"),
    (True, "critical"),
    (False, "warning"),
    (False, "critical"),
)


def urgency(incident: Incident) -> int:
    return URGENCIES.index((incident.predicted, incident.severity))


class FinalValue(NamedTuple):
    title: str
    last: float
    best: float | None
    best_step: int | None


@dataclass(frozen=True, slots=True, kw_only=True)
class FinishedJob:
    own_job: bool  #: It was started by `run`.
    seconds: float
    seen_from_start: bool  #: Otherwise it took longer than `seconds`.
    step: int | None
    total_steps: int | None
    values: tuple[FinalValue, ...]
    checkpoint: str | None
    notes: tuple[str, ...]
    alerts: int
    still_open: tuple[str, ...]  #: Alerts that have not recovered.
    trials: tuple[str, ...] = ()  #: How many have failed, which, and the best.
    has_failed_trials: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class CurrentState:
    """How a run stands when a message is sent. It is never stored, since process ids go stale."""

    #: By `Incident.key`: the title of its series, the latest value, and that value's step.
    values: dict[str, tuple[str, float, int | None]] = field(default_factory=dict)
    pids: tuple[int, ...] = ()
    slurm_id: str | None = None
    host: str = ""
    logs: tuple[str, ...] = ()  #: The paths of its files, with those that hold errors first.
    command: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Notice:
    """One change in one alert group: a failure together with its symptoms.

    That of a `finished` job, and a `report`, have no incident, and so no `primary` or `severity`.
    """

    group_id: str  #: The id of the alert group's first incident.
    reason: Reason
    run: RunIdentity
    incidents: tuple[Incident, ...]  #: Those that have changed.
    others: tuple[Incident, ...] = ()  #: The group's other incidents that are still active.
    previous: Severity | None = None  #: How severe the first incident was when last sent.
    previous_cause: str = ""  #: And its label `cause`, if it had one.
    reopens: bool = False  #: It is news, though someone has answered what was sent before.
    at: float
    finished: FinishedJob | None = None
    report: tuple[str, ...] = ()  #: Its title and its lines.
    current: CurrentState | None = None

    @property
    def active(self) -> list[Incident]:
        return [incident for incident in self.incidents + self.others if incident.active]

    @property
    def is_long(self) -> bool:
        """Whether it says more than a line of a digest could: a report, or a study's outcome."""
        return bool(self.report or (self.finished and self.finished.trials))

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
        | ({"cause": incident.cause.kind} if incident.cause else {})
        | {
            "alertname": incident.rule,
            "kind": incident.kind,
            "run": run.name,
            "severity": incident.severity,
        }
    )


def finished_labels(run: RunIdentity, kind: str = "finished") -> dict[str, str]:
    """The same for a job that has finished, or for a report."""
    return run.labels | {"alertname": kind, "kind": kind, "run": run.name, "severity": "info"}


def run_link(external_url: str | None, run: RunIdentity) -> str | None:
    """None also if it is longer than chat services allow."""
    link = f"{external_url}/run?name={quote(run.name, safe='', errors='replace')}"
    return link if external_url and len(link) <= 2048 else None
