"""When a live run worked, in outline, and so how much of that time its failures have lost."""

from array import array

import numpy as np

from monitor.core.model import Incident
from monitor.core.snapshot import stateful
from monitor.parse.steps.progress import RunProgress
from monitor.reports.failures import last_failure
from monitor.reports.report import RunReport

_MOST_POINTS = 96


@stateful
class Timeline:
    """Its own clock, `seconds`, stands still while the job is not known to be there."""

    def __init__(self) -> None:
        self.started_at: float | None = None
        self.alive_at: float | None = None  #: The last sign of the job.
        self.seconds = 0.0
        self.attempt = 1
        self.is_partial = False  #: The log was read again, and a log does not tell these times.
        self._lost = 0.0  # By the attempts before this one.
        # Steps of this attempt, and `seconds` at each. They are evenly thinned.
        self._steps, self._times = array("d", [0]), array("d", [0])

    def note_life(self, now: float, was_away: bool) -> None:
        if self.alive_at is None:
            self.started_at = self.alive_at = now
        self.seconds += 0.0 if was_away else max(now - self.alive_at, 0.0)
        self.alive_at = max(now, self.alive_at)

    def note_start(self, at: float) -> None:
        """The first attempt began this early at least, and so before its log was first read."""
        if self.attempt == 1 and self.started_at and (earlier := self.started_at - at) > 0:
            self.started_at, self.seconds = at, self.seconds + earlier
            self._times[1:] = array("d", (time + earlier for time in self._times[1:]))

    def note_step(self, step: int) -> None:
        steps, times = self._steps, self._times
        if len(times) > 2 and times[-1] - times[-2] <= (times[-1] - times[0]) / _MOST_POINTS:
            del steps[-1], times[-1]
        if step > steps[-1]:
            steps.append(step)
            times.append(self.seconds)
        if len(steps) > _MOST_POINTS:
            del steps[2:-1:2], times[2:-1:2]

    def next_attempt(self, attempt: int, failure: Incident | None) -> None:
        """The last one ended with that `failure`, if with any."""
        self.attempt, self._lost = attempt, self.lost_seconds(failure)
        self._steps, self._times = array("d", [0]), array("d", [self.seconds])

    def recall(self, known: RunReport | None, lead: float, progress: RunProgress) -> None:
        """Go on from the run as it was `known` before, in times that were so far ahead of ours."""
        self.is_partial = False
        if not (known and known.run_seconds and known.started_at and known.seen_at):
            return
        self.started_at, seen_at = known.started_at - lead, known.seen_at - lead
        self.alive_at = max(self.alive_at or seen_at, seen_at)
        since = 0.0 if known.ended_at else self.alive_at - seen_at
        self.seconds = known.run_seconds + since
        # All records are taken to have come at one pace.
        step, records = progress.step or 0, progress.attempt_records
        began = self.seconds * (progress.records - records) / max(progress.records, 1)
        self._steps = array("d", [step - records * progress.stride, step])
        self._times = array("d", [began, self.seconds])
        # What it is still losing is counted from its checkpoint, and so must not be counted twice.
        is_same = known.attempts >= self.attempt
        failure = last_failure(known.incidents, known.status) if is_same else None
        self._lost = (known.lost_seconds or 0.0) - self._lost_by(failure, known.run_seconds)

    def lost_seconds(self, failure: Incident | None) -> float:
        """Of all attempts, where the present one has that `failure`."""
        return max(self._lost + self._lost_by(failure, self.seconds), 0.0)

    def _lost_by(self, failure: Incident | None, until: float) -> float:
        """This attempt's time since the checkpoint before its failure, or since it began."""
        if failure is None:
            return 0.0
        return until - float(np.interp(failure.checkpoint_step or 0, self._steps, self._times))
