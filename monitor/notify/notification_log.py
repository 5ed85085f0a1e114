"""Keeps the open alerts in groups, as they change. There is no I/O or thread in here."""

from collections.abc import Collection, Container, Iterable, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

from monitor.core.model import EndReason, Incident, RunIdentity
from monitor.notify.alert_group import AlertGroup, GroupNews
from monitor.notify.archive import AlertArchive
from monitor.notify.false_alarms import FalseAlarms
from monitor.notify.mutes import Mutes
from monitor.notify.notification import (
    FinishedJob,
    Notice,
    Notification,
    finished_labels,
    notification_id,
    urgency,
)
from monitor.notify.receivers.base import Receiver
from monitor.notify.table import Table


class Told(NamedTuple):
    """What is on record of one run's alerts."""

    active: list[Incident]
    ended: set[str]  #: Ids. No incident with one of them is ever sent again.


class NotificationLog:
    """A method that changes it gives the notifications that are now owed."""

    def __init__(self) -> None:
        self.receivers: Sequence[Receiver] = ()
        self.groups: Table[str, AlertGroup] = Table()
        self.ended: Table[str, str] = Table()  #: The run of each ended incident, lest it return.
        self.archive = AlertArchive()
        self.mutes = Mutes()
        self.false_alarms = FalseAlarms()

    def record(
        self, run: RunIdentity, incidents: Iterable[Incident], now: float, insist: bool = False
    ) -> list[Notification]:
        """Take in incidents as they were at each change, and return the notifications now owed.

        With `insist`, none is held back as a symptom.
        """
        screened = (self.false_alarms.screen(run, incident) for incident in incidents)
        return self._record(run, filter(None, screened), now, insist)

    def close(
        self, run: RunIdentity, incidents: list[Incident], reason: EndReason, now: float
    ) -> list[Notification]:
        """End them for a reason that their detectors do not know."""
        return self._record(run, [ended_for(each, reason, now) for each in incidents], now)

    def finished(self, run: RunIdentity, job: FinishedJob, now: float) -> list[Notification]:
        """The notifications that a finished job calls for. A mute drops them for good."""
        if self.mutes.cover(run, finished_labels(run), now):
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
        owed: list[Notification] = []
        for group, receiver in product(self.groups.values(), self.receivers):
            news = self.news(group, receiver, now)
            owed += news.changes([])
            owed += [] if receiver.name in busy else news.reminders(group.run.name in over)
        return owed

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

    def forget(self, run: str, now: float) -> list[Notification]:
        """The run has expired: a later one of its name starts with a clean slate."""
        owed = self.close(RunIdentity(run), self.active(run), "expired", now)
        self.false_alarms.remove(*self.false_alarms.of_run(run))
        self.ended.remove(*(key for key, name in self.ended.items() if name == run))
        return owed

    def group_of(self, incident: Incident) -> str:
        """An incident stays with the group it first came in; a symptom joins its cause's."""
        members = filter(None, (incident.id, incident.symptom_of))
        homes = (key for it in members for key, group in self.groups.items() if it in group.active)
        return next(homes, incident.symptom_of or incident.id)

    def news(self, group: AlertGroup, receiver: Receiver, now: float) -> GroupNews:
        return GroupNews(group, receiver, self.archive, self.mutes, self.groups.changed, now)

    def _record(
        self, run: RunIdentity, incidents: Iterable[Incident], now: float, insist: bool = False
    ) -> list[Notification]:
        """The changes of a group make one notification, until they change direction."""
        owed: list[Notification] = []
        changes: dict[str, list[Incident]] = {}
        for incident in incidents:
            if not incident.is_alert or incident.id in self.ended:
                continue
            key = self.group_of(incident)
            if key in changes and changes[key][0].active != incident.active:
                owed += self._settle(changes, now, insist)
                changes = {}
            if self._apply(key, run, incident):
                self.archive.note(run, incident, now)
                changes.setdefault(key, []).append(incident)
        return owed + self._settle(changes, now, insist)

    def _settle(
        self, changes: dict[str, list[Incident]], now: float, insist: bool
    ) -> list[Notification]:
        """Tell of the changes, which are by group, and forget what has ended."""
        owed: list[Notification] = []
        for key, incidents in changes.items():
            group, ended = self.groups[key], [each for each in incidents if not each.active]
            for receiver in self.receivers:
                owed += self.news(group, receiver, now).changes(ended, insist)
            for sent in group.sent.values():
                sent.levels = {k: v for k, v in sent.levels.items() if k in group.active}
            if not group.active:
                self.groups.remove(key)
        return owed

    def _apply(self, key: str, run: RunIdentity, incident: Incident) -> bool:
        """Whether it is new. A log that is read again brings the earlier changes back."""
        group = self.groups.get(key) or AlertGroup(key, run)
        known = group.active.get(incident.id)
        if not incident.active:
            self.ended.put(incident.id, run.name)
            is_new = group.active.pop(incident.id, None) is not None
        elif is_new := not known or _says_more(incident, known):
            started_at = (known and known.started_at) or incident.started_at
            group.active[incident.id] = replace(incident, started_at=started_at)
        if is_new:
            self.groups.put(key, group)
        return is_new


def _says_more(new: Incident, old: Incident) -> bool:
    """A crash whose cause is revised is not sent again, but what is yet to be sent has it."""
    if (urgency(new), new.certain) != (urgency(old), old.certain):
        return (urgency(new), new.certain) > (urgency(old), old.certain)
    return bool(new.cause) and (new.cause, new.summary) != (old.cause, old.summary)


def ended_for(incident: Incident, reason: EndReason, at: float) -> Incident:
    return replace(incident, end_reason=reason, ended_at=at)
