"""When a run owes the message that its job has finished, and what that message holds."""

import math

from monitor.core.signals import SIGNALS
from monitor.daemon.stored_run import StoredRun
from monitor.notify.notification import FinalValue, FinishedJob
from monitor.pipeline.pipeline import Pipeline

#: The signals that tell how a job did, and whether more is better (1) or less (-1).
_RESULTS = {"loss": -1, "eval_loss": -1, "reward": 1, "eval_reward": 1}
#: A last evaluation and a last checkpoint get so long to be logged.
_QUIET_SECONDS = 3.0
_NEWS_SECONDS = 86400


def note_work(stored: StoredRun, now: float, from_start: bool) -> None:
    """The job was seen at work, so its finish will be news and not history."""
    if stored.working_since is None:
        stored.working_since, stored.seen_from_start = now, from_start


def take_finished(
    stored: StoredRun, pipeline: Pipeline, now: float, ended: bool, own_job: bool
) -> FinishedJob | None:
    """Gives it once for an attempt. The run has been read to its end, or its input has `ended`."""
    evaluator, reader, since = pipeline.evaluator, pipeline.reader, stored.working_since
    if since is None or evaluator.status != "finished" or not (reader.records or own_job):
        return None
    quiet = now - stored.written_at
    if not ended and (own_job or quiet < _QUIET_SECONDS):
        return None
    stored.working_since = None
    if not own_job and (stored.finish_told or quiet > _NEWS_SECONDS):
        return None
    stored.finish_told = True
    report = pipeline.report(points=True)
    values = []
    for name, sign in _RESULTS.items():
        if signal := report.signals.get(name):
            points = [point for point in signal.points or () if math.isfinite(point[1])]
            series = evaluator.run.get(name)
            if name == "loss" and not (series and series.traits.supervised):
                points = []  # A lower policy loss is no better.
            best = max(points, key=lambda point: sign * point[1], default=(None, None))
            values.append(FinalValue(SIGNALS[name].title, signal.last, best[1], best[0]))
    return FinishedJob(
        own_job=own_job,
        seconds=max((now if own_job else stored.written_at) - since, 0.0),
        seen_from_start=stored.seen_from_start,
        step=report.last_step if report.records else None,
        total_steps=report.total_steps,
        values=tuple(values),
        checkpoint=evaluator.last_checkpoint,
        notes=tuple(each.summary for each in report.incidents if not each.is_alert)[-5:],
        alerts=sum(report.incident_counts.values()),
        still_open=tuple(i.summary for i in report.incidents if i.is_alert and i.active)[:3],
    )
