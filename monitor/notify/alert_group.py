"""A failure with its symptoms, and what one receiver is owed of it."""

from dataclasses import dataclass, field

from monitor.core import clock
from monitor.core.model import Incident, RunIdentity
from monitor.notify.archive import AlertArchive
from monitor.notify.mutes import Mutes
from monitor.notify.notification import (
    URGENCIES,
    Notice,
    Notification,
    Reason,
    labels_of,
    notification_id,
    urgency,
)
from monitor.notify.receivers.base import Receiver

MAX_REMINDERS = 3


@dataclass(slots=True)
class SentState:
    """What one receiver has been sent about an alert group."""

    levels: dict[str, int] = field(default_factory=dict)  #: By incident, until its end is sent.
    causes: dict[str, str] = field(default_factory=dict)  #: By incident: its label `cause`.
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


class GroupNews:
    """What one receiver is owed of one group at one moment. What it gives counts as sent."""

    def __init__(
        self,
        group: AlertGroup,
        receiver: Receiver,
        archive: AlertArchive,
        mutes: Mutes,
        unsaved: set[str],
        now: float,
    ) -> None:
        """`unsaved` gains the id of the group if a message changes it."""
        self._group, self._receiver, self._archive, self._now = group, receiver, archive, now
        self._sent, self._unsaved = group.sent.setdefault(receiver.name, SentState()), unsaved
        self._unmuted = [
            incident
            for incident in group.active.values()
            if receiver.wants(group.run, incident)
            and not mutes.cover(group.run, labels_of(group.run, incident), now)
        ]
        self._unanswered = {each.id for each in self._unmuted if not archive.is_acknowledged(each)}

    def changes(self, ended: list[Incident], insist: bool = False) -> list[Notification]:
        """With `insist`, none is held back as a symptom."""
        group, levels = self._group, self._sent.levels
        closed = [each for each in ended if each.id in levels and self._receiver.send_resolved]
        unsent = [each for each in self._unmuted if urgency(each) > levels.get(each.id, -1)]
        if not self._receiver.merge_symptoms:
            return self._notify("ended", closed) + [
                self._message("escalated" if each.id in levels else "opened", [each])
                for each in unsent
            ]
        if closed:
            # Symptoms that were held back are named now, so that nobody takes the run for well.
            return self._notify("ended", closed + unsent)
        # An alert that is muted or acknowledged stands in only for what was acknowledged with it.
        heard = max((levels[key] for key in levels.keys() & group.active), default=-1)
        heeded = max((levels[key] for key in levels.keys() & self._unanswered), default=-1)
        if not any(
            insist or urgency(each) > (heeded if each.id in self._unanswered else heard)
            for each in unsent
        ):
            return []
        if heeded < heard:
            self._sent.answered = [group.id]
        return self._notify("opened" if heeded < 0 else "escalated", unsent)

    def reminders(self, run_is_over: bool) -> list[Notification]:
        sent, every = self._sent, self._receiver.remind_seconds
        if not every or clock.from_wall(self._now) < sent.at + every:
            return []
        due = [each for each in self._unmuted if each.id in sent.levels]
        if not self._receiver.needs_resend:
            due = [each for each in due if each.id in self._unanswered]
            critical = any(incident.severity == "critical" for incident in due)
            if run_is_over or not critical or sent.reminders >= MAX_REMINDERS:
                return []
        sent.reminders += bool(due)
        return self._notify("reminder", due)

    def answers(self, incidents: list[Incident], given: bool) -> list[Notification]:
        """These have been acknowledged; unless it is `given`, that has been taken back."""
        known = [each for each in incidents if each.id in self._sent.levels]
        return self._notify("acknowledged" if given else "opened", known)

    def _notify(self, reason: Reason, incidents: list[Incident]) -> list[Notification]:
        """One for them all, or one for each if the receiver merges no symptoms."""
        batches = [incidents] if self._receiver.merge_symptoms else [[each] for each in incidents]
        return [self._message(reason, batch) for batch in batches if batch]

    def _message(self, reason: Reason, incidents: list[Incident]) -> Notification:
        group, receiver, sent, first = self._group, self._receiver, self._sent, incidents[0]
        group_id = group.id if receiver.merge_symptoms else first.id
        previous = URGENCIES[sent.levels[first.id]][1] if first.id in sent.levels else None
        reopens = group_id in sent.answered and any(
            each.active and not self._archive.is_acknowledged(each) for each in incidents
        )
        if reopens:
            sent.answered.remove(group_id)
        elif reason == "acknowledged" and group_id not in sent.answered:
            sent.answered.append(group_id)
        sent.levels |= {incident.id: urgency(incident) for incident in incidents if incident.active}
        previous_cause = sent.causes.get(first.id, "")
        sent.causes |= {each.id: each.cause.kind for each in incidents if each.cause}
        sent.at = clock.from_wall(self._now)
        self._unsaved.add(group.id)
        named = {incident.id for incident in incidents}
        others = [each for key, each in group.active.items() if key in sent.levels.keys() - named]
        notice = Notice(
            group_id=group_id,
            reason=reason,
            run=group.run,
            incidents=tuple(incidents),
            others=tuple(others) if receiver.merge_symptoms else (),
            previous=previous,
            previous_cause=previous_cause,
            reopens=reopens,
            at=self._now,
        )
        sequence = sent.reminders if reason == "reminder" else urgency(first)
        # An id comes back in a later run of the same name, and when a false alarm is undone.
        undone = self._archive.entry(group.run, first, self._now).undone
        key = notification_id(receiver.name, first.id, reason, sequence, first.started_at, undone)
        return Notification(key, receiver.name, (notice,))
