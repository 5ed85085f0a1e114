"""Responses have shrunk to almost nothing."""

import math
from bisect import bisect_left
from statistics import fmean, pstdev

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.level_shift import LevelShift
from monitor.detect.run_state import RecentValues, RunState

#: Rewards from before the onset that those since are compared with.
_REWARDS_BEFORE = 16


class LengthCollapseConfig(DetectorConfig):
    share: float = Field(gt=0, lt=1)
    max_length: float = Field(gt=1)
    for_steps: int = Field(ge=1)


def _reward_rise(run: RunState, onset: int, count: int) -> str:
    """Says so if the last `count` rewards are clearly above those before the onset."""
    if not (reward := run.get("reward")):
        return ""
    at = bisect_left(reward.steps, onset)
    earlier, later = reward.values[:at][-_REWARDS_BEFORE:], reward.values[at:][-count:]
    if len(earlier) < 2 or not later:
        return ""
    before, after = fmean(earlier), fmean(later)
    error = pstdev(earlier) * math.sqrt(1 / len(earlier) + 1 / len(later))
    if after - before <= max(3 * error, 0.1 * abs(before)):
        return ""
    return f", while reward rose from {number(before)} to {number(after)}: the reward may be gamed"


@stateful
class LengthCollapse(Detector):
    Config = LengthCollapseConfig
    signals = ("response_length",)
    per_signal = True

    def __init__(self) -> None:
        self.shift = LevelShift()

    def on_value(
        self, config: LengthCollapseConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        shift, level = self.shift, -math.log(max(series.last, 1.0))
        limit = max(shift.reference - math.log(config.share), -math.log(config.max_length))
        shifted = shift.update(series.steps[-1], level, limit, config.for_steps)
        if alert.finding:
            return shift.recovery()
        if not shifted:
            return None
        before, after, onset = math.exp(-shift.reference), shift.recent(series), shift.onset
        gamed = _reward_rise(run, onset or 0, shift.held)
        fall = f"from {number(before)} to {number(after)}"
        summary = f"{series.title} fell {fall} since step {onset}{gamed}"
        tag = "gamed" if gamed else ""
        return Finding("warning", summary, onset, series.signal, before, after, tag)
