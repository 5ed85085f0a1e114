"""Siblings under `scan`, which keeps a summary of each run and lets its pipeline go."""

from dataclasses import replace

from monitor.core.events import SiblingsCompared
from monitor.core.model import RunIdentity, Sample
from monitor.detect import RuleEvaluator, Rules
from monitor.reports.report import RunReport


def with_standing(report: RunReport, standing: SiblingsCompared, rules: Rules) -> RunReport:
    """The report, with a note if the run ends behind its siblings."""
    identity = RunIdentity(report.run, report.labels, tuple(report.aliases))
    evaluator = RuleEvaluator(identity, rules)
    evaluator.run.attempt = report.attempts
    evaluator.feed([Sample(report.last_step or 0, report.records, None, {}), standing])
    return replace(
        report,
        armed=report.armed + [name for name in evaluator.armed() if name == "behind_siblings"],
        incidents=report.incidents + evaluator.incidents,
        incident_counts=report.incident_counts | evaluator.counts,
    )
