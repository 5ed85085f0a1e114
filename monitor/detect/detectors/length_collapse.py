"""Responses have shrunk to almost nothing."""

import math
from bisect import bisect_left
from statistics import fmean, pstdev

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import Finding
from monitor.detect.base import DetectorConfig, change_of
from monitor.detect.level_shift import LevelShift
from monitor.detect.run_state import RunState
from monitor.detect.series import Series

#: Rewards from before the onset, and the latest ones that are compared with them.
_REWARDS_BEFORE, _REWARDS_SINCE = 16, 4


@stateful
class LengthCollapse(LevelShift):
    class Config(DetectorConfig):
        share: float = Field(gt=0, lt=1)
        max_length: float = Field(gt=1)
        for_steps: int = Field(ge=1)

    signals, rises = ("response_length",), False

    def _limit(self, config: Config, series: Series, best: float) -> float:
        return min(config.share * best, config.max_length)

    def _finding(
        self, run: RunState, series: Series, before: float, after: float, onset: int
    ) -> Finding:
        gamed = _reward_rise(run, onset)
        finding = change_of(series, "warning", before, after, onset, gamed)
        return finding._replace(advice_tag="gamed" if gamed else "")


def _reward_rise(run: RunState, onset: int) -> str:
    """Says so if the latest rewards are clearly above those before the onset."""
    reward = run.get("reward")
    if not reward or not 2 <= (at := bisect_left(reward.steps, onset)) < len(reward.steps):
        return ""
    earlier, later = reward.values[:at][-_REWARDS_BEFORE:], reward.values[at:][-_REWARDS_SINCE:]
    before, after = fmean(earlier), fmean(later)
    error = pstdev(earlier) * math.sqrt(1 / len(earlier) + 1 / len(later))
    if after - before <= max(3 * error, 0.1 * abs(before)):
        return ""
    return f", while reward rose from {number(before)} to {number(after)}: the reward may be gamed"
