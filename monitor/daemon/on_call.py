"""Carries out what the person on call asks for: acknowledgements, false alarms and mutes."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from monitor.core.model import Incident, RunIdentity
from monitor.daemon.console import log
from monitor.daemon.fleet import Fleet
from monitor.errors import UnknownIdError, UserError
from monitor.notify import answers
from monitor.notify.archive import ArchivedAlert
from monitor.notify.notification import Notification, labels_of
from monitor.notify.outbox import Outbox
from monitor.notify.routing import MuteSettings
from monitor.reports.report import RunReport, time_json

#: So many looks in a row, each at a new value, must find a signal clearly worse.
_WORSE_LOOKS = 3


class OnCall:
    """Reading waits on nothing. A change is saved before its method returns."""

    def __init__(self, fleet: Fleet, outbox: Outbox) -> None:
        self._fleet, self._outbox, self._log = fleet, outbox, outbox.log
        self._worse_at: dict[str, set[int]] = {}  #: By false alarm: the signal's counts.
        self._finite: set[str] = set()  #: The false alarms whose signal last had a finite value.

    def shown(self, report: RunReport) -> RunReport:
        """The report with the answers to its incidents."""
        run, judge = _identity(report), self._log.false_alarms.judge
        incidents = [self._marked(run, judge(run, each)) for each in report.incidents]
        return replace(report, incidents=incidents) if incidents else report

    def alerts(self, since: float) -> list[ArchivedAlert]:
        """Those that are open, or have changed since then; oldest first."""
        entries = self._log.archive.copy()
        for watched in self._fleet.everything():  # Some were open before the archive began.
            report = self.shown(watched.report())
            for each in report.incidents:
                at = each.started_at or 0.0
                if each.is_alert and each.active and not (report.dormant and at < since):
                    entries.setdefault(each.id, ArchivedAlert(_identity(report), each, at))
        recent = [
            replace(each, incident=self._marked(each.run, each.incident))
            if each.incident.active
            else each
            for each in entries.values()
            if each.incident.active or each.at >= since
        ]
        return sorted(recent, key=lambda each: each.incident.started_at or each.at)

    def acknowledge(self, prefix: str, false_alarm: bool) -> ArchivedAlert:
        entry = self._find(prefix)
        run, incident, now = entry.run, entry.incident, time.time()
        reports = [each.report() for each in self._fleet.named({run.name})]
        with self._editing() as owed:
            if not false_alarm:
                owed += answers.acknowledge(self._log, run, incident, now)
            elif incident.end_reason != "false_alarm":
                latest = _latest(reports[0], incident) if reports and incident.active else None
                owed += answers.call_false(self._log, run, incident, latest, now)
        return self._answered(entry, "is a false alarm" if false_alarm else "is acknowledged")

    def take_back(self, prefix: str) -> ArchivedAlert:
        entry, now = self._find(prefix), time.time()
        reports = [each.report() for each in self._fleet.named({entry.run.name})]
        with self._editing() as owed:
            owed += answers.take_back(self._log, entry.run, entry.incident, now)
            for report in reports:  # Its like may have opened meanwhile.
                likes = [i for i in report.incidents if i.active and i.key == entry.incident.key]
                owed += self._log.record(_identity(report), [] if report.dormant else likes, now)
        return self._answered(entry, "is no longer acknowledged")

    def mutes(self) -> dict[str, MuteSettings]:
        """Those in force, by id."""
        return self._log.mutes.in_force(time.time())

    def mute(self, mute: MuteSettings) -> str:
        with self._editing():
            key = self._log.mutes.add(mute)
        log.info("muted until %s: %s", time_json(mute.ends_at), mute.words)
        return key

    def unmute(self, key: str) -> MuteSettings:
        with self._editing():
            mute = self._log.mutes.end(key, time.time())
        log.info("no longer muted: %s", mute.words)
        return mute

    def review(self) -> None:
        """Send what a false alarm keeps quiet, if it has got clearly worse."""
        alarms, now = self._log.false_alarms, time.time()
        worse_before, self._worse_at = self._worse_at, {}
        finite_before, self._finite = self._finite, set()
        for watched in self._fleet.named({each.run for each in alarms.copy().values()}):
            report = watched.report()
            run = _identity(report)
            for incident in report.incidents:
                alarm = alarms.covering(run, incident) if incident.active else None
                if report.dormant or not alarm:
                    continue
                key, latest = alarm.incident.id, _latest(report, incident)
                if latest is not None:
                    self._finite.add(key)
                if alarm.is_exceeded_by(incident, latest):
                    signal = report.signals.get(incident.signal or "")
                    count = signal.count if signal else 0
                    self._worse_at[key] = worse_before.get(key, set()) | {count}
                # If the crash was none, then its job is not over, but hangs.
                hangs = (incident.kind, incident.severity) == ("crash", "critical")
                if (
                    len(self._worse_at.get(key, ())) >= _WORSE_LOOKS
                    or (alarm.is_outlasted_by(incident, now) and (hangs or not watched.over))
                    or (incident.kind == "nonfinite" and latest is None and key in finite_before)
                ):
                    with self._editing() as owed:
                        alarms.lapse(key)
                        owed += self._log.record(run, [incident], now)

    def prune(self) -> None:
        with self._editing():
            self._log.archive.prune(time.time())
            self._log.mutes.prune(time.time())

    @contextmanager
    def _editing(self) -> Iterator[list[Notification]]:
        with self._outbox.editing() as owed:
            yield owed
        self._outbox.store.save()

    def _answered(self, entry: ArchivedAlert, what: str) -> ArchivedAlert:
        """Log an answer, and give the alert as it now stands."""
        for run in self._fleet.named({entry.run.name}):
            run.answers += 1
        log.info("%s: %s %s", entry.run.name, entry.incident.rule, what)
        entry = self._log.archive.get(entry.incident.id, entry)
        return replace(entry, incident=self._marked(entry.run, entry.incident))

    def _marked(self, run: RunIdentity, incident: Incident) -> Incident:
        acknowledged = self._log.archive.is_acknowledged(incident)
        muted = incident.active and self._log.mutes.cover(
            run, labels_of(run, incident), time.time()
        )
        return replace(incident, acknowledged=acknowledged, muted=muted)

    def _find(self, prefix: str) -> ArchivedAlert:
        found = [each for each in self.alerts(0) if each.incident.id.startswith(prefix.lower())]
        if not found:
            raise UnknownIdError(
                f"no alert has the id {prefix[:40]}; `runvitals alerts` lists them"
            )
        if len(found) > 1:
            some = ", ".join(each.incident.id[:8] for each in found[:4])
            raise UserError(
                f"{len(found)} ids start with {prefix}, such as {some}: give more of it"
            )
        return found[0]


def _identity(report: RunReport) -> RunIdentity:
    return RunIdentity(report.run, report.labels, tuple(report.aliases))


def _latest(report: RunReport, incident: Incident) -> float | None:
    """Reports have only the main series, so an incident of one rank has no latest value."""
    signal = None if incident.labels else report.signals.get(incident.signal or "")
    return signal.last if signal and math.isfinite(signal.last) else None
