"""Reward fell far below the best level that the run has kept up."""

from collections.abc import Sequence
from statistics import median

from pydantic import Field

from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Verdict
from monitor.detect.base import DetectorConfig, FalseAlarmRate
from monitor.detect.decline.drawdown import Drawdown
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series
from monitor.detect.stats import streak, streak_chance

#: Fewer low values than this may be a few hard batches.
_FEWEST = 4
#: A rolling mean hides its noise and wanders far, so it must fall this many times as much.
_SMOOTHED_FACTOR = 1.5
#: A reward is near its floor when this share of the way from there to the best level is left.
_NEAR_FLOOR = 0.2
#: A longer streak leaves too few values to tell how rare it is.
_LONGEST_STREAK = 80
#: The fall is total when only this share is left.
_TOTAL = 0.1
#: Any first steps wobble. Among so many values, only a fall to near zero counts.
_YOUNG = 20


@stateful
class RewardCollapse(Drawdown):
    """A reward may have either sign, so it is its own score."""

    class Config(DetectorConfig):
        min_drop: float = Field(gt=0)
        min_gain_lost: float = Field(gt=0)
        min_noise_multiple: float = Field(ge=0)
        false_alarm_rate: FalseAlarmRate

    signals = ("reward",)
    sign = 1

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        self.noise_multiple = config.min_noise_multiple
        verdict = super().on_value(config, run, alert, series)
        if verdict or alert.finding or not self.synopsis.kept:
            return verdict
        # The floor may lie within the band.
        near = self.best * (_NEAR_FLOOR if self.best > 0 else 1 + config.min_drop / 2)
        self.low = max(self.low, near)
        if series.last < near and (length := self._floor_streak(config, series)):
            return self._opened(config, run, series, median(series.values[-length:]))
        return None

    def threshold(self, config: Config, series: Series) -> tuple[float, float]:
        noise = self.noise_multiple * self._noise(series, _FEWEST)
        if self.best > 0 <= self.origin:  # Near zero it has collapsed, however noisy it was.
            noise = min(noise, (1 - _NEAR_FLOOR) * self.best)
        return self.best, max(self._least(config, series), noise)

    def _least(self, config: Config, series: Series, slow: bool = False) -> float:
        if series.count < _YOUNG:
            has_level = self.best > 0 and series.count >= 2 * _FEWEST
            return max(config.min_drop, 1 - _NEAR_FLOOR) * self.best if has_level else HUGE
        share = config.min_drop * (_SMOOTHED_FACTOR if series.traits.smoothed else 1)
        share, start = (share / 2, self.start) if slow else (share, self.origin)
        return max(share * abs(self.best), config.min_gain_lost * (self.best - start))

    def _waits(self, config: Config, run: RunState, series: Series) -> tuple[int, int]:
        return _FEWEST, _FEWEST

    def _is_total(self, series: Series, level: float) -> bool:
        """A reward that began at zero or above may scatter around zero when it is gone."""
        is_zero = max(abs(level), -self.origin) <= _TOTAL * self.best
        return is_zero or level <= self._above_floor(series, _TOTAL)

    def _score(self, value: float) -> float:
        return value

    def _value(self, score: float) -> float:
        return score

    def _level(self, values: Sequence[float]) -> float:
        return sum(values) / len(values)

    def _above_floor(self, series: Series, share: float) -> float:
        """So far from the floor to the best level. The floor is 0, or a penalty that keeps coming.

        A reward that has been lower still has no floor.
        """
        latest = series.values[-_FEWEST:]
        floor = min(latest[0], 0.0) if latest.count(latest[0]) == _FEWEST else 0.0
        is_floor = floor < self.best and floor <= min(series.values + self.synopsis.levels)
        return floor + share * (self.best - floor) if is_floor else -HUGE

    def _floor_streak(self, config: Config, series: Series) -> int:
        """How many of the last values are near the floor, if that is too many for chance.

        This needs no measure of noise, which says little of wins and losses, and which one early
        dip inflates in a short run. A long run has had many chances, and needs a longer streak.
        """
        length = streak(series.values, self.low, HUGE)
        if not max(_FEWEST, self.synopsis.fresh // 2) <= length <= _LONGEST_STREAK:
            return 0
        low = self._above_floor(series, _NEAR_FLOOR)
        return length * (streak_chance(series.values, low, 1) < config.false_alarm_rate)
