"""The run is lastingly slower than the best speed that it has kept up."""

import math
from itertools import combinations
from statistics import fmean

from pydantic import Field

from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, AlertState, Finding, Verdict
from monitor.detect.base import DetectorConfig, FalseAlarmRate, next_multiple
from monitor.detect.decline.drawdown import LATEST, NOISE_SPAN, Drawdown
from monitor.detect.run_state import RunState
from monitor.detect.series import KEPT_VALUES, Series
from monitor.detect.slow_rank import slow_rank_phrase

#: Fewer slow values than this may be one evaluation and one checkpoint.
_FEWEST = 3
#: However quick the steps, this many slow ones are enough.
_ENOUGH = 24
#: A speed read off a clock includes evaluations and checkpoints, so it must fall further: by
#: default to about half. It must also stay there twice as long.
_DERIVED_FACTOR, _DERIVED_WAIT = 2.3, 2
#: Values that make a baseline, unless steps are so long that they are past their warm-up sooner.
_BASELINE, _LONG_STEP_SECONDS = 12, 10
#: The same for a clock, which also times the filling of a replay buffer, unless it has run so long.
_DERIVED_BASELINE, _DERIVED_SECONDS = 48, 3600
#: A speed sinks if in this share of all pairs of stretches the later is slower (Mann-Kendall).
_SINKING = 0.95
#: That takes so many stretches, and more records than a cycle of sorted batches has.
_SINKING_STRETCHES, _SINKING_RECORDS = 10, 96
#: A note needs a run so steady that the slowdown is this many times its noise.
_STEADY = 5


@stateful
class ThroughputDrop(Drawdown):
    class Config(DetectorConfig):
        min_drop: float = Field(gt=0, lt=1)
        note_drop: float = Field(gt=0, lt=1)
        for_steps: int = Field(ge=2, le=96)
        min_seconds: float = Field(ge=0)
        false_alarm_rate: FalseAlarmRate

    signals = ("throughput", "step_time")
    #: The first steps compile, fill caches and start with empty buffers: they say nothing of speed.
    skip = 2

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        if not alert.finding and _is_outranked(run, series):
            self.sleep(next_multiple(series.count, NOISE_SPAN))
            return None
        self.sign = -1 if series.signal == "step_time" else 1
        is_read = series.count >= self.synopsis.due
        verdict = super().on_value(config, run, alert, series) if series.last > 0 else None
        is_warned = alert.finding and alert.finding.severity != "info"
        if verdict or is_warned or not is_read or self.synopsis.width == 1:
            return verdict
        level, note = max(self.synopsis.levels[-LATEST:]), -math.log1p(-config.note_drop)
        if (drop := self.best - level) < note / 2:
            return HEALTHY
        if alert.finding or drop < note or drop < _STEADY * self._noise(series, 1):
            return None
        return self._opened(config, run, series, level)._replace(severity="info")

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        if not (series and self.synopsis.kept) or _is_outranked(run, series):
            return False
        if series.traits.derived:
            seconds = run.records * run.record_seconds()
            return series.count >= _DERIVED_BASELINE or seconds >= _DERIVED_SECONDS
        has_long_steps = self.sign < 0 and self._value(self.best) >= _LONG_STEP_SECONDS
        return has_long_steps or series.count >= _BASELINE

    def _least(self, config: Config, series: Series, slow: bool = False) -> float:
        """Pauses make no trend."""
        factor = _DERIVED_FACTOR if series.traits.derived and not slow else 1
        return -math.log1p(-config.min_drop) * factor

    def _sudden(
        self, config: Config, run: RunState, series: Series, least: float, edge: float
    ) -> float | None:
        """An averaged speed stays low for a while after a pause, but is already over halfway up."""
        scores = self._scores(series, KEPT_VALUES) if series.traits.smoothed else ()
        is_trail = scores and 2 * scores[-1] > self.best + min(scores)
        return None if is_trail else super()._sudden(config, run, series, least, edge)

    def _slow(self, config: Config, run: RunState, series: Series) -> float | None:
        levels = self.synopsis.levels
        level = max(levels[-LATEST:])
        is_old = len(levels) >= _SINKING_STRETCHES and run.records >= _SINKING_RECORDS
        if not is_old or self.best - level < self._least(config, series, slow=True):
            return None
        return level if fmean(a > b for a, b in combinations(levels, 2)) > _SINKING else None

    def _waits(self, config: Config, run: RunState, series: Series) -> tuple[int, int]:
        seconds = run.record_seconds() or math.inf
        fewest = max(_FEWEST, math.ceil(min(config.min_seconds / seconds, _ENOUGH)))
        usual = config.for_steps * (_DERIVED_WAIT if series.traits.derived else 1)
        return fewest, max(run.records_to_wait(usual, _FEWEST), fewest)

    def _noise(self, series: Series, without: int) -> float:
        """From the quartiles, so that a cycle counts as noise and a pause does not.

        The last quarter of a young run is left out, and of an old one all of a gradual slowdown.
        """
        without = min(series.count // 4, NOISE_SPAN) or 1
        scores = sorted(self._scores(series, NOISE_SPAN + without)[:-without]) or [0.0]
        return (scores[-1 - len(scores) // 4] - scores[len(scores) // 4]) / 1.35

    def _opened(self, config: Config, run: RunState, series: Series, level: float) -> Finding:
        finding = super()._opened(config, run, series, level)
        slow_rank = slow_rank_phrase(run, finding.onset_step or 0)
        more = f": {-math.expm1(level - self.best):.0%} less speed{slow_rank}"
        return finding._replace(summary=finding.summary + more)

    def _earned(self, *_: object) -> None:
        """A slow job is never worth a page."""


def _is_outranked(run: RunState, series: Series) -> bool:
    """One speed is judged. The trainer's own beats a clock's, and a rate beats a duration."""
    speeds = [each for each in map(run.get, ThroughputDrop.signals) if each and each.count]
    return series in speeds and series is not min(speeds, key=lambda each: each.traits.derived)
