"""When a run owes the message that its job has finished, and what that message holds."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from monitor.core.model import Incident
from monitor.core.signals import RESULTS, SIGNALS
from monitor.notify.notification import FinalValue, FinishedJob
from monitor.pipeline.pipeline import Pipeline
from monitor.reports.report import RunReport

#: A last evaluation and a last checkpoint get so long to be logged.
_QUIET_SECONDS = 3.0
#: And so long is given to the next trial of a study whose process is not seen.
_NEXT_TRIAL_SECONDS = 120
_NEWS_SECONDS = 86400


@dataclass
class FinishNotice:
    """Its fields are part of the stored state."""

    working_since: float | None = None  #: When the job was first seen at work, until it finishes.
    seen_from_start: bool = False  #: It had logged no step by then.
    told: bool = False  #: Of the present attempt, whose number a new reading may change.

    def note_work(self, now: float, from_start: bool) -> None:
        """The job was seen at work, so its finish will be news and not history."""
        if self.working_since is None:
            self.working_since, self.seen_from_start = now, from_start

    def take(
        self, pipeline: Pipeline, written_at: float, now: float, ended: bool, own_job: bool
    ) -> FinishedJob | None:
        """Gives it once for an attempt. The run has been read to its end, or has `ended`."""
        evaluator, since, quiet = pipeline.evaluator, self.working_since, now - written_at
        wait = _NEXT_TRIAL_SECONDS if evaluator.trials.may_go_on else _QUIET_SECONDS
        if since is None or (not ended and (own_job or quiet < wait)):
            return None
        if evaluator.status != "finished" or not (pipeline.reader.records or own_job):
            return None
        self.working_since = None
        if not own_job and (self.told or quiet > _NEWS_SECONDS):
            return None
        self.told = True
        report = pipeline.report(points=True)
        notes = (each for each in report.incidents if not (each.is_alert or report.trials))
        return FinishedJob(
            own_job=own_job,
            seconds=max((now if own_job else written_at) - since, 0.0),
            seen_from_start=self.seen_from_start,
            step=report.last_step if report.records and not report.trials else None,
            total_steps=report.total_steps,
            values=() if report.trials else tuple(_final_values(pipeline, report)),
            checkpoint=evaluator.last_checkpoint,
            notes=tuple(each.summary for each in notes if each.end_reason != "withdrawn")[-5:],
            alerts=sum(report.incident_counts.values()),
            still_open=tuple(each.summary for each in _unrecovered(report))[:3],
            trials=tuple(report.trial_outcome),
            has_failed_trials=report.has_failed_trials,
        )


def _final_values(pipeline: Pipeline, report: RunReport) -> Iterator[FinalValue]:
    """A loss has a best value only if it is supervised: a lower policy loss is no better."""
    for name, sign in RESULTS.items():
        if signal := report.signals.get(name):
            series = pipeline.evaluator.run.get(name)
            has_best = name != "loss" or (series and series.traits.supervised)
            points = (it for it in signal.points or () if has_best and math.isfinite(it[1]))
            step, best = max(points, key=lambda point: sign * point[1], default=(None, None))
            yield FinalValue(SIGNALS[name].title, signal.last, best, step)


def _unrecovered(report: RunReport) -> list[Incident]:
    """A restart gets over a crash or a hang, but what else it cuts short may be another model."""
    return [
        each
        for each in report.incidents
        if each.is_alert and not (each.is_of_trial_alone and report.has_failed_trials)
        if each.active or (each.end_reason == "superseded" and each.signal and not each.predicted)
    ]
