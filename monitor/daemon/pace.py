"""How long each run has left, at the pace of its latest steps."""

import math
from collections import deque
from collections.abc import Iterable

from monitor.reports.report import RunReport

_MOST_SAMPLES = 30


class Paces:
    """Steps are timed as the daemon sees them, so evaluations and checkpoints count too."""

    def __init__(self) -> None:
        self._samples: dict[tuple[str, int], deque[tuple[int, float]]] = {}  #: By run and attempt.

    def sample(self, runs: Iterable[RunReport]) -> None:
        kept = {}
        for run in runs:
            if run.total_steps and run.last_step is not None and run.last_step_at:
                key = run.run, run.attempts
                kept[key] = samples = self._samples.get(key) or deque(maxlen=_MOST_SAMPLES)
                if not (run.lag_bytes or (samples and samples[-1][0] == run.last_step)):
                    samples.append((run.last_step, run.last_step_at))
        self._samples = kept

    def seconds_left(self, run: RunReport) -> float | None:
        step, at = run.last_step, run.last_step_at
        if run.status != "running" or run.dormant or not (run.total_steps and step and at):
            return None
        samples = self._samples.get((run.run, run.attempts))
        first_step, first_at = samples[0] if samples else (step, at)
        if step > first_step and at > first_at:
            pace = (at - first_at) / (step - first_step)
        elif "step_time" in run.signals and step <= run.records:  # A record is a step.
            pace = run.signals["step_time"].last
        else:
            return None
        left = pace * (run.total_steps - step)
        return round(left) if 0 <= left < math.inf else None
