"""The life of a run's incidents: opening once, escalating, grouping and ending."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from monitor.core.model import SEVERITY_RANK, EndReason, Incident, IncidentChange, RunIdentity
from monitor.core.snapshot import stateful
from monitor.detect.alert import Finding
from monitor.detect.run_state import RunState

#: Incidents kept for reports. Open ones always stay, and notes go first.
MOST_KEPT = 50
#: The kinds that the clock, the process or the scheduler may raise. Reading again cannot.
NOT_IN_LOG = frozenset({"stall", "crash", "blind"})

TRAINING_FAILURES = {
    "overflow_streak",
    "nonfinite",
    "loss_divergence",
    "kl_blowup",
    "reward_collapse",
    "length_collapse",
    "length_cap",
    "no_learning_signal",
    "policy_collapse",
}
#: The kinds that each kind can be a symptom of. A slowdown explains nothing else.
_FOLLOWS = {
    **dict.fromkeys(TRAINING_FAILURES, TRAINING_FAILURES),
    **dict.fromkeys(
        ("reward_collapse", "no_learning_signal", "repeated_error"),
        TRAINING_FAILURES | {"repeated_error"},
    ),
    "throughput_drop": {
        "nonfinite",
        "kl_blowup",
        "reward_collapse",
        "length_collapse",
        "length_cap",
        "policy_collapse",
        "repeated_error",
    },
    "stall": {"blind", "nonfinite", "crash"},
    "crash": {"overflow_streak", "nonfinite", "loss_divergence", "kl_blowup", "stall"},
}
#: An alert that comes more records than this after another is no symptom of it, unless it is
#: of the same kind and had begun by then, as the total's fall has with a reward function's.
_SYMPTOM_RECORDS = 30
#: The notes of which a `policy_collapse` says all.
_PARTS_OF_COLLAPSE = ("entropy_collapse", "no_learning_signal")


@stateful
class IncidentStore:
    """Each key, a rule with its labels, has at most one open incident.

    The alerts of past trials *last*: they are active, but hold no key, and no detector ends them.
    Changes pile up until they are taken.
    """

    def __init__(self, identity: RunIdentity, run: RunState, launch: str) -> None:
        self.identity, self.run, self._launch = identity, run, launch
        self.counts: dict[str, int] = {}
        self.open: dict[str, str] = {}  #: Ids, by key.
        self.by_id: dict[str, Incident] = {}  #: Oldest first.
        self.changes: list[IncidentChange] = []
        self.used: set[str] = set()  #: The ids that an earlier reading of the log gave out.

    def take(self) -> list[IncidentChange]:
        changes, self.changes = self.changes, []
        return changes

    def current(self, key: str) -> Incident | None:
        return self.by_id.get(self.open.get(key, ""))

    def open_incidents(self) -> list[Incident]:
        return [self.by_id[known] for known in self.open.values()]

    def is_active(self, id_: str) -> bool:
        return id_ in self.by_id and self.by_id[id_].active

    def lasts(self, id_: str) -> bool:
        return self.is_active(id_) and id_ not in self.open.values()

    def new_id(self, key: str) -> str:
        """The same on every reading of the log. Two can open on one record only by the clock."""
        run, instance = self.run, self.identity.labels.get("instance", "") + self._launch
        text = f"{instance}\0{self.identity.name}\0{run.attempt}\0{key}\0{run.record}"
        return self.unused_id(text)

    def unused_id(self, text: str) -> str:
        while True:
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
            if digest not in self.by_id and digest not in self.used:
                return digest
            text += "\0again"

    def is_news(self, key: str, finding: Finding, predicted: bool) -> bool:
        """Whether it opens an incident, confirms its prediction, escalates it or revises it."""
        if not (old := self.current(key)):
            return True
        rise = SEVERITY_RANK[finding.severity] - SEVERITY_RANK[old.severity]
        if predicted:
            return rise > 0 and not old.is_alert
        is_surer = old.predicted or finding.certain > old.certain
        return rise > 0 or finding.revises or (rise == 0 and is_surer)

    def put(self, incident: Incident) -> None:
        """Open an incident, or replace the open one of its key with one that says more."""
        old, is_part = self.current(incident.key), incident.rule in _PARTS_OF_COLLAPSE
        if is_part and not incident.is_alert and "policy_collapse" in self.open:
            return
        for key in _PARTS_OF_COLLAPSE if incident.kind == "policy_collapse" else ():
            if (note := self.current(key)) and not note.is_alert:
                del self.by_id[self.open.pop(key)]
        if incident.is_alert and not (old and old.is_alert):
            incident = replace(incident, symptom_of=incident.symptom_of or self._root(incident))
        elif old:
            incident = replace(
                incident,
                step=old.step,
                record=old.record,
                line=old.line,
                started_at=old.started_at,
                symptom_of=old.symptom_of,
                stacks=old.stacks,
                observations=old.observations,
                severity=max(old.severity, incident.severity, key=SEVERITY_RANK.__getitem__),
            )
        self.open[incident.key] = incident.id
        is_alike = old and (old.certain, old.severity) == (incident.certain, incident.severity)
        if is_alike and incident.cause:
            self.record("revised", incident)
        else:
            self.record("escalated" if old else "opened", incident)

    def record(
        self, what: Literal["opened", "escalated", "revised", "ended"], incident: Incident
    ) -> None:
        """Keep it, and tell what has changed. An alert that was not `put` lasts."""
        old = self.by_id.get(incident.id)
        self.by_id[incident.id] = incident
        if incident.is_alert and not (old and old.is_alert):
            self.counts[incident.kind] = self.counts.get(incident.kind, 0) + 1
        self.changes.append(IncidentChange(what, incident))
        ended = [each for each in self.by_id.values() if not each.active]
        if ended and len(self.by_id) > MOST_KEPT:
            del self.by_id[min(ended, key=lambda known: known.is_alert).id]

    def amend(self, id_: str, change: Callable[[Incident], Incident]) -> None:
        """Also in the changes that have not been taken."""
        if incident := self.by_id.get(id_):
            self.by_id[id_] = change(incident)
        self.changes = [each.amended(id_, change) for each in self.changes]

    def end(self, id_: str, reason: EndReason) -> None:
        if self.is_active(id_):
            self.open = {key: each for key, each in self.open.items() if each != id_}
            run, old = self.run, self.by_id[id_]
            self.record(
                "ended", replace(old, end_reason=reason, end_step=run.step, ended_at=run.now)
            )

    def _root(self, new: Incident) -> str | None:
        """The incident that `new` is a symptom of, if there is one."""
        for known in self.open_incidents():
            if not known.is_alert or known.predicted or known.certain:
                continue
            if "component" in new.labels and known.key == new.rule:
                continue  # A reward function explains the total, and its name is news.
            recent = (new.record or 0) - (known.record or 0) <= _SYMPTOM_RECORDS
            recent |= new.kind == known.kind and (new.onset_step or 0) <= (known.step or 0)
            if recent and known.kind in _FOLLOWS.get(new.kind, ()):
                return known.symptom_of if known.symptom_of in self.open.values() else known.id
        return None
