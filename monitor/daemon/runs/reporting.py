"""How a watched run is shown. Its times are on the wall clock from here on."""

from dataclasses import replace

from monitor.core import clock
from monitor.core.model import RunIdentity
from monitor.daemon.runs.inputs import RunInputs
from monitor.daemon.runs.outgoing import shifted
from monitor.daemon.runs.pace import Pace
from monitor.daemon.runs.stored_run import StoredRun
from monitor.jobs.invocation import Invocation
from monitor.pipeline.pipeline import Pipeline
from monitor.reports.input_problems import live_problem
from monitor.reports.report import RunReport


def report_of(
    pipeline: Pipeline,
    identity: RunIdentity,
    stored: StoredRun,
    inputs: RunInputs,
    pace: Pace,
    trouble: str,
    points: bool,
) -> RunReport:
    """The pipeline's report, with what only the daemon knows."""
    report, lead, names = pipeline.report(points), clock.lead(), [each.name for each in inputs]
    dormant, trainer = (
        stored.backfill.dormant or bool(stored.backfill.held),
        pipeline.reader.trainer,
    )
    return replace(
        report,
        path=report.path if report.path in names else next(iter(names), None),
        paths=names,
        command=list(Invocation(*stored.job.get("invocation", ())).command) or None,
        labels=identity.labels,
        aliases=list(identity.aliases),
        lag_bytes=inputs.lag,
        last_step_at=report.last_step_at and report.last_step_at + lead,
        seconds_left=None if dormant else pace.seconds_left(report),
        incidents=[shifted(each, lead) for each in report.incidents],
        input_problem=live_problem(report, stored.fault or trouble, trainer, not report.paths),
        dormant=dormant,
    )
