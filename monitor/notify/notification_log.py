"""Decides who is owed which notification. There is no I/O, clock or thread in here."""

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from monitor.core import clock
from monitor.core.model import EndReason, Incident, RunIdentity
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
from monitor.notify.table import Table

MAX_REMINDERS = 3


@dataclass(slots=True)
class SentState:
    """What one receiver has been sent about an alert group."""

    levels: dict[str, int] = field(default_factory=dict)  #: By incident, until its end is sent.
    at: float = 0.0  #: On the steady clock.
    reminders: int = 0
    #: Each `Notice.group_id` whose alert was acknowledged or muted after it was last news.
    answered: list[str] = field(default_factory=list)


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
        self.groups: Table[str, AlertGroup] = Table()
        self.ended: Table[str, str] = Table()  #: The run of each ended incident, lest it return.
        self.history = AlertHistory()
        self.stored_mutes = StoredMutes()
        self.false_alarms = FalseAlarms()

    def record(
        self, run: RunIdentity, incidents: Iterable[Incident], now: float, insist: bool = False
    ) -> list[Notification]:
        """Take in incidents as they were at each change, and return the notifications now owed.

        With `insist`, none is held back as a symptom.
        """
        screened = (self.false_alarms.screen(run, incident) for incident in incidents)
        return self._record(run, filter(None, screened), now, insist)

    def _record(
        self, run: RunIdentity, incidents: Iterable[Incident], now: float, insist: bool = False
    ) -> list[Notification]:
        # Changes of one group in one direction make one notification, in the place of the first.
        pending: dict[str, tuple[list[Incident], list[Notification]]] = {}
        places: list[list[Notification]] = []

        def flush(key: str) -> None:
            group, (changes, notifications) = self.groups[key], pending.pop(key)
            ended = [incident for incident in changes if not incident.active]
            for receiver in self.receivers:
                notifications.extend(self._owed(group, receiver, ended, now, insist))
            for sent in group.sent.values():
                sent.levels = {k: v for k, v in sent.levels.items() if k in group.active}
            if not group.active:
                self.groups.remove(key)

        for incident in incidents:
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
        if self.is_muted(run, finished_labels(run), now):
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

    def told(self, names: Collection[str]) -> Told:
        """What was closed as a false alarm counts as open here, so that it keeps its id."""
        alarms = (self.false_alarms[key] for key in self.false_alarms.of_run(*names))
        marked = [each.incident for each in alarms if each.incident.active and not each.lapsed]
        ended = {key for key, name in self.ended.items() if name in names}
        return Told(marked + self.active(*names), ended - {each.id for each in marked})

    def acknowledge(
        self, run: RunIdentity, incident: Incident, now: float, answer: bool = True
    ) -> list[Notification]:
        """A failure and its symptoms are acknowledged together, as they are sent together."""
        group = self.groups.get(self._group_of(incident)) or AlertGroup(incident.id, run)
        new = [i for i in group.active.values() if self.history.is_acknowledged(i) != answer]
        for each in (incident, *new):
            self.history.acknowledge(run, each, now, answer)
        owed = []
        for receiver in self.receivers:
            if receiver.takes_acknowledgements and receiver.name in group.sent:
                sent = [each for each in new if each.id in group.sent[receiver.name].levels]
                owed += self._notify(
                    group, receiver, "acknowledged" if answer else "opened", sent, now
                )
        return owed

    def call_false(
        self, run: RunIdentity, incident: Incident, latest: float | None, now: float
    ) -> list[Notification]:
        """Close it and its like. `latest` is where its signal stands."""
        alarms = self.false_alarms
        if incident.active or incident.id in self.ended:  # Else its name may be a later run's.
            alarms.add(run.name, incident, latest, now)
        closed = [each for each in self.active(*run.names) if not alarms.screen(run, each)]
        for each in closed:
            if each.id not in alarms:
                alarms.add(run.name, each, None, now)
        self.history.acknowledge(run, incident, now, True)
        owed = self._record(run, [_ended(each, "false_alarm", now) for each in closed], now)
        self.history.note(run, _ended(incident, "false_alarm", incident.ended_at or now), now)
        return owed

    def take_back(self, run: RunIdentity, incident: Incident, now: float) -> list[Notification]:
        """Undo an acknowledgement or a false alarm."""
        alarms, owed = self.false_alarms, self.acknowledge(run, incident, now, answer=False)
        marked = [each.incident for each in alarms.values() if each.concerns(run, incident)]
        if incident.id not in {each.id for each in marked}:
            return owed
        for each in marked:
            alarms.remove(each.id)
            self.history.restore(run, each, now)
        still_wrong = [each for each in marked if each.active and each.id in self.ended]
        self.ended.remove(*(each.id for each in still_wrong))
        return owed + self.record(run, still_wrong, now, insist=True)

    def is_muted(self, run: RunIdentity, labels: dict[str, str], now: float) -> bool:
        mutes = (*self.mutes, *self.stored_mutes.copy().values())
        return any(mute.covers(labels, now, run.aliases) for mute in mutes)

    def forget(self, run: str, now: float) -> list[Notification]:
        """The run has expired: a later one of its name starts with a clean slate."""
        expired = [_ended(each, "expired", now) for each in self.active(run)]
        owed = self._record(RunIdentity(run), expired, now)
        self.false_alarms.remove(*self.false_alarms.of_run(run))
        self.ended.remove(*(key for key, name in self.ended.items() if name == run))
        return owed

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
            self.ended.put(incident.id, run.name)
            if not known:
                return False
            del self.groups[key].active[incident.id]
        elif known and (urgency(known), known.certain) >= (urgency(incident), incident.certain):
            return False
        else:
            if known:
                incident = replace(incident, started_at=known.started_at or incident.started_at)
            self.groups.setdefault(key, AlertGroup(key, run)).active[incident.id] = incident
        self.groups.changed.add(key)
        return True

    def _unmuted(self, group: AlertGroup, receiver: Receiver, now: float) -> list[Incident]:
        return [
            incident
            for incident in group.active.values()
            if receiver.wants(group.run, incident)
            and not self.is_muted(group.run, labels_of(group.run, incident), now)
        ]

    def _owed(
        self,
        group: AlertGroup,
        receiver: Receiver,
        ended: list[Incident],
        now: float,
        insist: bool = False,
    ) -> list[Notification]:
        sent = group.sent.setdefault(receiver.name, SentState())
        levels, unmuted = sent.levels, self._unmuted(group, receiver, now)
        closed = [each for each in ended if each.id in levels and receiver.send_resolved]
        unsent = [each for each in unmuted if urgency(each) > levels.get(each.id, -1)]
        if not receiver.merge_symptoms:
            owed = self._notify(group, receiver, "ended", closed, now)
            for each in unsent:
                reason: Reason = "escalated" if each.id in levels else "opened"
                owed += self._notify(group, receiver, reason, [each], now)
            return owed
        if closed:
            # Symptoms that were held back are named now, so that nobody takes the run for well.
            return self._notify(group, receiver, "ended", closed + unsent, now)
        # An alert that is muted or acknowledged stands in only for what was acknowledged with it.
        unanswered = {each.id for each in unmuted if not self.history.is_acknowledged(each)}
        heard = max((levels[key] for key in levels.keys() & group.active), default=-1)
        heeded = max((levels[key] for key in levels.keys() & unanswered), default=-1)
        if not any(
            insist or urgency(each) > (heeded if each.id in unanswered else heard)
            for each in unsent
        ):
            return []
        if heeded < heard:
            sent.answered = [group.id]
        return self._notify(group, receiver, "opened" if heeded < 0 else "escalated", unsent, now)

    def _reminders(
        self, group: AlertGroup, receiver: Receiver, now: float, over: bool
    ) -> list[Notification]:
        sent = group.sent[receiver.name]
        if not receiver.remind_seconds or clock.from_wall(now) < sent.at + receiver.remind_seconds:
            return []
        due = [each for each in self._unmuted(group, receiver, now) if each.id in sent.levels]
        if not receiver.needs_resend:
            due = [each for each in due if not self.history.is_acknowledged(each)]
            critical = any(incident.severity == "critical" for incident in due)
            if over or not critical or sent.reminders >= MAX_REMINDERS:
                return []
        sent.reminders += bool(due)
        return self._notify(group, receiver, "reminder", due, now)

    def _notify(
        self,
        group: AlertGroup,
        receiver: Receiver,
        reason: Reason,
        incidents: list[Incident],
        now: float,
    ) -> list[Notification]:
        """One for them all, or one for each if the receiver merges no symptoms."""
        batches = [incidents] if receiver.merge_symptoms else [[each] for each in incidents]
        return [self._message(group, receiver, reason, batch, now) for batch in batches if batch]

    def _message(
        self,
        group: AlertGroup,
        receiver: Receiver,
        reason: Reason,
        incidents: list[Incident],
        now: float,
    ) -> Notification:
        sent, first = group.sent[receiver.name], incidents[0]
        group_id = group.id if receiver.merge_symptoms else first.id
        previous = URGENCIES[sent.levels[first.id]][1] if first.id in sent.levels else None
        reopens = group_id in sent.answered and any(
            each.active and not self.history.is_acknowledged(each) for each in incidents
        )
        if reopens:
            sent.answered.remove(group_id)
        elif reason == "acknowledged" and group_id not in sent.answered:
            sent.answered.append(group_id)
        sent.levels |= {incident.id: urgency(incident) for incident in incidents if incident.active}
        sent.at = clock.from_wall(now)
        self.groups.changed.add(group.id)
        named = {incident.id for incident in incidents}
        others = [each for key, each in group.active.items() if key in sent.levels.keys() - named]
        notice = Notice(
            group_id=group_id,
            reason=reason,
            run=group.run,
            incidents=tuple(incidents),
            others=tuple(others) if receiver.merge_symptoms else (),
            previous=previous,
            reopens=reopens,
            at=now,
        )
        sequence = sent.reminders if reason == "reminder" else urgency(first)
        # An id comes back in a later run of the same name, and when a false alarm is undone.
        undone = self.history.entry(group.run, first, now).undone
        key = notification_id(receiver.name, first.id, reason, sequence, first.started_at, undone)
        return Notification(key, receiver.name, (notice,))


def _ended(incident: Incident, reason: EndReason, at: float) -> Incident:
    return replace(incident, end_reason=reason, ended_at=at)
