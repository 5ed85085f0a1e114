"""How long a run has left, at the pace of its latest steps."""

import math
from collections import deque

from monitor.reports.report import RunReport

_MOST_SAMPLES, _SAMPLE_SECONDS = 30, 20


class Pace:
    """Steps are timed as the daemon sees them, so evaluations and checkpoints count too."""

    def __init__(self) -> None:
        self._samples: deque[tuple[int, float]] = deque(maxlen=_MOST_SAMPLES)

    def sample(self, step: int | None, at: float | None) -> None:
        """The run has been read to its end, and its last step came `at` that time."""
        latest = self._samples[-1][1] if self._samples else 0.0
        if step is not None and at and at > latest + _SAMPLE_SECONDS:
            self._samples.append((step, at))

    def seconds_left(self, run: RunReport) -> float | None:
        step, at = run.last_step, run.last_step_at
        if run.status != "running" or not (run.total_steps and step and at):
            return None
        first_step, first_at = self._samples[0] if self._samples else (step, at)
        if step > first_step and at > first_at:
            pace = (at - first_at) / (step - first_step)
        elif "step_time" in run.signals and step <= run.records:  # A record is a step.
            pace = run.signals["step_time"].last
        else:
            return None
        left = pace * (run.total_steps - step)
        return round(left) if 0 <= left < math.inf else None
