"""How badly a run is doing, and so its place in a list."""

from collections.abc import Iterable
from typing import NamedTuple

from monitor.model import SEVERITY_RANK, Incident
from monitor.report import RunReport

#: Worst first.
LEVELS = ("critical", "warning", "no data", "past alerts", "ok", "history")


class RunHealth(NamedTuple):
    run: RunReport
    level: str
    incidents: list[Incident]  #: Open before ended, then worst and newest first.

    @property
    def alerts(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.is_alert]


def run_health(run: RunReport) -> RunHealth:
    incidents = sorted(
        run.incidents,
        key=lambda each: (
            not each.is_alert,
            not each.active,
            -SEVERITY_RANK[each.severity],
            each.symptom_of is not None,
            -(each.record or 0),
        ),
    )
    if incidents and (worst := incidents[0]).is_alert:
        level = "history" if run.dormant else worst.severity
        return RunHealth(run, level if worst.active else "past alerts", incidents)
    return RunHealth(run, "ok" if run.records else "no data", incidents)


def worst_first(runs: Iterable[RunReport]) -> list[RunHealth]:
    """Within a level, runs that still hold their machines come before those that have ended."""
    return sorted(
        map(run_health, runs),
        key=lambda each: (
            LEVELS.index(each.level),
            each.run.status not in ("running", "stalled"),
            each.run.run,
        ),
    )
