"""A supervised loss went up and stayed up."""

import math

from pydantic import Field

from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate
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


def _applies(series: RecentValues) -> bool:
    """A policy loss says nothing by its level. Any other key is judged because a user asked."""
    return series.traits.supervised or series.signal != "loss"


@stateful
class LossDivergence(Detector):
    Config = LossConfig
    signals = ("loss",)
    per_signal = True

    def __init__(self) -> None:
        self.baseline = Baseline()
        self.start = 0.0
        self.signed = False  # A loss that goes below zero has no meaningful ratios.

    def on_value(
        self, config: LossConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        if self.signed or not _applies(series):
            return None
        baseline, least = self.baseline, math.log1p(config.min_rise)
        if baseline.update(series, learn=not alert.finding) and not self.start:
            self.start = baseline.value()
        if series.last <= 0:
            self.signed = series.last < 0 and not alert.finding
            return None
        if alert.finding:
            if series.count % 8 or not baseline.is_back(series, least / 2, alert.count):
                return None
            return Healthy()
        if not self._ready(run):
            return None
        least, rate = self._least(config), config.false_alarm_rate
        if baseline.best - baseline.level(series.last) < least / 2:
            return None
        gap = baseline.shortfall(series, config.for_steps, least, rate)
        if not gap and not series.count % 8:
            gap = baseline.shortfall(series, max(BLOCK, config.for_steps), least, rate)
        if not gap:
            return None
        before, after, onset = baseline.value(), baseline.value(gap), baseline.onset(series, gap)
        summary = f"{series.title} rose from {number(before)} to {number(after)} since step {onset}"
        return Finding("critical", summary, onset, series.signal, before, after)

    def armed(self, config: LossConfig, run: RunState, all_series: list[RecentValues]) -> bool:
        return self._ready(run) and any(map(_applies, all_series))

    def threshold(
        self, config: LossConfig, run: RunState, series: RecentValues
    ) -> tuple[float, float] | None:
        if not self.armed(config, run, [series]):
            return None
        return self.baseline.value(), self.baseline.value(
            self.baseline.widened(self._least(config))
        )

    def _ready(self, run: RunState) -> bool:
        """Two values are a baseline only at the very start, where a run can blow up at once."""
        return not self.signed and self.baseline.size >= (2 if run.attempt == 1 else 8)

    def _least(self, config: LossConfig) -> float:
        """The smallest gap that counts."""
        best = self.baseline.value()
        progress = self.start - best
        rise = _PROGRESS_SHARE * progress if progress > config.min_rise * best else _SMALL_RISE
        return math.log1p(max(config.min_rise, min(rise, _LARGE_RISE) / best))
