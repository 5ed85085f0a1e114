"""Keeps an incident and its like quiet after a false alarm, until things get clearly worse.

Detectors do not know of this, so that the same bytes still give the same incidents. What they find
is closed here, on its way to the receivers and to the pages.
"""

import hashlib
from dataclasses import dataclass, replace

from monitor.core.model import Incident, RunIdentity
from monitor.notify.notification import urgency
from monitor.notify.table import Table

#: Clearly worse is so many times as far from the level before, or else so many times as long.
WORSE = 2
#: An incident with no values, such as a stall, may last at least this long.
_LEAST_SECONDS = 1800
_MOST_FOR_A_RUN = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class FalseAlarm:
    run: str
    incident: Incident  #: It is active for as long as its detector holds it open.
    at: float
    change: float | None  #: How far the signal had moved, and which way.
    seconds: float  #: How long the incident had lasted.
    lapsed: bool = False  #: The incident got clearly worse, and goes on under a new id.

    def concerns(self, run: RunIdentity, incident: Incident) -> bool:
        """Whether it is the incident that was marked, or its like."""
        marked = self.incident
        is_like = (
            self.run in run.names
            and (incident.key, incident.attempt) == (marked.key, marked.attempt)
            and incident.is_alert
            and not (_is_fact(incident) or _is_fact(marked))
        )
        return not self.lapsed and (is_like or incident.id == marked.id)

    def is_exceeded_by(self, incident: Incident, value: float | None) -> bool:
        """`value` is one of the incident's signal."""
        if urgency(incident) > urgency(self.incident) or incident.certain > self.incident.certain:
            return True
        if not self.change or incident.before is None or value is None:
            return False
        return (value - incident.before) / self.change > WORSE

    def is_outlasted_by(self, incident: Incident, now: float) -> bool:
        longest = max(WORSE * self.seconds, _LEAST_SECONDS)
        lasted = now - (incident.started_at or now)
        return not (self.change or _is_fact(self.incident)) and lasted > longest


class FalseAlarms(Table[str, FalseAlarm]):
    """By the id of the incident that was marked."""

    def add(self, run: str, incident: Incident, latest: float | None, now: float) -> None:
        """`latest` is where the signal stands: whoever answered has seen that too."""
        before, after = incident.before, incident.after
        change = None if before is None or after is None else after - before
        if change and before is not None and latest is not None and (latest - before) / change > 1:
            change = latest - before
        alarm = FalseAlarm(
            run=run,
            incident=replace(incident, acknowledged=False, muted=False),
            at=now,
            change=change,
            seconds=(incident.ended_at or now) - (incident.started_at or now),
        )
        self.remove(*self.of_run(run)[:-_MOST_FOR_A_RUN])
        self.put(incident.id, alarm)

    def of_run(self, *names: str) -> list[str]:
        """Their ids, oldest first."""
        keys = (key for key, each in self.items() if each.run in names)
        return sorted(keys, key=lambda key: self[key].at)

    def lapse(self, key: str) -> None:
        """Things have got clearly worse."""
        if key in self and self[key].incident.active:
            self.put(key, replace(self[key], lapsed=True))
        else:
            self.remove(key)

    def covering(self, run: RunIdentity, incident: Incident) -> FalseAlarm | None:
        """The false alarm that keeps the incident quiet. Its own comes first."""
        incident = self._renamed(incident)
        since = (
            each
            for each in self.copy().values()
            if (incident.ended_at or each.at) >= each.at and each.concerns(run, incident)
        )
        return self.get(incident.id) or next(since, None)

    def judge(self, run: RunIdentity, incident: Incident) -> Incident:
        """The incident as people see it."""
        incident = self._renamed(incident)
        if alarm := self.covering(run, incident):
            end = max(min(incident.ended_at or alarm.at, alarm.at), incident.started_at or 0)
            return replace(incident, end_reason="false_alarm", ended_at=end)
        return incident

    def screen(self, run: RunIdentity, incident: Incident) -> Incident | None:
        """Take in a change. Gives the incident as receivers may hear of it, unless it is quiet."""
        while incident.active and (alarm := self.covering(run, incident)):
            if not alarm.is_exceeded_by(incident, incident.after):
                return None
            self.lapse(alarm.incident.id)
        incident = self._renamed(incident)
        if incident.id in self:
            self.put(incident.id, replace(self[incident.id], incident=incident))
        return incident

    def _renamed(self, incident: Incident) -> Incident:
        """One that was closed and has got worse is a new alert, which no other stands in for."""
        while (alarm := self.get(incident.id)) and alarm.lapsed:
            again = hashlib.sha256(incident.id.encode()).hexdigest()[:16]
            incident = replace(incident, id=again, symptom_of=None)
        return incident


def _is_fact(incident: Incident) -> bool:
    """It is no detector's judgement, so it has no like, and time makes it no worse."""
    return incident.certain or incident.kind == "nonfinite"
