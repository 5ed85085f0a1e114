"""The run is lastingly slower than the best speed that it has kept up."""

import math
from statistics import median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import HEALTHY, RELAPSE, AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate
from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, Baseline
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.slow_rank import slow_rank_phrase

#: The first steps compile, fill caches and start with empty buffers: they say nothing of speed.
_WARM_UP = 2
#: Fewer slow values than this may be one evaluation and one checkpoint.
_FEWEST = 3
_LEAST_BASELINE = 8
#: Steps this long are past their warm-up sooner, so two of them are a baseline.
_LONG_STEP_SECONDS = 10
#: However quick the steps, this many slow ones are enough.
_ENOUGH = 24
#: A speed read off a clock includes evaluations and checkpoints, so it must fall twice as far.
_DERIVED_FACTOR = 2
#: Two dips that passed by themselves within this many values will recur, as at each epoch.
_RECURRENCE_SPAN = 192
#: A dip that has lasted this many seconds counts, even if dips recur.
_LONGEST_RECURRING_DIP = 1800
#: A note needs a run so steady that the slowdown is this many times its noise.
_STEADY = 5


class ThroughputConfig(DetectorConfig):
    min_drop: float = Field(gt=0, lt=1)
    note_drop: float = Field(gt=0, lt=1)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    min_seconds: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


def _response_length(run: RunState, window: int) -> float:
    series = run.get("response_length")
    return max(median(series.values[-window:]), 0.0) if series and series.count else 0.0


def _outranked(run: RunState, series: RecentValues) -> bool:
    """One speed is judged. The trainer's own beats a clock's, and a rate beats a duration."""
    if series.signal == "step_time":
        rate = run.get("throughput")
        return bool(rate and rate.count and rate.traits.derived <= series.traits.derived)
    timed = run.get("step_time") if series.signal == "throughput" else None
    return bool(timed and timed.count and timed.traits.derived < series.traits.derived)


def _alert_gap(config: ThroughputConfig, series: RecentValues) -> float:
    return -math.log1p(-config.min_drop) * (_DERIVED_FACTOR if series.traits.derived else 1)


