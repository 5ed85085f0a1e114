"""The few lines that `run` adds to a job's stderr."""

import logging
from collections.abc import Callable

from monitor.core.formatting import number
from monitor.daemon.console import log
from monitor.reports.report import RunReport

_MAX_WARNINGS, _ALERTS_SHOWN = 20, 5
_MAIN_SIGNALS = ("loss", "reward")


class JobConsole(logging.Handler):
    """Passes on what becomes of alerts, and each kind of warning once, in one line."""

    def __init__(self, say: Callable[[str], None]) -> None:
        super().__init__()
        self._say = say
        self._warned: set[object] = set()

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno < logging.WARNING:
            if record.name == log.name and record.module == "run_logger":
                self._say(text)
            return
        if record.exc_info and (error := record.exc_info[1]):
            text += f" ({type(error).__name__})"
        kind = record.msg, text.partition(":")[0]
        if kind not in self._warned and len(self._warned) < _MAX_WARNINGS:
            self._warned.add(kind)
            self._say(f"warning: {text}")


def summary(report: RunReport) -> list[str]:
    facts = [report.status, "no training step was recognised"]
    if report.last_step is not None and report.records:
        facts[1] = f"step {report.last_step}" + f" of {report.total_steps}" * bool(
            report.total_steps
        )
    shown = [name for name in _MAIN_SIGNALS if name in report.signals]
    facts += [f"{name} {number(report.signals[name].last)}" for name in shown]
    if files := len(report.paths) - 1:
        facts.append(f"{files} file{'s' * (files > 1)} read besides its output")
    alerts = [incident for incident in report.incidents if incident.is_alert]
    count = len(alerts) + report.unlisted_alerts
    facts.append(f"{count or 'no'} alert{'s' * (count > 1)}")
    lines = [f"{report.run}: {', '.join(facts)}", *(f"  {it}" for it in report.trial_outcome)]
    for alert in alerts[-_ALERTS_SHOWN:]:
        recovered = " (recovered)" * (alert.end_reason == "recovered")
        lines.append(f"  {alert.severity} {alert.rule}{recovered}: {alert.summary}")
    return lines
