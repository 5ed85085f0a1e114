"""What `watch` says about a run: what it makes of the files, and each incident as it happens."""

import math

from monitor.core.inspection import Inspection
from monitor.core.model import Incident
from monitor.daemon.console import log, rate_limited_log
from monitor.daemon.runs.backfill import BackfillFilter
from monitor.parse import Reader
from monitor.parse.limits import explain
from monitor.reports.report import RunReport

_WORDS = {
    "opened": "FIRING",
    "escalated": "ESCALATED",
    "revised": "REVISED",
    "recovered": "RECOVERED",
}
_MAX_GAP = 120
_KEYS_SHOWN = 8


class RunLogger:
    def __init__(self, run: str, backfill: BackfillFilter) -> None:
        self.due = 0.0  #: When to call `describe`.
        self._run, self._backfill = run, backfill
        self._gap, self._has_failed = 0.25, False
        self._logged: list[str] = []
        self._withheld: float = backfill.withheld + len(backfill.held)

    def note_input(self, now: float) -> None:
        """More has been read. The older the run, the less often there is anything new in that."""
        self.due = min(self.due, now + self._gap)

    def reading_again(self, replay: bool) -> None:
        self._withheld = 0 if replay else math.inf

    def announce(self, what: str, incident: Incident) -> None:
        run = self._run
        step = incident.end_step if what == "ended" else incident.step
        at = "" if step is None else f" at step {step}"
        if what != "ended":
            word = _WORDS[what] if incident.is_alert else "note"
            how = incident.severity + ", predicted" * incident.predicted
            logger = log if incident.is_alert else rate_limited_log
            logger.info("%s: %s %s (%s)%s: %s", run, word, incident.rule, how, at, incident.summary)
        elif incident.is_alert:
            word = _WORDS.get(incident.end_reason or "", f"ENDED ({incident.end_reason})")
            log.info("%s: %s %s%s", run, word, incident.rule, at)

    def inspected(self, found: Inspection, alert: Incident) -> None:
        place = "" if alert.kind == "stall" else found.place  # A stall's summary has it.
        for line in filter(None, (place, *found.problems, *found.gpus)):
            log.info("%s: %s", self._run, line)

    def resumed(self, incidents: list[Incident]) -> None:
        for each in incidents:
            if each.active and each.is_alert and each.id not in self._backfill.held:
                rate_limited_log.info(
                    "%s: still firing: %s: %s", self._run, each.rule, each.summary
                )

    def trouble(self, before: str, now: str) -> None:
        if now:
            rate_limited_log.warning("%s: cannot read %s", self._run, now)
        elif before:
            rate_limited_log.info("%s: it can be read again", self._run)

    def fault(self, error: Exception) -> None:
        if not self._has_failed:
            self._has_failed = True
            log.error("%s: a fault in runvitals; please report it", self._run, exc_info=error)

    def describe(self, report: RunReport, reader: Reader, caught_up: bool) -> None:
        """Say what has changed in how the log is read, and what was not sent."""
        if caught_up or report.records or report.skipped_input:
            lines = [_recognised(report, reader.trainer, empty=not reader.sources)]
            lines += [f"skipped: {explain(reason)}" for reason in report.skipped_input]
            for line in lines:
                if line not in self._logged:
                    rate_limited_log.info("%s: %s: %s", self._run, report.path, line)
            self._logged = lines
        if not caught_up:
            return
        self.due, self._gap = math.inf, min(self._gap * 4, _MAX_GAP)
        held = sum(each.is_alert and each.id in self._backfill.held for each in report.incidents)
        if (count := self._backfill.withheld + held) > self._withheld:
            self._withheld = count
            alerts = "1 alert was" if count == 1 else f"{count} alerts were"
            rate_limited_log.info(
                "%s: %s not sent, being history; --replay sends all", self._run, alerts
            )


def _recognised(report: RunReport, trainer: str | None, empty: bool) -> str:
    if report.records:
        keys = {name: signal.key for name, signal in report.signals.items()}
        signals = [name if key == name else f"{name} ({key})" for name, key in keys.items()]
        return f"read as {report.format}; signals: {', '.join(signals) or 'none'}"
    if empty:
        return "empty so far"
    if trainer:
        return f"looks like {trainer}; waiting for its first step"
    unused = ", ".join(report.unused_keys[:_KEYS_SHOWN])
    hint = f"; it has the keys {unused}, which `signals:` can map" if unused else ""
    return f"no training step recognised so far{hint}"
