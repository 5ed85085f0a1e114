"""A supervised loss went up and stayed up, or any loss grew by orders of magnitude."""

import math
from bisect import bisect_left
from statistics import fmean, median

from pydantic import Field

from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Relapse, Verdict
from monitor.detect.base import (
    DetectorConfig,
    FalseAlarmRate,
    change_of,
    next_multiple,
    review_every,
)
from monitor.detect.decline.drawdown import Drawdown
from monitor.detect.decline.synopsis import Synopsis
from monitor.detect.run_state import RunState
from monitor.detect.series import KEPT_VALUES, Series
from monitor.detect.stats import decline_length

#: Near zero a loss doubles and halves freely, so a rise must also undo this share of the
#: progress made, or be this large in itself.
_PROGRESS_SHARE, _LARGE_RISE = 0.1, 0.5
#: A loss that has made no progress to measure by must rise by this much.
_SMALL_RISE = 0.1
#: Among so many first values, a rise must be this many times as large.
_YOUNG, _WOBBLE = 48, 1.5
#: One value is a spike, however large.
_FEWEST = 2
#: A slow rise may be half as large, if it undoes this share of the progress.
_PROGRESS_LOST = 0.7
#: A rise is total if the loss is this many times its best, and no better than it began.
_TOTAL = 2.5
#: Values over which a loss that can only explode has a usual size, and after which it is back.
_BLOCK, _RECOVERY = 8, 32
#: An explosion is so many values that are this many times the usual size, and as large themselves.
_HELD, _EXPLOSION = 3, 100
#: While the usual size is read from the very first values, it takes this many times as much.
_YOUNG_FACTOR = 10


@stateful
class LossDivergence(Drawdown):
    class Config(DetectorConfig):
        min_rise: float = Field(gt=0)
        for_steps: int = Field(ge=2, le=96)
        false_alarm_rate: FalseAlarmRate

    signals = ("loss", "value_loss")
    per_labels = True

    signed = False  # A loss that goes below zero has no meaningful ratios.
    usual_size = 0.0  # Of a loss that can only explode: the highest that it has kept up.

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        self.signed |= series.last < 0 and not alert.finding
        if not self._has_level(series):
            return self._explosion(run, alert, series)
        verdict = super().on_value(config, run, alert, series) if series.last else None
        if (
            isinstance(verdict, Finding)
            and not alert.finding
            and _has_new_term(run, series, verdict)
        ):
            self.synopsis = Synopsis()  # It is another loss now.
            return None
        return verdict

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        return series is not None and self._has_level(series) and bool(self.synopsis.kept)

    def _has_level(self, series: Series) -> bool:
        """A policy's or a critic's loss, or a part of one, says nothing by its level.

        Any other key is judged because a user asked.
        """
        is_main = series.traits.supervised and not series.labels
        return not self.signed and (is_main or series.signal not in self.signals)

    def _least(self, config: Config, series: Series, slow: bool = False) -> float:
        best = self._value(self.best)
        progress = self._value(self.origin) - best
        rise = _PROGRESS_SHARE * progress if progress > config.min_rise * best else _SMALL_RISE
        share = config.min_rise * (_WOBBLE if series.count < _YOUNG else 1)
        sudden = min(rise, _LARGE_RISE) / best
        if slow:
            lost = _PROGRESS_LOST * (self._value(self.start) / best - 1)
            share = min(share, max(share / 2, lost))
        return math.log1p(max(share, sudden))

    def _waits(self, config: Config, run: RunState, series: Series) -> tuple[int, int]:
        return _FEWEST, run.records_to_wait(config.for_steps, 3)

    def _is_total(self, series: Series, level: float) -> bool:
        return level < min(self.origin, self.best - math.log(_TOTAL))

    def _explosion(self, run: RunState, alert: AlertState, series: Series) -> Verdict:
        count, values = series.count, series.values
        if alert.finding:
            is_back = abs(series.last) < alert.finding.threshold / 10
            return Healthy(_RECOVERY) if is_back else Relapse(kept=0.5)
        # The latest values are not usual yet: they may be the start of the explosion.
        every = review_every(count)
        if not count % every and (
            earlier := values[-2 * _BLOCK - min(every, _RECOVERY) : -2 * _BLOCK]
        ):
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


def _has_new_term(run: RunState, series: Series, rise: Finding) -> bool:
    """Whether a part of the loss that was 0 or absent just before a rise is most of that rise."""
    at = bisect_left(series.steps, rise.onset_step or 0) - _BLOCK
    if rise.severity == "critical" or at < max(_BLOCK, len(series.steps) - KEPT_VALUES):
        return False
    return any(
        part.last > ((rise.after or 0.0) - (rise.before or 0.0)) / 2
        and not any(part.values[: bisect_left(part.steps, series.steps[at])])
        for part in run.all_series()
        if part.count and "key" in dict(part.labels)
    )


def _is_explained(run: RunState, series: Series) -> bool:
    """A critic's loss grows with the rewards, and all losses go where the main one does."""
    rewards, main = run.latest("reward", 2 * KEPT_VALUES), run.get("loss")
    recent, earlier = rewards[-_BLOCK:], rewards[:-_BLOCK]
    if earlier and fmean(recent) > fmean(earlier):
        return True
    if not (series.labels and main and main.count):
        return False
    return not abs(main.last) < 10 * median(map(abs, main.values))
