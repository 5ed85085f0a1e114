"""`--stop-on`: the alert that ends the job says so, and is the last word on it."""

from collections.abc import Collection
from dataclasses import replace

from monitor.core.model import IncidentChange
from monitor.daemon.runs.watched_run import WatchedRun


class StopOn:
    def __init__(self, kinds: Collection[str]) -> None:
        self.kind = ""  #: Of the alert that calls for the job's end, once there is one.
        self._kinds = kinds

    def screen(self, run: WatchedRun, changes: list[IncidentChange]) -> list[IncidentChange]:
        """A job that was killed has not recovered, and what it says as it dies is no news."""
        if self.kind:
            return []
        for at, (what, incident) in enumerate(changes):
            is_confirmed = incident.is_alert and incident.active and not incident.predicted
            is_listed = incident.kind in self._kinds and not incident.is_of_trial_alone
            # A job that is silent after its training may be writing its final save.
            ending = run.pipeline.evaluator.run.job.ending
            is_doubt = incident.kind == "stall" and ending.severity != "critical"
            if is_confirmed and is_listed and not (is_doubt or run.job.is_gone):
                run.job.is_doomed = True
                self.kind, step = incident.kind, run.report().last_step
                when = "before its first step" if step is None else f"at step {step}"
                resume = incident.checkpoint and f"Resume from {incident.checkpoint}"
                summary = (
                    f"{incident.summary}. runvitals killed the job {when}, for --stop-on. "
                    f"{resume or 'No checkpoint from before this is known'}"
                )
                killed = replace(incident, summary=summary, symptom_of=None)
                return [*changes[:at], IncidentChange(what, run.show(killed))]
        return changes
