"""A note that the policy has all but stopped exploring."""

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import change_point, middle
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
        self.told = False

    def on_value(self, keys: EntropyConfig, run: RunState, curve: RecentValues) -> Verdict:
        if curve.count % _BLOCK:
            return None
        level = middle(curve.values[-_BLOCK:])
        self.highest = max(self.highest, level)
        line = keys.share * self.highest
        if self.told and level > 2 * line:
            self.told = False
            return "recovered"
        if self.told or level >= line or not line:
            return None
        self.told = True
        onset = curve.step_back(change_point(curve.values, self.highest / 2))
        fall = f"from {number(self.highest)} to {number(level)}"
        summary = f"{curve.label} fell {fall} since step {onset}"
        return Finding("info", summary, onset, curve.signal, self.highest, level)
