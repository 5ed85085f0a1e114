"""Decides who is owed which notification. There is no I/O, clock or thread in here."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from monitor.model import Incident, RunIdentity
from monitor.notify.false_alarms import FalseAlarms
from monitor.notify.history import AlertHistory
from monitor.notify.mutes import StoredMutes
from monitor.notify.notification import (
    URGENCIES,
    FinishedJob,
    Notice,
    Notification,
    Reason,
    finished_labels,
    labels_of,
    notification_id,
    urgency,
)
from monitor.notify.receivers.base import Receiver
from monitor.notify.routing import MuteSettings

MAX_REMINDERS = 3


@dataclass(slots=True)
class SentState:
    """What one receiver has been sent about an alert group."""

    levels: dict[str, int] = field(default_factory=dict)  #: By incident, until its end is sent.
    at: float = 0.0
    reminders: int = 0


@dataclass(slots=True)
class AlertGroup:
    """A failure and its symptoms, while any of them is active."""

    id: str
    run: RunIdentity
    active: dict[str, Incident] = field(default_factory=dict)
    sent: dict[str, SentState] = field(default_factory=dict)  #: By receiver.


class Told(NamedTuple):
    """What is on record of one run's alerts."""

    active: list[Incident]
    ended: set[str]  #: Ids. No incident with one of them is ever sent again.


