"""Siblings under `scan`, which keeps a summary of each run and lets its pipeline go."""

from dataclasses import replace

from monitor.core.model import Sample
from monitor.core.run_summary import RunSummary, Sweep
from monitor.detect import RuleEvaluator
from monitor.pipeline.pipeline import Profile
from monitor.reports.report import RunReport
from monitor.siblings.comparison import compare
from monitor.siblings.grouping import groups


class FinishedRuns:
    def __init__(self) -> None:
        self._summaries: dict[str, RunSummary] = {}
        self._profiles: dict[str, Profile] = {}

    def add(self, summary: RunSummary, profile: Profile) -> None:
        name = summary.identity.name
        self._summaries[name], self._profiles[name] = summary, profile

    def sweeps(self) -> list[Sweep]:
        return list(groups(self._summaries.values()))

    def with_notes(self, reports: list[RunReport]) -> list[RunReport]:
        """The reports, with a note for each run that ends behind its siblings."""
        profiles = self._profiles
        standings = dict(compare(self._summaries.values(), lambda name: profiles[name].forecaster))
        noted = []
        for report in reports:
            if standing := standings.get(report.run):
                identity, rules = self._summaries[report.run].identity, profiles[report.run].rules
                evaluator = RuleEvaluator(identity, rules)
                evaluator.run.attempt = report.attempts
                evaluator.feed([Sample(report.last_step or 0, report.records, None, {}), standing])
                armed = ["behind_siblings"] * ("behind_siblings" in evaluator.armed())
                report = replace(
                    report,
                    armed=report.armed + armed,
                    incidents=report.incidents + evaluator.incidents,
                    incident_counts=report.incident_counts | evaluator.counts,
                )
            noted.append(report)
        return noted
