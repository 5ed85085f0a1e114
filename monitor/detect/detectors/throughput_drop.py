"""The run is lastingly slower than the best speed that it has kept up."""

import math

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, FalseAlarmRate, Finding, Verdict
from monitor.detect.baseline import BLOCK, LONGEST_WINDOW, Baseline
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import middle
from monitor.formatting import number
from monitor.model import Severity
from monitor.snapshot import stateful

#: The first steps compile, fill caches and start with empty buffers: they say nothing of speed.
_WARM_UP = 2
_LEAST_BASELINE = 8
#: However quick the steps, this many slow ones are enough.
_ENOUGH = 24
#: A speed read off a clock includes evaluations and checkpoints, so it must fall twice as far.
_DERIVED = 2
#: Two dips that passed by themselves within this many values are a habit, such as an epoch's start.
_HABIT_SPAN = 192
#: No habit excuses a dip that has lasted this many seconds.
_LONGEST_HABIT = 1800
#: A note needs a run so steady that the slowdown is this many times its noise.
_STEADY = 5


class ThroughputConfig(DetectorConfig):
    min_drop: float = Field(gt=0, lt=1)
    note_drop: float = Field(gt=0, lt=1)
    for_steps: int = Field(ge=2, le=LONGEST_WINDOW)
    min_seconds: float = Field(ge=0)
    false_alarm_rate: FalseAlarmRate


def _response_length(run: RunState, window: int) -> float:
    curve = run.curves.get("response_length")
    return max(middle(curve.values[-window:]), 0.0) if curve and curve.count else 0.0


def _outranked(run: RunState, curve: RecentValues) -> bool:
    """One speed is judged. The trainer's own beats a clock's, and a rate beats a duration."""
    if curve.signal == "step_time":
        rate = run.curves.get("throughput")
        return bool(rate and rate.count and rate.traits.derived <= curve.traits.derived)
    timed = run.curves.get("step_time") if curve.signal == "throughput" else None
    return bool(timed and timed.count and timed.traits.derived < curve.traits.derived)


def _seconds(run: RunState, curve: RecentValues) -> float:
    """From one logged step to the next, or 0 if the log does not say."""
    if (timed := run.curves.get("step_time")) and timed.count:
        return max(middle(timed.values[-8:]), 0.0) * run.stride
    rate = middle(curve.values[-8:])
    return run.stride / rate if curve.traits.derived and rate > 0 else 0.0


def _alert_gap(keys: ThroughputConfig, curve: RecentValues) -> float:
    return -math.log1p(-keys.min_drop) * (_DERIVED if curve.traits.derived else 1)


