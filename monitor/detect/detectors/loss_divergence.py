"""A supervised loss went up and stayed up, or any loss grew by orders of magnitude."""

import math
from statistics import fmean, median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Healthy, Relapse, Verdict
from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate
from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, Baseline
from monitor.detect.explosion import Explosion
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import decline_length

#: Near zero a loss doubles and halves freely, so a rise must also undo this share of the
#: progress made, or be this large in itself.
_PROGRESS_SHARE, _LARGE_RISE = 0.1, 0.5
#: A loss that has made no progress to measure by must rise by this much.
_SMALL_RISE = 0.1
#: One value is a spike, however large.
_FEWEST = 2
#: The first values after a resume are a baseline only for a tenfold rise.
_RESUMED_GAP = math.log(10)
_REWARD_VALUES = 8


class LossConfig(DetectorConfig):
    min_rise: float = Field(gt=0)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    false_alarm_rate: FalseAlarmRate


def _applies(series: RecentValues) -> bool:
    """A policy's or a critic's loss, or a part of one, says nothing by its level.

    Any other key is judged because a user asked.
    """
    if series.signal not in LossDivergence.signals:
        return True
    return series.traits.supervised and not series.labels


def _is_explained(run: RunState, series: RecentValues) -> bool:
    """A critic's loss grows with the rewards, and all losses go where the main one does."""
    reward, main = run.get("reward"), run.get("loss")
    if reward and reward.count > _REWARD_VALUES:
        recent, earlier = reward.values[-_REWARD_VALUES:], reward.values[:-_REWARD_VALUES]
        if max(recent) > max(earlier) and fmean(recent) > fmean(earlier):
            return True
    if not (series.labels and main and main.count):
        return False
    return not abs(main.last) < 10 * median(map(abs, main.values))


@stateful
class LossDivergence(Detector):
    Config = LossConfig
    signals = ("loss", "value_loss")
    per_signal = per_labels = may_recur = True

    def __init__(self) -> None:
        self.baseline = Baseline()
        self.explosion = Explosion()
        self.start = 0.0
        self.signed = False  # A loss that goes below zero has no meaningful ratios.

    def on_value(
        self, config: LossConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        if self.signed or not _applies(series):
            return self._explosion(run, alert, series)
        baseline, base = self.baseline, math.log1p(config.min_rise)
        if baseline.update(series, base, learn=not alert.finding) and not self.start:
            self.start = baseline.value()
        if series.last <= 0:
            self.signed = series.last < 0 and not alert.finding
            return None
        if alert.finding:
            if series.count % 8:
                return None
            return HEALTHY if baseline.is_back(series, base / 2, alert.count) else RELAPSE
        if not baseline.size or baseline.best - baseline.level(series.last) < base / 2:
            return None
        least, rate = self._least(config), config.false_alarm_rate
        if not self._ready(run):
            least = max(least, _RESUMED_GAP)
        usual = run.records_to_wait(config.for_steps, _FEWEST + 1)
        gap = baseline.shortest_shortfall(series, _FEWEST, usual, base, least, rate)
        if not gap and not series.count % 8:
            gap = baseline.shortfall(series, max(BLOCK, config.for_steps), least, rate)
        if not gap:
            return None
        return _finding(series, baseline.value(), baseline.value(gap), baseline.onset(series, gap))

    def _explosion(self, run: RunState, alert: AlertState, series: RecentValues) -> Verdict:
        if alert.finding:
            back = abs(series.last) < alert.finding.threshold / 10
            return Healthy(BLOCK) if back else Relapse(kept=0.5)
        if not (size := self.explosion.update(series)) or _is_explained(run, series):
            return None
        before = self.explosion.usual or abs(series.values[0])
        sizes = [-math.log(max(abs(value), before, 1e-9)) for value in series.values]
        onset = series.step_back(decline_length(sizes, max(sizes), -math.log(size)))
        finding = _finding(series, before, math.copysign(size, series.last), onset)
        return finding._replace(threshold=self.explosion.threshold(series))

    def armed(self, config: LossConfig, run: RunState, all_series: list[RecentValues]) -> bool:
        return self._ready(run) and any(map(_applies, all_series))

    def threshold(
        self, config: LossConfig, run: RunState, series: RecentValues
    ) -> tuple[float, float] | None:
        if not self.armed(config, run, [series]):
            return None
        return self.baseline.value(), self.baseline.value(
            self.baseline.widened(series, self._least(config))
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


def _finding(series: RecentValues, before: float, after: float, onset: int) -> Finding:
    verb = "rose" if after > 0 else "went"
    summary = f"{series.title} {verb} from {number(before)} to {number(after)} since step {onset}"
    return Finding("critical", summary, onset, series.signal, before, after)
