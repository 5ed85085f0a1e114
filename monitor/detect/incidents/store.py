"""The life of a run's incidents: opening once, escalating, grouping and ending."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from monitor.core.model import SEVERITY_RANK, EndReason, Incident, IncidentChange, RunIdentity
from monitor.core.snapshot import stateful
from monitor.core.trials import TRIAL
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

    Changes pile up until they are taken.
    """

    def __init__(self, identity: RunIdentity, launch: str = "") -> None:
        self.identity, self._launch = identity, launch
        self.counts: dict[str, int] = {}
        self.open: dict[str, str] = {}  #: Ids, by key.
        self.lasting: set[str] = set()  #: Ids of the alerts of past trials. No detector ends them.
        self.by_id: dict[str, Incident] = {}  #: Oldest first.
        self.changes: list[IncidentChange] = []
        self._used: set[str] = set()  # The ids that an earlier reading of the log gave out.

    def take(self) -> list[IncidentChange]:
        changes, self.changes = self.changes, []
        return changes

    def current(self, key: str) -> Incident | None:
        return self.by_id.get(self.open.get(key, ""))

    def open_incidents(self) -> list[Incident]:
        return [self.by_id[known] for known in self.open.values()]

    def new_id(self, key: str, run: RunState) -> str:
        """The same on every reading of the log. Two can open on one record only by the clock."""
        instance = self.identity.labels.get("instance", "") + self._launch
        return self._unused(f"{instance}\0{self.identity.name}\0{run.attempt}\0{key}\0{run.record}")

    def adopt(self, sent: Mapping[str, str], known: Sequence[Incident], used: set[str]) -> None:
        """Give open incidents the ids that they were `sent` under, and open the `known` ones.

        A new reading may number records and attempts otherwise, so incidents match by key, or
        else by rule. One that matches none must not have a `used` id, or it would not be sent.
        """
        self._used = used | set(sent.values())
        sent, known = self._adopt_lasting(sent, known)
        unmatched = {key: id_ for key, id_ in sent.items() if key not in self.open}
        names = {}
        for incident in self.open_incidents():
            same_rule = (key for key in unmatched if key.partition(" ")[0] == incident.rule)
            if incident.key in sent:
                names[incident.id] = sent[incident.key]
            elif key := next(same_rule, None):
                names[incident.id] = unmatched.pop(key)
            elif incident.id in self._used:
                names[incident.id] = self._unused(incident.id)
        self._rename(names)
        for old in known:
            if old.id in self.open.values():
                new = self.by_id[old.id]
                severity = max(old.severity, new.severity, key=SEVERITY_RANK.__getitem__)
                started_at = old.started_at or new.started_at
                self.by_id[old.id] = replace(new, severity=severity, started_at=started_at)
            elif old.kind in NOT_IN_LOG and old.key not in self.open:
                self.counts[old.kind] = self.counts.get(old.kind, 0) + (old.id not in self.by_id)
                self.open[old.key], self.by_id[old.id] = old.id, old

    def _adopt_lasting(
        self, sent: Mapping[str, str], known: Sequence[Incident]
    ) -> tuple[dict[str, str], list[Incident]]:
        """Those of past trials match by their trial too. Gives the others."""
        ours = {
            (it.key, it.labels.get(TRIAL)): it.id
            for it in map(self.by_id.__getitem__, self.lasting)
        }
        names = {
            new: old.id for old in known if (new := ours.get((old.key, old.labels.get(TRIAL))))
        }
        self._rename(names)
        past = self.lasting | {it.id for it in known if it.is_of_trial_alone and it.kind == "crash"}
        others = [each for each in known if each.id not in past]
        return {key: id_ for key, id_ in sent.items() if id_ not in past}, others

    def _rename(self, names: Mapping[str, str]) -> None:
        """An ended incident gives way if it has one of the new ids."""
        taken = set(names.values())
        kept = (each for each in self.by_id.values() if each.active or each.id not in taken)
        self.by_id = {
            (id_ := names.get(each.id, each.id)): replace(
                each, id=id_, symptom_of=names.get(each.symptom_of or "", each.symptom_of)
            )
            for each in kept
        }
        self.open = {key: names.get(id_, id_) for key, id_ in self.open.items()}
        self.lasting = {names.get(id_, id_) for id_ in self.lasting}

    def _unused(self, text: str) -> str:
        while True:
            digest = hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
            if digest not in self.by_id and digest not in self._used:
                return digest
            text += "\0again"

    def put(self, incident: Incident) -> None:
        """Open an incident, or replace the open one of its key with one that says more."""
        old, is_part = self.current(incident.key), incident.rule in _PARTS_OF_COLLAPSE
        if is_part and not incident.is_alert and "policy_collapse" in self.open:
            return
        for key in _PARTS_OF_COLLAPSE if incident.kind == "policy_collapse" else ():
            if (note := self.current(key)) and not note.is_alert:
                del self.by_id[self.open.pop(key)]
        if incident.is_alert and not (old and old.is_alert):
            self.counts[incident.kind] = self.counts.get(incident.kind, 0) + 1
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
        self.by_id[incident.id] = incident
        change = IncidentChange("escalated" if old else "opened", incident)
        is_alike = old and (old.certain, old.severity) == (incident.certain, incident.severity)
        if is_alike and incident.cause:
            change = IncidentChange("revised", incident)
        self.changes.append(change)
        self._make_room()

    def amend(self, id_: str, change: Callable[[Incident], Incident]) -> None:
        """Also in the changes that have not been taken."""
        if incident := self.by_id.get(id_):
            self.by_id[id_] = change(incident)
        self.changes = [
            IncidentChange(what, change(it) if it.id == id_ else it) for what, it in self.changes
        ]

    def set_aside(self, key: str) -> None:
        """The trial of an open alert is over. The alert lasts, and its key is free again."""
        if self.by_id[self.open[key]].is_alert:
            self.lasting.add(self.open.pop(key))

    def add_lasting(self, incident: Incident, run: RunState) -> None:
        """One that no detector has raised. A note ends at once."""
        self.by_id[incident.id] = incident
        self.changes.append(IncidentChange("opened", incident))
        if incident.is_alert:
            self.counts[incident.kind] = self.counts.get(incident.kind, 0) + 1
            self.lasting.add(incident.id)
        else:
            self.close(incident.id, "superseded", run)
        self._make_room()

    def _make_room(self) -> None:
        if len(self.by_id) > MOST_KEPT:
            ended = [known for known in self.by_id.values() if not known.active]
            if ended:
                del self.by_id[min(ended, key=lambda known: known.is_alert).id]

    def end(self, key: str, reason: EndReason, run: RunState) -> None:
        if key in self.open:
            self.close(self.open.pop(key), reason, run)

    def close(self, id_: str, reason: EndReason, run: RunState) -> None:
        self.lasting.discard(id_)
        ended = replace(self.by_id[id_], end_reason=reason, end_step=run.step, ended_at=run.now)
        self.by_id[id_] = ended
        self.changes.append(IncidentChange("ended", ended))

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
