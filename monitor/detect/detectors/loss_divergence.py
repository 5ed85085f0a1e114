"""A supervised loss went up and stayed up."""

import math

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate, Finding, Verdict
from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, Baseline
from monitor.detect.run_state import RecentValues, RunState
from monitor.formatting import number
from monitor.snapshot import stateful

#: Near zero a loss doubles and halves freely, so a rise must also undo this share of the
#: progress made, or be this large in itself.
_PROGRESS_SHARE, _LARGE_RISE = 0.1, 0.5
#: A loss that has made no progress to measure by must rise by this much.
_SMALL_RISE = 0.1


class LossConfig(DetectorConfig):
    min_rise: float = Field(gt=0)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    false_alarm_rate: FalseAlarmRate


def _applies(curve: RecentValues) -> bool:
    """A policy loss says nothing by its level. Any other key is judged because a user asked."""
    return curve.traits.supervised or curve.signal != "loss"


@stateful
class LossDivergence(Detector):
    Config = LossConfig
    signals = ("loss",)
    per_signal = True

    def __init__(self) -> None:
        self.baseline = Baseline()
        self.start = 0.0
        self.signed = False  # A loss that goes below zero has no meaningful ratios.
        self.fired_at = 0

    def on_value(self, keys: LossConfig, run: RunState, curve: RecentValues) -> Verdict:
        if self.signed or not _applies(curve):
            return None
        baseline, least = self.baseline, math.log1p(keys.min_rise)
        if baseline.update(curve, learn=not self.fired_at) and not self.start:
            self.start = baseline.value()
        if curve.last <= 0:
            self.signed = curve.last < 0 and not self.fired_at
            return None
        if self.fired_at:
            if curve.count % 8 or not baseline.is_back(curve, least / 2, self.fired_at):
                return None
            self.fired_at = 0
            return "recovered"
        if not self._ready(run):
            return None
        least, rate = self._least(keys), keys.false_alarm_rate
        if baseline.best - baseline.level(curve.last) < least / 2:
            return None
        gap = baseline.shortfall(curve, keys.for_steps, least, rate)
        if not gap and not curve.count % 8:
            gap = baseline.shortfall(curve, max(BLOCK, keys.for_steps), least, rate)
        if not gap:
            return None
        self.fired_at = curve.count
        before, after, onset = baseline.value(), baseline.value(gap), baseline.onset(curve, gap)
        summary = f"{curve.label} rose from {number(before)} to {number(after)} since step {onset}"
        return Finding("critical", summary, onset, curve.signal, before, after)

    def armed(self, keys: LossConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return self._ready(run) and any(map(_applies, curves))

    def limit(
        self, keys: LossConfig, run: RunState, curve: RecentValues
    ) -> tuple[float, float] | None:
        if not self.armed(keys, run, [curve]):
            return None
        return self.baseline.value(), self.baseline.value(self.baseline.widened(self._least(keys)))

    def _ready(self, run: RunState) -> bool:
        """Two values are a baseline only at the very start, where a run can blow up at once."""
        return not self.signed and self.baseline.size >= (2 if run.attempt == 1 else 8)

    def _least(self, keys: LossConfig) -> float:
        """The smallest gap that counts."""
        best = self.baseline.value()
        progress = self.start - best
        rise = _PROGRESS_SHARE * progress if progress > keys.min_rise * best else _SMALL_RISE
        return math.log1p(max(keys.min_rise, min(rise, _LARGE_RISE) / best))
