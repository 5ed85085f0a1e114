"""A supervised loss went up and stayed up."""

import math

from pydantic import Field

from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, Baseline
from monitor.detect.contract import Detector, FalseAlarmRate, Finding, Settings, Verdict
from monitor.detect.run import Curve, Run
from monitor.snapshot import stateful
from monitor.text import number

#: Near zero a loss doubles and halves freely, so a rise must also undo this share of the
#: progress made, or be this large in itself.
_PROGRESS_SHARE, _LARGE_RISE = 0.1, 0.5


class LossKeys(Settings):
    min_rise: float = Field(gt=0)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    false_alarm_rate: FalseAlarmRate


def _applies(curve: Curve) -> bool:
    """A policy loss says nothing by its level. Any other key is judged because a user asked."""
    return curve.traits.supervised or curve.signal != "loss"


@stateful
class LossDivergence(Detector):
    Keys = LossKeys
    signals = ("loss",)
    per_signal = True

    def __init__(self) -> None:
        self.baseline = Baseline()
        self.start = 0.0
        self.signed = False  # A loss that goes below zero has no meaningful ratios.
        self.fired_at = 0

    def on_value(self, keys: LossKeys, run: Run, curve: Curve) -> Verdict:
        if curve.last <= 0 or self.signed or not _applies(curve):
            self.signed |= curve.last < 0 and not self.fired_at
            return None
        baseline, level = self.baseline, -math.log(curve.last)
        if baseline.add(level, learn=not self.fired_at) and not self.start:
            self.start = math.exp(-baseline.best)
        least = math.log1p(keys.min_rise)
        if self.fired_at:
            waited = baseline.count - self.fired_at
            if waited < 2 * BLOCK or waited % 8 or not baseline.is_back(least / 2):
                return None
            self.fired_at = 0
            return "recovered"
        # Two values are a baseline only at the very start, where a run can blow up at once.
        if baseline.best - level < least / 2 or (baseline.size < 8 and run.attempt > 1):
            return None
        gap = baseline.shortfall(keys.for_steps, least, keys.false_alarm_rate)
        if not gap and not baseline.count % 8:
            gap = baseline.shortfall(max(BLOCK, keys.for_steps), least, keys.false_alarm_rate)
        return self._finding(curve, gap) if gap else None

    def armed(self, keys: LossKeys, run: Run, curves: list[Curve]) -> bool:
        return bool(self.baseline.size) and not self.signed

    def _finding(self, curve: Curve, gap: float) -> Verdict:
        before, after = math.exp(-self.baseline.best), math.exp(gap - self.baseline.best)
        if after - before < min(_PROGRESS_SHARE * (self.start - before), _LARGE_RISE):
            return None
        self.fired_at = self.baseline.count
        onset = curve.step_back(self.baseline.since(gap))
        summary = f"{curve.label} rose from {number(before)} to {number(after)} since step {onset}"
        return Finding("critical", summary, onset, curve.signal, before, after)
