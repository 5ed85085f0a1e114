"""A note that a supervised loss has never left the level at which it began."""

import math
from statistics import fmean, median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import NEVER, Detector, DetectorConfig, next_multiple
from monitor.detect.run_state import RunState
from monitor.detect.series import Series

_START, _BLOCK = 4, 32
#: A log whose first step is later than this has missed the start, where a loss falls most.
#: It is judged only if its first values are exactly equal.
_LATEST_START = 10
#: A learning rate that has grown by this factor in a block is still warming up.
_WARMING = 1.02


@stateful
class NotLearning(Detector):
    class Config(DetectorConfig):
        notes = True

        min_change: float = Field(gt=0, lt=1)
        for_steps: int = Field(ge=_BLOCK)

    signals = ("loss",)

    start = 0.0  # 0 once the loss has moved, or if its start was not seen.
    first_step = 0

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        is_start = run.attempt == 1 and series.steps[0] <= _LATEST_START
        if series.count == _START and (is_start or len(set(series.values)) == 1):
            self.start, self.first_step = max(fmean(series.values), 0.0), series.steps[0]
        due = next_multiple(series.count, _BLOCK) if self.start else NEVER
        self.sleep(_START if series.count < _START else due)
        if not self.start or series.count % _BLOCK:
            return None
        block = series.values[-_BLOCK:]
        level = fmean(block)
        if abs(level - self.start) > config.min_change * self.start:
            self.start = 0.0
            return HEALTHY
        # In a noisy loss, so small a gain could not be seen.
        noise = median(abs(value - level) for value in block) / math.sqrt(_START)
        is_due = series.count >= config.for_steps and series.traits.supervised
        is_flat = noise <= config.min_change * self.start
        rates = run.latest("learning_rate", _BLOCK)
        if not (is_due and is_flat) or (rates and rates[-1] > _WARMING * rates[0]):
            return None
        summary = f"{series.title} has stayed at {number(level)} since step {self.first_step}"
        return Finding("info", summary, self.first_step, series.signal, self.start, level)
