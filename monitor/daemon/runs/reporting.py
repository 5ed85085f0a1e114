"""How a watched run is shown. Its times are on the wall clock from here on."""

import hashlib
from dataclasses import replace

from monitor.core import clock
from monitor.core.model import RunIdentity
from monitor.core.redaction import redact
from monitor.daemon.runs.checkpoints import whole_checkpoints
from monitor.daemon.runs.inputs import RunInputs
from monitor.daemon.runs.outgoing import shifted
from monitor.daemon.runs.pace import Pace
from monitor.daemon.runs.stored_run import StoredRun
from monitor.pipeline.pipeline import Pipeline
from monitor.reports.failures import last_failure
from monitor.reports.input_problems import live_problem
from monitor.reports.report import TIMES, RunReport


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
    report, lead, names = pipeline.report(points), clock.lead(), [each.name for each in inputs.all]
    dormant, trainer = (
        stored.backfill.dormant or bool(stored.backfill.held),
        pipeline.reader.trainer,
    )
    invocation, gpus = (
        stored.job.invocation,
        identity.labels.get("gpus", ""),
    )
    times = {name: at + lead for name in TIMES if (at := getattr(report, name))}
    key = f"{identity.name}\0{stored.launch or stored.seen_at}"
    return replace(
        report,
        **times,
        id=hashlib.sha256(key.encode(errors="replace")).hexdigest()[:16],
        path=report.path if report.path in names else next(iter(names), None),
        paths=names,
        command=list(invocation.command) or None,
        resume_with=list(invocation.resume_with),
        run_options=None if invocation.run_options is None else list(invocation.run_options),
        folder=invocation.folder or None,
        host=invocation.host or None,
        gpus=int(gpus) if gpus.isdecimal() else invocation.gpus or stored.job.gpus_seen or None,
        checkpoint=_checkpoint(pipeline, report, invocation.folder),
        labels=identity.labels,
        aliases=list(identity.aliases),
        lag_bytes=inputs.lag,
        seconds_left=None if dormant else pace.seconds_left(report),
        incidents=[shifted(each, lead) for each in report.incidents],
        input_problem=live_problem(
            report, stored.fault or trouble, trainer, not report.paths, pipeline.reader.is_tracked
        ),
        dormant=dormant,
    )


def _checkpoint(pipeline: Pipeline, report: RunReport, folder: str) -> str | None:
    """The last whole one that a failure has not spoilt, or the last of a run that was stopped."""
    failure, step = last_failure(report.incidents, report.status), report.last_step or 0
    if not (failure or report.status == "stopped"):
        return None
    until = (failure.checkpoint_step or 0) if failure else step
    whole = whole_checkpoints(pipeline.evaluator.run.checkpoints, step, folder)
    latest = max((each for each in whole if each.step <= until), default=None)
    return latest and redact(latest.path)
