"""Gives the incidents of a log that was read again the ids that they were sent under."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from monitor.core.model import SEVERITY_RANK, Incident
from monitor.core.trials import TRIAL
from monitor.detect.incidents.store import NOT_IN_LOG, IncidentStore


def adopt(
    store: IncidentStore, sent: Mapping[str, str], known: Sequence[Incident], used: set[str]
) -> None:
    """Give open incidents the ids that they were `sent` under, and open the `known` ones.

    A new reading may number records and attempts otherwise, so incidents match by key, or else by
    rule, and those of past trials by key and trial. One that matches none must not have a `used`
    id, or it would not be sent.
    """
    store.used = used | set(sent.values())
    lasting = {_place(each): each.id for each in store.by_id.values() if store.lasts(each.id)}
    names = {lasting[_place(old)]: old.id for old in known if _place(old) in lasting}
    past = {names.get(id_, id_) for id_ in store.by_id if store.lasts(id_)}
    past |= {each.id for each in known if each.is_of_trial_alone and each.kind == "crash"}
    unmatched = {key: id_ for key, id_ in sent.items() if id_ not in past}
    names |= {id_: unmatched.pop(key) for key, id_ in store.open.items() if key in unmatched}
    for new in [each for each in store.open_incidents() if each.id not in names]:
        if key := next((key for key in unmatched if key.partition(" ")[0] == new.rule), None):
            names[new.id] = unmatched.pop(key)
        elif new.id in store.used:
            names[new.id] = store.unused_id(new.id)
    _rename(store, names)
    for old in (each for each in known if each.id not in past):
        if old.id in store.open.values():
            new = store.by_id[old.id]
            severity = max(old.severity, new.severity, key=SEVERITY_RANK.__getitem__)
            started_at = old.started_at or new.started_at
            store.by_id[old.id] = replace(new, severity=severity, started_at=started_at)
        elif old.kind in NOT_IN_LOG and old.key not in store.open:
            store.counts[old.kind] = store.counts.get(old.kind, 0) + (old.id not in store.by_id)
            store.open[old.key], store.by_id[old.id] = old.id, old


def _place(incident: Incident) -> tuple[str, str | None]:
    return incident.key, incident.labels.get(TRIAL)


def _rename(store: IncidentStore, names: Mapping[str, str]) -> None:
    """An ended incident gives way if it has one of the new ids."""
    kept = (each for each in store.by_id.values() if each.active or each.id not in names.values())
    store.by_id = {
        (id_ := names.get(each.id, each.id)): replace(
            each, id=id_, symptom_of=names.get(each.symptom_of or "", each.symptom_of)
        )
        for each in kept
    }
    store.open = {key: names.get(id_, id_) for key, id_ in store.open.items()}
