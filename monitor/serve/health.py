"""How badly a run is doing, and so its place in a list."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from monitor.core.model import SEVERITY_RANK, Incident
from monitor.reports.failures import last_failure
from monitor.reports.report import RunReport

#: Worst first.
LEVELS = (
    "critical",
    "warning",
    "failed",
    "no data",
    "no signal",
    "no ending",
    "past alerts",
    "ok",
    "history",
)


class RunHealth(NamedTuple):
    run: RunReport
    level: str
    incidents: list[Incident]  #: Open and unanswered first, then worst and newest.

    @property
    def alerts(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.is_alert]

    @property
    def open(self) -> list[Incident]:
        return [incident for incident in self.alerts if incident.active]

    @property
    def failure(self) -> Incident | None:
        """The one that it has ended with, or is in."""
        return last_failure(self.run.incidents, self.run.status)

    @property
    def state(self) -> str:
        """Its status, unless that is `running` only because nothing can be read from it."""
        status, problem = self.run.status, self.run.input_problem
        unseen = problem and problem.reason != "no signal" and status == "running"
        return problem.reason if problem and unseen else status


def run_health(run: RunReport) -> RunHealth:
    incidents = sorted(
        run.incidents,
        key=lambda each: (
            not each.is_alert,
            not each.active,
            each.active and (each.muted or each.acknowledged),
            -SEVERITY_RANK[each.severity],
            each.symptom_of is not None,
            -(each.record or 0),
        ),
    )
    return RunHealth(run, _level(run), incidents)


def _level(run: RunReport) -> str:
    alerts, problem = [each for each in run.incidents if each.is_alert], run.input_problem
    if severities := [each.severity for each in alerts if each.active]:
        return "history" if run.dormant else min(severities, key=LEVELS.index)
    if run.status == "crashed" or last_failure(run.incidents, run.status):
        return "failed"
    if problem or not run.records:
        return "no signal" if problem and problem.reason == "no signal" else "no data"
    if run.status == "ended":
        return "no ending"
    return "past alerts" if alerts or run.unlisted_alerts else "ok"


def worst_first(runs: Iterable[RunReport]) -> list[RunHealth]:
    """Within a level: those with an unanswered alert, those that hold machines, the latest."""
    return sorted(
        map(run_health, runs),
        key=lambda each: (
            LEVELS.index(each.level),
            all(alert.muted or alert.acknowledged for alert in each.open),
            each.run.status not in ("running", "stalled"),
            -(each.run.ended_at or 0),
            each.run.run,
        ),
    )


def tally(rows: Iterable[RunHealth]) -> dict[str, str]:
    """How many runs are at each level, as in "3 with no data"."""
    counts = Counter(row.level for row in rows)
    return {
        level: f"{counts[level]:,} {'with ' * (' ' in level)}{level}"
        for level in LEVELS
        if counts[level]
    }


def beyond(runs: Iterable[RunReport], problems: Iterable[str]) -> list[str]:
    """Those of the daemon's problems that none of the runs shows as its own."""
    shown = {run.input_problem.summary for run in runs if run.input_problem}
    return [problem for problem in problems if problem not in shown]
