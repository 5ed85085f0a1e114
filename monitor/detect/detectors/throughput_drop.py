"""The run is lastingly slower than the best speed that it has kept up."""

import math

from pydantic import Field

from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Verdict
from monitor.detect.base import DetectorConfig, FalseAlarmRate, change_of, next_multiple
from monitor.detect.decline import BLOCK, LONGEST_WINDOW, REVIEW, Decline
from monitor.detect.run_state import RunState
from monitor.detect.series import Series
from monitor.detect.slow_rank import slow_rank_phrase
from monitor.detect.stats import part_means

#: Fewer slow values than this may be one evaluation and one checkpoint.
_FEWEST = 3
_LEAST_BASELINE = 8
#: Steps this long are past their warm-up sooner, so two of them are a baseline.
_LONG_STEP_SECONDS = 10
#: However quick the steps, this many slow ones are enough.
_ENOUGH = 24
#: A speed read off a clock includes evaluations and checkpoints, so it must fall twice as far.
_DERIVED_FACTOR = 2
#: How far off the first speeds may be, if read from a single value.
_SINGLE_VALUE_ERROR = 0.67
#: A note needs a run so steady that the slowdown is this many times its noise.
_STEADY = 5


class ThroughputConfig(DetectorConfig):
    min_drop: float = Field(gt=0, lt=1)
    note_drop: float = Field(gt=0, lt=1)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    min_seconds: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


@stateful
class ThroughputDrop(Decline):
    Config = ThroughputConfig
    signals = ("throughput", "step_time")
    #: The first steps compile, fill caches and start with empty buffers: they say nothing of speed.
    skip = 2
    every, streaky = BLOCK, True

    read_at = skip + 2
    outranked = False

    def on_value(
        self, config: ThroughputConfig, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        reported, count, least = alert.finding, series.count, self._least(config, run, series)
        warned = reported is not None and reported.severity != "info"
        if count >= self.read_at:
            self.sign = 1 if series.signal == "step_time" else -1
            self.outranked = not reported and _is_outranked(run, series)
            self._read_level(series, least, learn=not (warned or self.outranked))
        if not self.armed(config, run, series):
            self.sleep(self.read_at)
            return None
        note = max(-math.log1p(-config.note_drop), _STEADY * self.noise)
        note, behind = min(note, -math.log1p(-config.min_drop)), self._gap(series.values[-1])
        slow = math.inf if warned else max(least / 2, self._noise_gap(config, BLOCK))
        if reported or behind > note:
            self.sleep(min(self.read_at, next_multiple(count, REVIEW)), *self._band(slow))
        else:
            self.sleep(self.read_at, *self._band(min(slow, note)))
        if behind > slow:
            seconds = run.record_seconds() or math.inf
            fewest = max(_FEWEST, math.ceil(min(config.min_seconds / seconds, _ENOUGH)))
            if gap := self._lasting(config, run, series, fewest, least, least):
                return self._finding(run, series, "warning", gap, least)
        if count % REVIEW:
            return None
        if reported:
            return (
                HEALTHY if self._is_back(series, reported.threshold / 3, alert.count) else RELAPSE
            )
        gap = behind > note and self._shortfall(config, series, BLOCK, note)
        return self._finding(run, series, "info", gap, note) if gap else None

    def armed(self, config: ThroughputConfig, run: RunState, series: Series | None) -> bool:
        """A clock also times the filling of a replay buffer, so it needs a full baseline."""
        needed = BLOCK if series and series.traits.derived else _LEAST_BASELINE
        has_long_steps = self.sign > 0 and self.best >= _LONG_STEP_SECONDS
        return not self.outranked and self.size >= (2 if has_long_steps else needed)

    def _least(self, config: ThroughputConfig, run: RunState, series: Series) -> float:
        return -math.log1p(-config.min_drop) * (_DERIVED_FACTOR if series.traits.derived else 1)

    def _widened(self, series: Series, least: float) -> float:
        return least * math.sqrt(BLOCK / self.size)

    def _is_sound(self, series: Series, gap: float, least: float) -> bool:
        """A speed that gets steadily worse, as at the start of a cycle, has no level yet."""
        if self.size and gap > _SINGLE_VALUE_ERROR / math.sqrt(self.size) + 2 * self.noise:
            return False
        gaps = self._gaps(series, BLOCK)
        a, b, c, d = part_means(gaps, 4) if len(gaps) > 3 else [0.0] * 4
        if a < b < c < d and d - a > least / 2 and max(b - a, c - b, d - c) < 0.75 * (d - a):
            self.size = 0
            return False
        return True

    def _finding(
        self, run: RunState, series: Series, severity: Severity, gap: float, least: float
    ) -> Finding | None:
        # An averaged speed stays low for a while after a pause, but is already rising.
        gaps = self._gaps(series, LONGEST_WINDOW)
        if series.traits.smoothed and max(gaps) - gaps[-1] > gap:
            return None
        onset = self._onset(series, gap)
        more = f": {-math.expm1(-gap):.0%} less speed{slow_rank_phrase(run, onset)}"
        finding = change_of(series, severity, self.best, self._value(gap), onset, more)
        return finding._replace(threshold=least)


def _is_outranked(run: RunState, series: Series) -> bool:
    """One speed is judged. The trainer's own beats a clock's, and a rate beats a duration."""
    speeds = [each for each in map(run.get, ThroughputDrop.signals) if each and each.count]
    return series in speeds and series is not min(speeds, key=lambda each: each.traits.derived)