@stateful
class ThroughputDrop(Detector):
    Config = ThroughputConfig
    signals = ("throughput", "step_time")
    per_signal = True

    def __init__(self) -> None:
        self.baseline = Baseline(skip=_WARM_UP)
        self.outranked = False
        self.length = 0.0  # Of responses, at the best speed.
        self.dip = 0  # Slow values in a row.
        self.dips: list[tuple[int, int]] = []  # When the latest ones ended, and their lengths.
        self.alerted = False
        self.passed = 0.0  # The limit that was passed, while a note or an alert is open.
        self.fired_at = 0

    def on_value(self, keys: ThroughputConfig, run: RunState, curve: RecentValues) -> Verdict:
        baseline = self.baseline
        if curve.count >= baseline.due:
            baseline.sign = -1 if curve.signal == "step_time" else 1
            self.outranked = not self.passed and _outranked(run, curve)
            if baseline.update(curve, learn=not (self.alerted or self.outranked)):
                self.length = _response_length(run, BLOCK)
        if curve.last <= 0 or not self._ready(curve):
            return None
        behind, alert = baseline.best - baseline.level(curve.last), _alert_gap(keys, curve)
        if behind > alert / 2:
            self.dip += 1
            looks = self.dip >= keys.for_steps or not curve.count % 8
            if looks and not self.alerted and (gap := self._lasting(keys, run, curve, alert)):
                self.alerted, self.passed = True, alert
                return self._finding(curve, gap)
        elif self.dip:
            if keys.for_steps <= 2 * self.dip <= 2 * LONGEST_WINDOW:
                self.dips = [*self._habit(curve.count), (curve.count, self.dip)]
            self.dip = 0
        if curve.count % 8:
            return None
        if self.passed:
            within = self.passed / 3 + self._excuse(run, curve, BLOCK)
            if not baseline.is_back(curve, within, self.fired_at):
                return None
            self.alerted, self.passed = False, 0.0
            return "recovered"
        note = self._note_gap(keys)
        if behind > note and (gap := self._gap(keys, run, curve, BLOCK, note)):
            self.passed = note
            return self._finding(curve, gap)
        return None

    def armed(self, keys: ThroughputConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return any(map(self._ready, curves))

    def limit(
        self, keys: ThroughputConfig, run: RunState, curve: RecentValues
    ) -> tuple[float, float] | None:
        if not self._ready(curve):
            return None
        gap = self.baseline.widened(_alert_gap(keys, curve))
        gap += self._excuse(run, curve, keys.for_steps)
        return self.baseline.value(), self.baseline.value(gap)

    def _ready(self, curve: RecentValues) -> bool:
        """A clock also times the filling of a replay buffer, so it needs a full baseline."""
        least = BLOCK if curve.traits.derived else _LEAST_BASELINE
        return not self.outranked and self.baseline.size >= least

    def _note_gap(self, keys: ThroughputConfig) -> float:
        steady = max(-math.log1p(-keys.note_drop), _STEADY * self.baseline.noise)
        return min(steady, -math.log1p(-keys.min_drop))

    def _habit(self, count: int) -> list[tuple[int, int]]:
        return [dip for dip in self.dips if count - dip[0] < _HABIT_SPAN]

    def _lasting(
        self, keys: ThroughputConfig, run: RunState, curve: RecentValues, least: float
    ) -> float:
        """The slowdown over the shortest window that makes a level, or over a quieter long one."""
        window = keys.for_steps
        if seconds := _seconds(run, curve):
            window = max(window, math.ceil(min(keys.min_seconds / seconds, _ENOUGH)))
        if len(dips := self._habit(curve.count - self.dip)) > 1:
            longest = min(_LONGEST_HABIT / seconds, LONGEST_WINDOW) if seconds else LONGEST_WINDOW
            window = max(window, min(3 * max(length for _, length in dips), int(longest)))
        gap = self._gap(keys, run, curve, window, least)
        return gap or self._gap(keys, run, curve, max(window, BLOCK), least)

    def _gap(
        self, keys: ThroughputConfig, run: RunState, curve: RecentValues, window: int, least: float
    ) -> float:
        gap = self.baseline.shortfall(curve, window, least, keys.false_alarm_rate)
        if not gap or gap - self._excuse(run, curve, window) < least:
            return 0.0
        if curve.traits.smoothed:
            # A pause leaves a trail in an averaged speed, and the trail is no level.
            trail = self.baseline.levels(curve, LONGEST_WINDOW)[-max(self.dip, BLOCK) :]
            if trail[-1] - min(trail) > gap:
                return 0.0
        return gap

    def _excuse(self, run: RunState, curve: RecentValues, window: int) -> float:
        """The slowdown that responses explain: long ones take time, short ones waste a batch."""
        length = self.length and _response_length(run, window)
        if not length:
            return 0.0
        change = math.log(length) - math.log(self.length)
        return max(change, 0.0) if curve.signal == "step_time" else abs(change)

    def _finding(self, curve: RecentValues, gap: float) -> Finding:
        baseline, self.fired_at = self.baseline, curve.count
        verb, unit = ("rose", " s") if curve.signal == "step_time" else ("fell", "")
        before, after, onset = baseline.value(), baseline.value(gap), baseline.onset(curve, gap)
        summary = (
            f"{curve.label} {verb} from {number(before)}{unit} to {number(after)}{unit} "
            f"since step {onset}: {-math.expm1(-gap):.0%} less speed"
        )
        severity: Severity = "warning" if self.alerted else "info"
        return Finding(severity, summary, onset, curve.signal, before, after)
