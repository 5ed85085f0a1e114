"""The run is lastingly slower than the best speed that it has kept up."""

import math

from pydantic import Field

from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate, change_of, next_multiple
from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, REVIEW, Baseline
from monitor.detect.run_state import RunState
from monitor.detect.series import Series
from monitor.detect.slow_rank import slow_rank_phrase

#: Fewer slow values than this may be one evaluation and one checkpoint.
_FEWEST = 3
_LEAST_BASELINE = 8
#: Steps this long are past their warm-up sooner, so two of them are a baseline.
_LONG_STEP_SECONDS = 10
#: However quick the steps, this many slow ones are enough.
_ENOUGH = 24
#: A speed read off a clock includes evaluations and checkpoints, so it must fall twice as far.
_DERIVED_FACTOR = 2
#: A note needs a run so steady that the slowdown is this many times its noise.
_STEADY = 5


class ThroughputConfig(DetectorConfig):
    min_drop: float = Field(gt=0, lt=1)
    note_drop: float = Field(gt=0, lt=1)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    min_seconds: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


@stateful
class ThroughputDrop(Detector):
    Config = ThroughputConfig
    signals = ("throughput", "step_time")
    may_recur = True

    outranked = False

    def __init__(self) -> None:
        self.baseline = Baseline(is_speed=True)

    def on_value(
        self, config: ThroughputConfig, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        baseline, reported, count = self.baseline, alert.finding, series.count
        least, rate = _alert_gap(config, series), config.false_alarm_rate
        warned = reported is not None and reported.severity != "info"
        if count >= baseline.due:
            baseline.sign = 1 if series.signal == "step_time" else -1
            self.outranked = not reported and _is_outranked(run, series)
            baseline.update(series, least, learn=not (warned or self.outranked))
        if not self.armed(config, run, series):
            self.sleep(baseline.due)
            return None
        note = max(-math.log1p(-config.note_drop), _STEADY * baseline.noise)
        note = min(note, -math.log1p(-config.min_drop))
        slow = math.inf if warned else max(least / 2, baseline.noise_gap(BLOCK, rate))
        behind = baseline.gap(series.values[-1]) if series.last > 0 else 0.0
        if reported or behind > note:
            self.sleep(min(baseline.due, next_multiple(count, REVIEW)), *baseline.band(slow))
        else:
            self.sleep(baseline.due, *baseline.band(min(slow, note)))
        if behind > slow and (gap := self._lasting(config, run, series, least)):
            return self._finding(run, series, "warning", gap, least)
        if count % REVIEW:
            return None
        if reported:
            is_back = baseline.is_back(series, reported.threshold / 3, alert.count)
            return HEALTHY if is_back else RELAPSE
        gap = behind > note and baseline.shortfall(series, BLOCK, note, rate)
        return self._finding(run, series, "info", gap, note) if gap else None

    def armed(self, config: ThroughputConfig, run: RunState, series: Series | None) -> bool:
        """A clock also times the filling of a replay buffer, so it needs a full baseline."""
        baseline = self.baseline
        needed = BLOCK if series and series.traits.derived else _LEAST_BASELINE
        has_long_steps = baseline.sign > 0 and baseline.best >= _LONG_STEP_SECONDS
        return not self.outranked and baseline.size >= (2 if has_long_steps else needed)

    def threshold(
        self, config: ThroughputConfig, run: RunState, series: Series
    ) -> tuple[float, float] | None:
        if not self.armed(config, run, series):
            return None
        gap = self.baseline.widened(series, _alert_gap(config, series))
        gap = max(gap, self.baseline.noise_gap(BLOCK, config.false_alarm_rate))
        return self.baseline.best, self.baseline.value(gap)

    def _lasting(
        self, config: ThroughputConfig, run: RunState, series: Series, least: float
    ) -> float:
        """The slowdown, if it has lasted for enough values and enough time."""
        if not self.baseline.is_worth_a_look(series, _FEWEST, least):
            return 0.0
        seconds = run.record_seconds() or math.inf
        fewest = max(_FEWEST, math.ceil(min(config.min_seconds / seconds, _ENOUGH)))
        usual = max(run.records_to_wait(config.for_steps, _FEWEST), fewest)
        return self.baseline.lasting(series, fewest, usual, least, least, config.false_alarm_rate)

    def _finding(
        self, run: RunState, series: Series, severity: Severity, gap: float, least: float
    ) -> Finding | None:
        baseline = self.baseline
        # An averaged speed stays low for a while after a pause, but is already rising.
        if series.traits.smoothed and baseline.rebound(series) > gap:
            return None
        onset = baseline.onset(series, gap)
        more = f": {-math.expm1(-gap):.0%} less speed{slow_rank_phrase(run, onset)}"
        finding = change_of(series, severity, baseline.best, baseline.value(gap), onset, more)
        return finding._replace(threshold=least)


def _is_outranked(run: RunState, series: Series) -> bool:
    """One speed is judged. The trainer's own beats a clock's, and a rate beats a duration."""
    speeds = [each for each in map(run.get, ThroughputDrop.signals) if each and each.count]
    return series in speeds and series is not min(speeds, key=lambda each: each.traits.derived)


def _alert_gap(config: ThroughputConfig, series: Series) -> float:
    return -math.log1p(-config.min_drop) * (_DERIVED_FACTOR if series.traits.derived else 1)
