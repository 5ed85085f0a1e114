"""Responses that used to end by themselves have come to be cut off at the length cap."""

import math

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.level_shift import LevelShift, log_level
from monitor.detect.run_state import RecentValues, RunState

#: A mean length that is exactly its highest value this often is a cap: measurements do not repeat.
_REPEATS = 3
#: A mean length within this share of the cap is at it.
_NEAR = 0.02
#: Shares are judged by the log of what is left of 1 plus this, so that 100% counts more than 90%.
_MARGIN = 0.02


class LengthCapConfig(DetectorConfig):
    truncated: float = Field(gt=0, le=1)
    min_rise: float = Field(gt=0, lt=1)
    for_steps: int = Field(ge=1)


def _share_level(share: float) -> float:
    return -math.log(1 + _MARGIN - min(max(share, 0.0), 1.0))


@stateful
class LengthCap(Detector):
    """The truncated share is judged where it is logged, and the mean length where it is not."""

    Config = LengthCapConfig
    signals = ("truncated_ratio", "response_length")
    per_signal = True

    def __init__(self) -> None:
        self.shift = LevelShift()
        self.longest, self.repeats = 0.0, 0

    def on_value(
        self, config: LengthCapConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        if series.signal == "truncated_ratio":
            return self._on_share(config, alert, series)
        shares = run.get("truncated_ratio") if series.signal == "response_length" else None
        if shares and shares.count:
            return Healthy(reason="superseded") if alert.finding else None
        return self._on_length(config, alert, series)

    def _on_share(
        self, config: LengthCapConfig, alert: AlertState, series: RecentValues
    ) -> Verdict:
        shift = self.shift
        if not 0 <= series.last <= 1:
            return None
        before = max(1 + _MARGIN - math.exp(-shift.reference), 0.0)
        least = max(config.truncated, before + config.min_rise)
        limit = _share_level(least) if least <= 1 else math.inf
        shifted = shift.update(series.steps[-1], _share_level(series.last), limit, config.for_steps)
        if alert.finding:
            return shift.recovery()
        if not shifted:
            return None
        after = shift.recent(series)
        summary = (
            f"The share of responses that are cut off at the length cap rose "
            f"from {before:.0%} to {after:.0%} since step {shift.onset}"
        )
        return Finding("warning", summary, shift.onset, series.signal, before, after)

    def _on_length(
        self, config: LengthCapConfig, alert: AlertState, series: RecentValues
    ) -> Verdict:
        shift, length = self.shift, series.last
        if length > self.longest:
            self.longest, self.repeats = length, 0
        self.repeats += length == self.longest
        lowest_cap = shift.reference - math.log1p(-config.min_rise / 2)
        limit = max(log_level(self.longest * (1 - _NEAR)), lowest_cap)
        shifted = shift.update(series.steps[-1], log_level(length), limit, config.for_steps)
        if alert.finding:
            return shift.recovery()
        if not shifted or self.repeats < _REPEATS:
            return None
        before = math.exp(shift.reference)
        summary = (
            f"{series.title} rose from {number(before)} since step {shift.onset}, "
            f"and now sits at {number(self.longest)}, which looks like the length cap"
        )
        return Finding("warning", summary, shift.onset, series.signal, before, self.longest)
