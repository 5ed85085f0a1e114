"""Keeps a rule quiet on a run after a false alarm, until things get clearly worse.

Detectors do not know of this, so that the same bytes still give the same incidents. What they find
is closed here, on its way to the receivers and to the pages.
"""

import hashlib
from collections.abc import Container, Iterable
from dataclasses import dataclass, replace

from monitor.model import Incident, RunIdentity
from monitor.notify.notification import urgency

#: Clearly worse is so many times as far from the level before, or else so many times as long.
WORSE = 2
#: An incident with no values, such as a stall, may last at least this long.
_LEAST_SECONDS = 1800
_MOST_FOR_A_RUN = 50


@dataclass(frozen=True, slots=True, kw_only=True)
class FalseAlarm:
    run: str
    key: str  #: The `Incident.key` that is kept quiet.
    at: float
    closed: tuple[str, ...]  #: The ids of the incidents that receivers were told are over.
    urgency: int
    change: float | None  #: How far the signal had moved, and which way.
    seconds: float  #: How long the incident had lasted.
    lapsed_at: float | None = None  #: When things got clearly worse.

    def is_exceeded_by(self, incident: Incident, value: float | None) -> bool:
        """`value` is one of the incident's signal."""
        if urgency(incident) > self.urgency:
            return True
        if not self.change or incident.before is None or value is None:
            return False
        return (value - incident.before) / self.change > WORSE

    def is_outlasted_by(self, incident: Incident, now: float) -> bool:
        longest = max(WORSE * self.seconds, _LEAST_SECONDS)
        return not self.change and now - (incident.started_at or now) > longest


class FalseAlarms:
    """`by_id` is replaced and never changed, so another thread may read it at any time."""

    def __init__(self, changed: set[str]) -> None:
        self.by_id: dict[str, FalseAlarm] = {}  #: By the id of the incident; oldest first.
        self._changed = changed

    def add(
        self, run: str, incident: Incident, latest: float | None, closed: Iterable[str], now: float
    ) -> None:
        """`latest` is where the signal stands: whoever answered has seen that too."""
        change = None
        if incident.before is not None and incident.after is not None:
            change = incident.after - incident.before
            if change and latest is not None and (latest - incident.before) / change > 1:
                change = latest - incident.before
        alarm = FalseAlarm(
            run=run,
            key=incident.key,
            at=now,
            closed=tuple({incident.id, *closed}),
            urgency=urgency(incident),
            change=change,
            seconds=(incident.ended_at or now) - (incident.started_at or now),
        )
        self._remove(
            [key for key, each in self.by_id.items() if each.run == run][:-_MOST_FOR_A_RUN]
        )
        self._put(incident.id, alarm)

    def lapse(self, key: str, now: float) -> None:
        if alarm := self.by_id.get(key):
            self._put(key, replace(alarm, lapsed_at=now))

    def forget(self, run: str) -> None:
        self._remove([key for key, each in self.by_id.items() if each.run == run])

    def judge(self, run: RunIdentity, incident: Incident) -> Incident:
        """The incident as people see it. One that was closed comes back under a new id."""
        return self._judge(run, incident)[0]

    def covering(self, run: RunIdentity, incident: Incident) -> str | None:
        """The id of the false alarm that keeps the incident quiet."""
        return self._judge(run, incident)[1]

    def screen(
        self, run: RunIdentity, incidents: Iterable[Incident], known: Container[str], now: float
    ) -> list[Incident]:
        """What receivers are to hear of. Of what is kept quiet, that is the end of the `known`."""
        passed = []
        for incident in incidents:
            while (key := self.covering(run, incident)) and incident.active:
                if not self.by_id[key].is_exceeded_by(incident, incident.after):
                    break
                self.lapse(key, now)
            judged, key = self._judge(run, incident)
            if not key or judged.id in known:
                passed.append(judged)
        return passed

    def _judge(self, run: RunIdentity, incident: Incident) -> tuple[Incident, str | None]:
        for key, alarm in self.by_id.items():
            if not (incident.is_alert and alarm.run in run.names and alarm.key == incident.key):
                continue
            end, closed = incident.ended_at, incident.id in alarm.closed
            if end is not None and end < alarm.at and not closed:
                continue
            if alarm.lapsed_at is None or (end is not None and end < alarm.lapsed_at):
                end = max(min(end or alarm.at, alarm.at), incident.started_at or 0)
                return replace(incident, end_reason="false_alarm", ended_at=end), key
            if closed:
                again = hashlib.sha256(incident.id.encode()).hexdigest()[:16]
                incident = replace(incident, id=again)
        return incident, None

    def _put(self, key: str, alarm: FalseAlarm) -> None:
        self.by_id = self.by_id | {key: alarm}
        self._changed.add(key)

    def _remove(self, keys: list[str]) -> None:
        if keys:
            self.by_id = {key: each for key, each in self.by_id.items() if key not in keys}
            self._changed.update(keys)