@stateful
class ThroughputDrop(Detector):
    Config = ThroughputConfig
    signals = ("throughput", "step_time")
    per_signal = may_recur = True

    def __init__(self) -> None:
        self.baseline = Baseline(skip=_WARM_UP, settles=True)
        self.outranked = False
        self.length = 0.0  # Of responses, at the best speed.
        self.dip = 0  # Slow values in a row.
        self.dips: list[tuple[int, int]] = []  # When the latest ones ended, and their lengths.

    def on_value(
        self, config: ThroughputConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        baseline, reported = self.baseline, alert.finding
        warned = reported is not None and reported.severity != "info"
        if series.count >= baseline.due:
            baseline.sign = -1 if series.signal == "step_time" else 1
            self.outranked = not reported and _outranked(run, series)
            if baseline.update(
                series, _alert_gap(config, series), learn=not (warned or self.outranked)
            ):
                self.length = _response_length(run, BLOCK)
        if series.last <= 0 or not self._ready(series):
            return None
        behind, least = baseline.best - baseline.level(series.last), _alert_gap(config, series)
        if behind > least / 2:
            self.dip += 1
            due = self.dip >= _FEWEST or not series.count % 8
            if due and not warned and (gap := self._lasting(config, run, series, least)):
                return self._finding(run, series, "warning", gap, least)
        elif self.dip:
            if config.for_steps <= 2 * self.dip <= 2 * LONGEST_WINDOW:
                self.dips = [*self._recurring_dips(series.count), (series.count, self.dip)]
            self.dip = 0
        if series.count % 8:
            return None
        if reported:
            within = reported.threshold / 3 + self._length_correction(run, series, BLOCK)
            return HEALTHY if baseline.is_back(series, within, alert.count) else RELAPSE
        note = self._note_gap(config)
        if behind > note and (gap := self._gap(config, run, series, BLOCK, note)):
            return self._finding(run, series, "info", gap, note)
        return None

    def armed(
        self, config: ThroughputConfig, run: RunState, all_series: list[RecentValues]
    ) -> bool:
        return any(map(self._ready, all_series))

    def threshold(
        self, config: ThroughputConfig, run: RunState, series: RecentValues
    ) -> tuple[float, float] | None:
        if not self._ready(series):
            return None
        gap = self.baseline.widened(series, _alert_gap(config, series))
        gap = max(gap, self.baseline.noise_gap(BLOCK, config.false_alarm_rate))
        gap += self._length_correction(run, series, config.for_steps)
        return self.baseline.value(), self.baseline.value(gap)

    def _ready(self, series: RecentValues) -> bool:
        """A clock also times the filling of a replay buffer, so it needs a full baseline."""
        if self.outranked:
            return False
        size = self.baseline.size
        if size >= (BLOCK if series.traits.derived else _LEAST_BASELINE):
            return True
        is_duration = series.signal == "step_time"
        return is_duration and size >= 2 and self.baseline.value() >= _LONG_STEP_SECONDS

    def _note_gap(self, config: ThroughputConfig) -> float:
        steady = max(-math.log1p(-config.note_drop), _STEADY * self.baseline.noise)
        return min(steady, -math.log1p(-config.min_drop))

    def _recurring_dips(self, count: int) -> list[tuple[int, int]]:
        return [dip for dip in self.dips if count - dip[0] < _RECURRENCE_SPAN]

    def _lasting(
        self, config: ThroughputConfig, run: RunState, series: RecentValues, least: float
    ) -> float:
        """The slowdown over the shortest window that makes a level, or over a quieter long one."""
        fewest, rate = _FEWEST, config.false_alarm_rate
        if seconds := run.record_seconds():
            fewest = max(fewest, math.ceil(min(config.min_seconds / seconds, _ENOUGH)))
        if len(dips := self._recurring_dips(series.count - self.dip)) > 1:
            longest = min(_LONGEST_RECURRING_DIP / (seconds or 1), LONGEST_WINDOW)
            fewest = max(fewest, min(3 * max(length for _, length in dips), int(longest)))
        usual = max(run.records_to_wait(config.for_steps, _FEWEST), fewest)
        gap = self.baseline.shortest_shortfall(series, fewest, usual, least, least, rate)
        if gap := self._unexplained(run, series, gap, min(usual, max(self.dip, fewest)), least):
            return gap
        due = self.dip >= usual or not series.count % 8
        return self._gap(config, run, series, max(usual, BLOCK), least) if due else 0.0

    def _gap(
        self,
        config: ThroughputConfig,
        run: RunState,
        series: RecentValues,
        window: int,
        least: float,
    ) -> float:
        gap = self.baseline.shortfall(series, window, least, config.false_alarm_rate)
        return self._unexplained(run, series, gap, window, least)

    def _unexplained(
        self, run: RunState, series: RecentValues, gap: float, window: int, least: float
    ) -> float:
        if not gap or gap - self._length_correction(run, series, window) < least:
            return 0.0
        if series.traits.smoothed:
            # An averaged speed stays low for a while after a pause, but is already rising.
            levels = self.baseline.levels(series, LONGEST_WINDOW)[-max(self.dip, BLOCK) :]
            if levels[-1] - min(levels) > gap:
                return 0.0
        return gap

    def _length_correction(self, run: RunState, series: RecentValues, window: int) -> float:
        """The slowdown that responses explain: long ones take time, short ones waste a batch."""
        length = self.length and _response_length(run, window)
        if not length:
            return 0.0
        change = math.log(length) - math.log(self.length)
        return max(change, 0.0) if series.signal == "step_time" else abs(change)

    def _finding(
        self, run: RunState, series: RecentValues, severity: Severity, gap: float, least: float
    ) -> Finding:
        baseline = self.baseline
        verb, unit = ("rose", " s") if series.signal == "step_time" else ("fell", "")
        before, after, onset = baseline.value(), baseline.value(gap), baseline.onset(series, gap)
        summary = (
            f"{series.title} {verb} from {number(before)}{unit} to {number(after)}{unit} "
            f"since step {onset}: {-math.expm1(-gap):.0%} less speed"
        ) + slow_rank_phrase(run, onset)
        return Finding(severity, summary, onset, series.signal, before, after, threshold=least)
