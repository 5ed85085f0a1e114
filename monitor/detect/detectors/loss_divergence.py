"""A supervised loss went up and stayed up, or any loss grew by orders of magnitude."""

import math
from statistics import fmean, median

from pydantic import Field

from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Healthy, Relapse, Verdict
from monitor.detect.base import (
    DetectorConfig,
    FalseAlarmRate,
    change_of,
    next_multiple,
    review_every,
)
from monitor.detect.decline import BLOCK, LONGEST_WINDOW, REVIEW, Decline
from monitor.detect.run_state import RunState
from monitor.detect.series import KEPT_VALUES, Series
from monitor.detect.stats import decline_length, successive_noise

#: Near zero a loss doubles and halves freely, so a rise must also undo this share of the
#: progress made, or be this large in itself.
_PROGRESS_SHARE, _LARGE_RISE = 0.1, 0.5
#: A loss that has made no progress to measure by must rise by this much.
_SMALL_RISE = 0.1
#: One value is a spike, however large.
_FEWEST = 2
#: The first values after a resume are a baseline only for a tenfold rise.
_RESUMED_GAP = math.log(10)
#: A level from less than a block must be missed by this many times the least gap, and by its error.
_YOUNG_GAP, _YOUNG_ERRORS = 1.5, 3
#: An explosion is so many values that are this many times the usual size, and as large themselves.
_HELD, _EXPLOSION = 3, 100
#: While the usual size is read from the very first values, it takes this many times as much.
_YOUNG_FACTOR = 10


class LossConfig(DetectorConfig):
    min_rise: float = Field(gt=0)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    false_alarm_rate: FalseAlarmRate


@stateful
class LossDivergence(Decline):
    Config = LossConfig
    signals = ("loss", "value_loss")
    per_labels = True

    start = 0.0
    signed = False  # A loss that goes below zero has no meaningful ratios.
    usual_size = 0.0  # Of a loss that can only explode: the highest that it has kept up.

    def on_value(
        self, config: LossConfig, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        self.signed |= series.last < 0 and not alert.finding
        if not self._has_level(series):
            return self._explosion(run, alert, series)
        count, base = series.count, math.log1p(config.min_rise)
        if count >= self.read_at:
            self._read_level(series, base, learn=not alert.finding)
            self.start = self.start or (self.best if self.size else 0.0)
        if alert.finding:
            self.sleep(min(self.read_at, next_multiple(count, REVIEW)))
            if count % REVIEW:
                return None
            return HEALTHY if self._is_back(series, base / 2, alert.count) else RELAPSE
        if not self.size:
            return None
        least = self._least(config, run, series)
        self.sleep(self.read_at, *self._band(max(least / 2, self._noise_gap(config, BLOCK))))
        gap = series.last > self.high and self._lasting(config, run, series, _FEWEST, base, least)
        if not gap:
            return None
        return change_of(series, "critical", self.best, self._value(gap), self._onset(series, gap))

    def armed(self, config: LossConfig, run: RunState, series: Series | None) -> bool:
        """Two values are a baseline only at the very start, where a run can blow up at once."""
        needed = 2 if run.attempt == 1 else 8
        return series is not None and self._has_level(series) and self.size >= needed

    def _has_level(self, series: Series) -> bool:
        """A policy's or a critic's loss, or a part of one, says nothing by its level.

        Any other key is judged because a user asked.
        """
        is_main = series.traits.supervised and not series.labels
        return not self.signed and (is_main or series.signal not in self.signals)

    def _least(self, config: LossConfig, run: RunState, series: Series) -> float:
        progress = self.start - self.best
        rise = _PROGRESS_SHARE * progress if progress > config.min_rise * self.best else _SMALL_RISE
        least = math.log1p(max(config.min_rise, min(rise, _LARGE_RISE) / self.best))
        return least if self.armed(config, run, series) else max(least, _RESUMED_GAP)

    def _widened(self, series: Series, least: float) -> float:
        return least if self.size == BLOCK else _YOUNG_GAP * least + self._young_error(series)

    def _is_sound(self, series: Series, gap: float, least: float) -> bool:
        return not self.size or gap <= max(self._young_error(series), least / 4)

    def _young_error(self, series: Series) -> float:
        return _YOUNG_ERRORS * successive_noise(self._gaps(series, BLOCK)) / math.sqrt(self.size)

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
