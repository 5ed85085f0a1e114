"""A supervised loss went up and stayed up, or any loss grew by orders of magnitude."""

import math
from statistics import fmean, median

from pydantic import Field

from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Healthy, Relapse, Verdict
from monitor.detect.base import (
    Detector,
    DetectorConfig,
    FalseAlarmRate,
    change_of,
    next_multiple,
    review_every,
)
from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, REVIEW, Baseline
from monitor.detect.run_state import RunState
from monitor.detect.series import KEPT_VALUES, Series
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
#: An explosion is so many values that are this many times the usual size, and as large themselves.
_HELD, _EXPLOSION = 3, 100
#: While the usual size is read from the very first values, it takes this many times as much.
_YOUNG_FACTOR = 10


class LossConfig(DetectorConfig):
    min_rise: float = Field(gt=0)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    false_alarm_rate: FalseAlarmRate


@stateful
class LossDivergence(Detector):
    Config = LossConfig
    signals = ("loss", "value_loss")
    per_labels = may_recur = True

    start = 0.0
    signed = False  # A loss that goes below zero has no meaningful ratios.
    usual_size = 0.0  # Of a loss that can only explode: the highest that it has kept up.

    def __init__(self) -> None:
        self.baseline = Baseline(is_speed=False)

    def on_value(
        self, config: LossConfig, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        self.signed |= series.last < 0 and not alert.finding
        if not self._has_level(series):
            return self._explosion(run, alert, series)
        baseline, base, rate = self.baseline, math.log1p(config.min_rise), config.false_alarm_rate
        if series.count >= baseline.due:
            baseline.update(series, base, learn=not alert.finding)
            self.start = self.start or (baseline.best if baseline.size else 0.0)
        if alert.finding:
            self.sleep(min(baseline.due, next_multiple(series.count, REVIEW)))
            if series.count % REVIEW:
                return None
            return HEALTHY if baseline.is_back(series, base / 2, alert.count) else RELAPSE
        if not baseline.size:
            return None
        least = self._least(config)
        if not self.armed(config, run, series):
            least = max(least, _RESUMED_GAP)
        self.sleep(baseline.due, *baseline.band(max(least / 2, baseline.noise_gap(BLOCK, rate))))
        if series.last <= self.high or not baseline.is_worth_a_look(series, _FEWEST, least):
            return None
        usual = run.records_to_wait(config.for_steps, _FEWEST + 1)
        if not (gap := baseline.lasting(series, _FEWEST, usual, base, least, rate)):
            return None
        onset = baseline.onset(series, gap)
        return change_of(series, "critical", baseline.best, baseline.value(gap), onset)

    def armed(self, config: LossConfig, run: RunState, series: Series | None) -> bool:
        """Two values are a baseline only at the very start, where a run can blow up at once."""
        needed = 2 if run.attempt == 1 else 8
        return series is not None and self._has_level(series) and self.baseline.size >= needed

    def threshold(
        self, config: LossConfig, run: RunState, series: Series
    ) -> tuple[float, float] | None:
        if not self.armed(config, run, series):
            return None
        gap = self.baseline.widened(series, self._least(config))
        return self.baseline.best, self.baseline.value(gap)

    def _has_level(self, series: Series) -> bool:
        """A policy's or a critic's loss, or a part of one, says nothing by its level.

        Any other key is judged because a user asked.
        """
        is_main = series.traits.supervised and not series.labels
        return not self.signed and (is_main or series.signal not in self.signals)

    def _least(self, config: LossConfig) -> float:
        """The smallest gap that counts."""
        best = self.baseline.best
        progress = self.start - best
        rise = _PROGRESS_SHARE * progress if progress > config.min_rise * best else _SMALL_RISE
        return math.log1p(max(config.min_rise, min(rise, _LARGE_RISE) / best))

    def _explosion(self, run: RunState, alert: AlertState, series: Series) -> Verdict:
        count, values = series.count, series.values
        if alert.finding:
            is_back = abs(series.last) < alert.finding.threshold / 10
            return Healthy(BLOCK) if is_back else Relapse(kept=0.5)
        # The latest values are not usual yet: they may be the start of the explosion.
        every = review_every(count)
        if not count % every and (earlier := values[-2 * REVIEW - min(every, BLOCK) : -2 * REVIEW]):
            self.usual_size = max(self.usual_size, median(map(abs, earlier)))
        usual = self.usual_size or _YOUNG_FACTOR * max(map(abs, values[:_HELD]))
        limit = _EXPLOSION * max(usual, 1.0)
        self.sleep(next_multiple(count, every) if count >= _HELD else 0, -limit, limit)
        size = min(map(abs, values[-_HELD:]))
        if size <= limit or count < 2 * _HELD or _is_explained(run, series):
            return None
        before = self.usual_size or abs(values[0])
        sizes = [-math.log(max(abs(value), before, 1e-9)) for value in values]
        onset = series.step_back(decline_length(sizes, max(sizes), -math.log(size)))
        finding = change_of(series, "critical", before, math.copysign(size, series.last), onset)
        return finding._replace(threshold=limit)


def _is_explained(run: RunState, series: Series) -> bool:
    """A critic's loss grows with the rewards, and all losses go where the main one does."""
    rewards, main = run.latest("reward", 2 * KEPT_VALUES), run.get("loss")
    recent, earlier = rewards[-REVIEW:], rewards[:-REVIEW]
    if earlier and max(recent) > max(earlier) and fmean(recent) > fmean(earlier):
        return True
    if not (series.labels and main and main.count):
        return False
    return not abs(main.last) < 10 * median(map(abs, main.values))
