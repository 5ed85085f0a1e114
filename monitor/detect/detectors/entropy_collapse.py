"""A note that the policy has all but stopped exploring."""

import math

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.level_shift import LevelShift, log_level
from monitor.detect.run_state import RecentValues, RunState

_FOR_STEPS = 5


class EntropyConfig(DetectorConfig):
    notes = True

    share: float = Field(gt=0, lt=0.5)


@stateful
class EntropyCollapse(Detector):
    Config = EntropyConfig
    signals = ("entropy",)
    per_signal = True

    def __init__(self) -> None:
        self.shift = LevelShift()

    def on_value(
        self, config: EntropyConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        shift = self.shift
        limit = shift.reference - math.log(config.share)
        shifted = shift.update(series.steps[-1], -log_level(series.last), limit, _FOR_STEPS)
        if alert.finding:
            return shift.recovery()
        if not shifted:
            return None
        before, after = math.exp(-shift.reference), shift.recent(series)
        fall = f"from {number(before)} to {number(after)}"
        summary = f"{series.title} fell {fall} since step {shift.onset}"
        return Finding("info", summary, shift.onset, series.signal, before, after)
