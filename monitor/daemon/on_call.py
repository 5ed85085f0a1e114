"""Carries out what the person on call asks for: acknowledgements, false alarms and mutes."""

import math
import time
from dataclasses import replace

from monitor.daemon.console import log
from monitor.daemon.fleet import Fleet
from monitor.daemon.watched_run import WatchedRun
from monitor.errors import UserError
from monitor.model import Incident, IncidentChange, RunIdentity
from monitor.notify.history import HistoryEntry
from monitor.notify.mutes import CONFIG_PREFIX, describe_match
from monitor.notify.notification import labels_of
from monitor.notify.outbox import Outbox
from monitor.notify.routing import MuteSettings
from monitor.report import RunReport, time_json
from monitor.serve.view import UnknownIdError

#: So many looks in a row, each at a new value, must find a signal clearly worse.
_WORSE_LOOKS = 3


class OnCall:
    """Reading waits on nothing. A change is saved before its method returns."""

    def __init__(self, fleet: Fleet, outbox: Outbox) -> None:
        self._fleet, self._outbox, self._log = fleet, outbox, outbox.log
        self._worse_at: dict[str, set[int]] = {}  #: By false alarm: the signal's counts.

    def shown(self, report: RunReport) -> RunReport:
        """The report with the answers to its incidents."""
        if not report.incidents:
            return report
        run, judge = _identity(report), self._log.false_alarms.judge
        return replace(
            report, incidents=[self._marked(run, judge(run, each)) for each in report.incidents]
        )

    def alerts(self, since: float) -> list[HistoryEntry]:
        """Those that are open, or have changed since then; oldest first."""
        entries = self._log.history.entries.copy()
        for watched in self._fleet.everything():  # Some were open before the history began.
            report = self.shown(watched.report())
            for each in report.incidents:
                at = each.started_at or 0.0
                if each.is_alert and each.active and not (report.dormant and at < since):
                    entries.setdefault(each.id, HistoryEntry(_identity(report), each, at))
        recent = [
            replace(each, incident=self._marked(each.run, each.incident))
            if each.incident.active
            else each
            for each in entries.values()
            if each.incident.active or each.at >= since
        ]
        return sorted(recent, key=lambda each: each.incident.started_at or each.at)

    def acknowledge(self, prefix: str, false_alarm: bool) -> HistoryEntry:
        entry = self._find(prefix)
        run, incident, now = entry.run, entry.incident, time.time()
        reports = [each.report() for each in self._watched(run.name)]
        with self._outbox.editing() as owed:
            if not false_alarm:
                owed += self._log.acknowledge(run, incident, now)
            elif incident.end_reason != "false_alarm":
                self._log.history.acknowledge(run, incident, now)
                sent = [each for each in self._log.active(*run.names) if each.key == incident.key]
                for report in reports[:1]:
                    latest = _latest(report, incident) if incident.active else None
                    closed = [each.id for each in sent]
                    self._log.false_alarms.add(report.run, incident, latest, closed, now)
                ended = [replace(each, end_reason="false_alarm", ended_at=now) for each in sent]
                owed += self._log.record(run, ended, now)
                at = incident.ended_at or now
                self._log.history.note(
                    run, replace(incident, end_reason="false_alarm", ended_at=at), now
                )
        what = "is a false alarm" if false_alarm else "is acknowledged"
        log.info("%s: %s %s", run.name, incident.rule, what)
        entry = self._log.history.entries.get(incident.id, entry)
        return replace(entry, incident=self._marked(run, entry.incident))

    def mutes(self) -> dict[str, MuteSettings]:
        """Those in force, by id."""
        now = time.time()
        every = {f"{CONFIG_PREFIX}{n}": mute for n, mute in enumerate(self._log.mutes, 1)}
        every |= self._log.stored_mutes.by_id
        return {key: mute for key, mute in every.items() if now < mute.until.timestamp()}

    def mute(self, mute: MuteSettings) -> str:
        with self._outbox.editing():
            key = self._log.stored_mutes.add(mute)
        log.info(
            "muted until %s: %s", time_json(mute.until.timestamp()), describe_match(mute.match)
        )
        return key

    def unmute(self, key: str) -> MuteSettings:
        mute = self.mutes().get(key)
        if mute is None:
            raise UnknownIdError("no mute has that id; `runvitals status` lists the mutes")
        if key.startswith(CONFIG_PREFIX):
            raise UserError("that mute is in the config file: remove it there")
        with self._outbox.editing():
            self._log.stored_mutes.remove(key)
        log.info("no longer muted: %s", describe_match(mute.match))
        return mute

    def review(self) -> None:
        """Send what a false alarm keeps quiet, if it has got clearly worse."""
        alarms, now = self._log.false_alarms, time.time()
        worse_before, self._worse_at = self._worse_at, {}
        for name in {each.run for each in alarms.by_id.values() if each.lapsed_at is None}:
            for watched in self._watched(name):
                report = watched.report()
                run = _identity(report)
                for incident in report.incidents:
                    key = alarms.covering(run, incident) if incident.active else None
                    if report.dormant or not (key and (alarm := alarms.by_id.get(key))):
                        continue
                    if alarm.is_exceeded_by(incident, _latest(report, incident)):
                        signal = report.signals.get(incident.signal or "")
                        count = signal.count if signal else 0
                        self._worse_at[key] = worse_before.get(key, set()) | {count}
                    answered_and_over = watched.over and (incident.started_at or 0) <= alarm.at
                    if len(self._worse_at.get(key, ())) >= _WORSE_LOOKS or (
                        alarm.is_outlasted_by(incident, now) and not answered_and_over
                    ):
                        with self._outbox.editing():
                            alarms.lapse(key, now)
                            self._outbox.enqueue(run, [IncidentChange("opened", incident)])

    def prune(self) -> None:
        with self._outbox.editing():
            self._log.history.prune(time.time())
            self._log.stored_mutes.prune(time.time())

    def _watched(self, name: str) -> list[WatchedRun]:
        return [run for run in self._fleet.everything() if name in run.identity.names]

    def _marked(self, run: RunIdentity, incident: Incident) -> Incident:
        acknowledged = self._log.history.is_acknowledged(incident)
        labels, now = labels_of(run, incident), time.time()
        muted = incident.active and any(
            mute.covers(labels, now, run.aliases) for mute in self._log.all_mutes()
        )
        if (acknowledged, muted) == (incident.acknowledged, incident.muted):
            return incident
        return replace(incident, acknowledged=acknowledged, muted=muted)

    def _find(self, prefix: str) -> HistoryEntry:
        found = {
            each.incident.id: each
            for each in self.alerts(0)
            if each.incident.id.startswith(prefix.lower())
        }
        if not found:
            raise UnknownIdError(
                f"no alert has the id {prefix[:40]}; `runvitals alerts` lists them"
            )
        if len(found) > 1:
            some = ", ".join(key[:8] for key in list(found)[:4])
            raise UserError(
                f"{len(found)} ids start with {prefix}, such as {some}: give more of it"
            )
        return found.popitem()[1]


def _identity(report: RunReport) -> RunIdentity:
    return RunIdentity(report.run, report.labels, tuple(report.aliases))


def _latest(report: RunReport, incident: Incident) -> float | None:
    """Reports have only the main series, so an incident of one rank has no latest value."""
    signal = None if incident.labels else report.signals.get(incident.signal or "")
    return signal.last if signal and math.isfinite(signal.last) else None
