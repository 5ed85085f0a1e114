"""A note that the policy has all but stopped exploring."""

from statistics import median

from pydantic import Field

from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import change_point
from monitor.formatting import number
from monitor.snapshot import stateful

_BLOCK = 8


class EntropyConfig(DetectorConfig):
    notes = True

    share: float = Field(gt=0, lt=0.5)


@stateful
class EntropyCollapse(Detector):
    Config = EntropyConfig
    signals = ("entropy",)
    per_signal = True

    def __init__(self) -> None:
        self.highest = 0.0

    def on_value(
        self, config: EntropyConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        if series.count % _BLOCK:
            return None
        level = median(series.values[-_BLOCK:])
        self.highest = max(self.highest, level)
        cutoff = config.share * self.highest
        if alert.finding and level > 2 * cutoff:
            return Healthy()
        if alert.finding or level >= cutoff or not cutoff:
            return None
        onset = series.step_back(change_point(series.values, self.highest / 2))
        fall = f"from {number(self.highest)} to {number(level)}"
        summary = f"{series.title} fell {fall} since step {onset}"
        return Finding("info", summary, onset, series.signal, self.highest, level)