class NotificationLog:
    def __init__(self) -> None:
        self.receivers: Sequence[Receiver] = ()
        self.mutes: Sequence[MuteSettings] = ()
        self.groups: dict[str, AlertGroup] = {}
        self.ended: dict[str, str] = {}  #: The run of each ended incident, so that none returns.
        self.changed: set[str] = set()  #: The ids of groups and ended incidents not yet saved.
        self.history = AlertHistory(self.changed)
        self.stored_mutes = StoredMutes(self.changed)
        self.false_alarms = FalseAlarms(self.changed)

    def record(
        self, run: RunIdentity, incidents: Iterable[Incident], now: float
    ) -> list[Notification]:
        """Take in incidents as they were at each change, and return the notifications now owed."""
        # Changes of one group in one direction make one notification, in the place of the first.
        pending: dict[str, tuple[list[Incident], list[Notification]]] = {}
        places: list[list[Notification]] = []

        def flush(key: str) -> None:
            group, (changes, notifications) = self.groups[key], pending.pop(key)
            ended = [incident for incident in changes if not incident.active]
            for receiver in self.receivers:
                notifications.extend(self._owed(group, receiver, ended, now))
            for sent in group.sent.values():
                sent.levels = {k: v for k, v in sent.levels.items() if k in group.active}
            if not group.active:
                del self.groups[key]

        known = {incident.id for incident in self.active(*run.names)}
        for incident in self.false_alarms.screen(run, incidents, known, now):
            if not incident.is_alert or incident.id in self.ended:
                continue
            key = self._group_of(incident)
            if key in pending and pending[key][0][0].active != incident.active:
                flush(key)
            if self._apply(key, run, incident):
                self.history.note(run, incident, now)
                if key not in pending:
                    places.append([])
                    pending[key] = ([], places[-1])
                pending[key][0].append(incident)
        for key in list(pending):
            flush(key)
        return [notification for place in places for notification in place]

    def finished(self, run: RunIdentity, job: FinishedJob, now: float) -> list[Notification]:
        """The notifications that a finished job calls for. A mute drops them for good."""
        if any(mute.covers(finished_labels(run), now, run.aliases) for mute in self.all_mutes()):
            return []
        key = notification_id(run, now)[-16:]
        notice = Notice(
            group_id=key, reason="finished", run=run, incidents=(), at=now, finished=job
        )
        return [
            Notification(notification_id(receiver.name, key), receiver.name, (notice,))
            for receiver in self.receivers
            if receiver.wants_finished(run, job)
        ]

    def review(self, now: float, over: Container[str], busy: Container[str]) -> list[Notification]:
        """What time alone has made due. Receivers that are `busy` get no reminders on top."""
        notifications: list[Notification] = []
        for group in self.groups.values():
            for receiver in self.receivers:
                notifications.extend(self._owed(group, receiver, [], now))
                if receiver.name not in busy:
                    notifications.extend(
                        self._reminders(group, receiver, now, group.run.name in over)
                    )
        return notifications

    def active(self, *names: str) -> list[Incident]:
        """An alert stays under the name it was sent with, when its run joins another."""
        groups = [group for group in self.groups.values() if group.run.name in names]
        return [incident for group in groups for incident in group.active.values()]

    def acknowledge(self, run: RunIdentity, incident: Incident, now: float) -> list[Notification]:
        """A failure and its symptoms are acknowledged together, as they are sent together."""
        group = self.groups.get(self._group_of(incident))
        members = group.active.values() if group else ()
        new = [each for each in members if not self.history.is_acknowledged(each)]
        for each in (incident, *new):
            self.history.acknowledge(run, each, now)
        owed = []
        for receiver in self.receivers:
            if group and receiver.takes_acknowledgements and receiver.name in group.sent:
                sent = [each for each in new if each.id in group.sent[receiver.name].levels]
                batches = [sent] if sent and receiver.merge_symptoms else [[each] for each in sent]
                owed += [self._notify(group, receiver, "acknowledged", b, now) for b in batches]
        return owed

    def move_times(self, seconds: float) -> None:
        """The wall clock was set by so much."""
        for group in self.groups.values():
            for sent in group.sent.values():
                sent.at += seconds
        self.changed.update(self.groups)

    def all_mutes(self) -> list[MuteSettings]:
        return [*self.mutes, *self.stored_mutes.by_id.values()]

    def forget(self, run: str) -> None:
        self.false_alarms.forget(run)
        for key in [key for key, name in self.ended.items() if name == run]:
            del self.ended[key]
            self.changed.add(key)

    def _group_of(self, incident: Incident) -> str:
        """An incident stays with the group it first came in; a symptom joins its cause's."""
        for member in filter(None, (incident.id, incident.symptom_of)):
            for group in self.groups.values():
                if member in group.active:
                    return group.id
        return incident.symptom_of or incident.id

    def _apply(self, key: str, run: RunIdentity, incident: Incident) -> bool:
        """Whether it is new. A log that is read again brings the earlier changes back."""
        known = self.groups[key].active.get(incident.id) if key in self.groups else None
        if not incident.active:
            self.ended[incident.id] = run.name
            self.changed.add(incident.id)
            if not known:
                return False
            del self.groups[key].active[incident.id]
        elif known and urgency(known) >= urgency(incident):
            return False
        else:
            if known:
                incident = replace(incident, started_at=known.started_at or incident.started_at)
            self.groups.setdefault(key, AlertGroup(key, run)).active[incident.id] = incident
        self.changed.add(key)
        return True

    def _unmuted(self, group: AlertGroup, receiver: Receiver, now: float) -> list[Incident]:
        return [
            incident
            for incident in group.active.values()
            if receiver.wants(group.run, incident)
            and not any(
                mute.covers(labels_of(group.run, incident), now, group.run.aliases)
                for mute in self.all_mutes()
            )
        ]

    def _owed(
        self, group: AlertGroup, receiver: Receiver, ended: list[Incident], now: float
    ) -> list[Notification]:
        levels = group.sent.setdefault(receiver.name, SentState()).levels
        closed = [
            incident for incident in ended if incident.id in levels and receiver.send_resolved
        ]
        unmuted = self._unmuted(group, receiver, now)
        unsent = [each for each in unmuted if urgency(each) > levels.get(each.id, -1)]
        open_levels = [rank for key, rank in levels.items() if key in group.active]
        due: list[tuple[Reason, list[Incident]]] = []
        if not receiver.merge_symptoms:
            due += [("ended", [incident]) for incident in closed]
            due += [("escalated" if each.id in levels else "opened", [each]) for each in unsent]
        elif closed:
            # Symptoms that were held back are named now, so that nobody takes the run for well.
            due = [("ended", closed + unsent)]
        elif unsent and max(map(urgency, unsent)) > max(open_levels, default=-1):
            due = [("escalated" if open_levels else "opened", unsent)]
        return [self._notify(group, receiver, reason, about, now) for reason, about in due]

    def _reminders(
        self, group: AlertGroup, receiver: Receiver, now: float, over: bool
    ) -> list[Notification]:
        sent = group.sent[receiver.name]
        sent.at = min(sent.at, now)  # The clock was set back while the daemon was down.
        if not receiver.remind_seconds or now < sent.at + receiver.remind_seconds:
            return []
        unmuted = [each for each in self._unmuted(group, receiver, now) if each.id in sent.levels]
        unanswered = [each for each in unmuted if not self.history.is_acknowledged(each)]
        critical = any(incident.severity == "critical" for incident in unanswered)
        due = receiver.needs_resend or (critical and not over and sent.reminders < MAX_REMINDERS)
        if not (unmuted and due):
            return []
        sent.reminders += 1
        batches = [unmuted] if receiver.merge_symptoms else [[incident] for incident in unmuted]
        return [self._notify(group, receiver, "reminder", batch, now) for batch in batches]

    def _notify(
        self,
        group: AlertGroup,
        receiver: Receiver,
        reason: Reason,
        incidents: list[Incident],
        now: float,
    ) -> Notification:
        sent, first = group.sent[receiver.name], incidents[0]
        previous = URGENCIES[sent.levels[first.id]][1] if first.id in sent.levels else None
        sent.levels |= {incident.id: urgency(incident) for incident in incidents if incident.active}
        sent.at = now
        self.changed.add(group.id)
        named = {incident.id for incident in incidents}
        others = [each for key, each in group.active.items() if key in sent.levels.keys() - named]
        notice = Notice(
            group_id=group.id if receiver.merge_symptoms else first.id,
            reason=reason,
            run=group.run,
            incidents=tuple(incidents),
            others=tuple(others) if receiver.merge_symptoms else (),
            previous=previous,
            at=now,
        )
        sequence = sent.reminders if reason == "reminder" else urgency(first)
        return Notification(
            notification_id(receiver.name, first.id, reason, sequence), receiver.name, (notice,)
        )
