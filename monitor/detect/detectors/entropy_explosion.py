"""A note that the policy is turning into noise."""

import math

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.level_shift import LevelShift, log_level
from monitor.detect.run_state import RecentValues, RunState

_FOR_STEPS = 5


class EntropyExplosionConfig(DetectorConfig):
    notes = True

    factor: float = Field(gt=1)
    floor: float = Field(gt=0)


@stateful
class EntropyExplosion(Detector):
    Config = EntropyExplosionConfig
    signals = ("entropy",)
    per_signal = True

    def __init__(self) -> None:
        self.shift = LevelShift()
        self.start = -math.inf  # A return to the level at which the run began is no explosion.

    def on_value(
        self, config: EntropyExplosionConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        if series.last <= 0:  # A negated or a differential entropy does not move by factors.
            return None
        shift = self.shift
        if shift.ready and self.start == -math.inf:
            self.start = shift.reference
        limit = max(self.start + math.log(config.factor), math.log(config.floor))
        shifted = shift.update(series.steps[-1], log_level(series.last), limit, _FOR_STEPS)
        if alert.finding:
            return shift.recovery()
        if not shifted or min(series.values) < 0:
            return None
        before, after = math.exp(shift.reference), shift.recent(series)
        rise = f"from {number(before)} to {number(after)}"
        summary = f"{series.title} rose {rise} since step {shift.onset}"
        return Finding("info", summary, shift.onset, series.signal, before, after)
