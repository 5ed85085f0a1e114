"""Decides what is news to whom. There is no I/O, clock or thread in here."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace

from monitor.model import Incident, RunIdentity
from monitor.notify.notification import (
    LEVELS,
    Notice,
    Notification,
    Reason,
    labels_of,
    level,
    message_id,
)
from monitor.notify.receivers.base import Receiver
from monitor.notify.routing import MuteSettings

MOST_REMINDERS = 3


@dataclass(slots=True)
class SentState:
    """What one receiver has been told of an event."""

    levels: dict[str, int] = field(default_factory=dict)  #: By incident, until its end is told.
    at: float = 0.0
    reminders: int = 0


@dataclass(slots=True)
class AlertGroup:
    """An event that is not over: a failure and its symptoms."""

    id: str
    run: RunIdentity
    active: dict[str, Incident] = field(default_factory=dict)
    told: dict[str, SentState] = field(default_factory=dict)  #: By receiver.


class NotificationLog:
    def __init__(self) -> None:
        self.receivers: Sequence[Receiver] = ()
        self.mutes: Sequence[MuteSettings] = ()
        self.cases: dict[str, AlertGroup] = {}
        self.ended: dict[str, str] = {}  #: The run of each ended incident, so that none returns.
        self.changed: set[str] = set()  #: The ids of cases and ended incidents not yet saved.

    def record(
        self, run: RunIdentity, incidents: Iterable[Incident], now: float
    ) -> list[Notification]:
        """Take in incidents as they stood at each turn, and return the messages now owed."""
        # Turns of one event that go the same way make one message, in the place of the first.
        pending: dict[str, tuple[list[Incident], list[Notification]]] = {}
        places: list[list[Notification]] = []

        def settle(key: str) -> None:
            case, (turns, messages) = self.cases[key], pending.pop(key)
            ended = [incident for incident in turns if not incident.active]
            for receiver in self.receivers:
                messages.extend(self._owed(case, receiver, ended, now))
            for told in case.told.values():
                told.levels = {k: v for k, v in told.levels.items() if k in case.active}
            if not case.active:
                del self.cases[key]

        for incident in incidents:
            if not incident.is_alert or incident.id in self.ended:
                continue
            key = self._event_of(incident)
            if key in pending and pending[key][0][0].active != incident.active:
                settle(key)
            if self._apply(key, run, incident):
                if key not in pending:
                    places.append([])
                    pending[key] = ([], places[-1])
                pending[key][0].append(incident)
        for key in list(pending):
            settle(key)
        return [message for place in places for message in place]

    def review(self, now: float, over: Container[str], busy: Container[str]) -> list[Notification]:
        """What time alone has made due. Receivers that are `busy` get no reminders on top."""
        messages: list[Notification] = []
        for case in self.cases.values():
            for receiver in self.receivers:
                messages.extend(self._owed(case, receiver, [], now))
                if receiver.name not in busy:
                    messages.extend(self._reminders(case, receiver, now, case.run.name in over))
        return messages

    def active(self, run: str) -> list[Incident]:
        cases = [case for case in self.cases.values() if case.run.name == run]
        return [incident for case in cases for incident in case.active.values()]

    def forget(self, run: str) -> None:
        for key in [key for key, name in self.ended.items() if name == run]:
            del self.ended[key]
            self.changed.add(key)

    def _event_of(self, incident: Incident) -> str:
        """An incident stays with the event it first came in; a symptom joins its cause's."""
        for member in filter(None, (incident.id, incident.symptom_of)):
            for case in self.cases.values():
                if member in case.active:
                    return case.id
        return incident.symptom_of or incident.id

    def _apply(self, key: str, run: RunIdentity, incident: Incident) -> bool:
        """Whether it is news. A log that is read again brings the earlier turns back."""
        known = self.cases[key].active.get(incident.id) if key in self.cases else None
        if not incident.active:
            self.ended[incident.id] = run.name
            self.changed.add(incident.id)
            if not known:
                return False
            del self.cases[key].active[incident.id]
        elif known and level(known) >= level(incident):
            return False
        else:
            if known:
                incident = replace(incident, started_at=known.started_at or incident.started_at)
            self.cases.setdefault(key, AlertGroup(key, run)).active[incident.id] = incident
        self.changed.add(key)
        return True

    def _audible(self, case: AlertGroup, receiver: Receiver, now: float) -> list[Incident]:
        return [
            incident
            for incident in case.active.values()
            if receiver.wants(case.run, incident)
            and not any(mute.covers(labels_of(case.run, incident), now) for mute in self.mutes)
        ]

    def _owed(
        self, case: AlertGroup, receiver: Receiver, ended: list[Incident], now: float
    ) -> list[Notification]:
        told = case.told.setdefault(receiver.name, SentState()).levels
        closed = [incident for incident in ended if incident.id in told and receiver.send_resolved]
        audible = self._audible(case, receiver, now)
        news = [each for each in audible if level(each) > told.get(each.id, -1)]
        standing = [rank for key, rank in told.items() if key in case.active]
        turns: list[tuple[Reason, list[Incident]]] = []
        if not receiver.merge_symptoms:
            turns += [("ended", [incident]) for incident in closed]
            turns += [("escalated" if each.id in told else "opened", [each]) for each in news]
        elif closed:
            # Symptoms that were held back are named now, so that nobody takes the run for well.
            turns = [("ended", closed + news)]
        elif news and max(map(level, news)) > max(standing, default=-1):
            turns = [("escalated" if standing else "opened", news)]
        return [self._tell(case, receiver, reason, about, now) for reason, about in turns]

    def _reminders(
        self, case: AlertGroup, receiver: Receiver, now: float, over: bool
    ) -> list[Notification]:
        told = case.told[receiver.name]
        if not receiver.remind_seconds or now < told.at + receiver.remind_seconds:
            return []
        audible = [each for each in self._audible(case, receiver, now) if each.id in told.levels]
        critical = any(incident.severity == "critical" for incident in audible)
        due = receiver.forgetful or (critical and not over and told.reminders < MOST_REMINDERS)
        if not (audible and due):
            return []
        told.reminders += 1
        groups = [audible] if receiver.merge_symptoms else [[incident] for incident in audible]
        return [self._tell(case, receiver, "reminder", group, now) for group in groups]

    def _tell(
        self,
        case: AlertGroup,
        receiver: Receiver,
        reason: Reason,
        incidents: list[Incident],
        now: float,
    ) -> Notification:
        told, first = case.told[receiver.name], incidents[0]
        previous = LEVELS[told.levels[first.id]][1] if first.id in told.levels else None
        told.levels |= {incident.id: level(incident) for incident in incidents if incident.active}
        told.at = now
        self.changed.add(case.id)
        named = {incident.id for incident in incidents}
        others = [each for key, each in case.active.items() if key in told.levels.keys() - named]
        notice = Notice(
            event=case.id if receiver.merge_symptoms else first.id,
            reason=reason,
            run=case.run,
            incidents=tuple(incidents),
            others=tuple(others) if receiver.merge_symptoms else (),
            previous=previous,
            at=now,
        )
        turn = told.reminders if reason == "reminder" else level(first)
        return Notification(
            message_id(receiver.name, first.id, reason, turn), receiver.name, (notice,)
        )
