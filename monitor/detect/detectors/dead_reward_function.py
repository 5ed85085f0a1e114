"""One of a run's reward functions has stopped giving anything, whatever their total does."""

import math
from bisect import bisect_right
from statistics import median, median_low

from monitor.core.formatting import number
from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import RELAPSE, AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig, next_multiple
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series
from monitor.detect.stats import streak, streak_chance

#: A streak counts at this length, if it would come this rarely by the function's own habit.
_STREAK, _CHANCE = 5, 1e-6
#: Its level is the median of so many values, and this share of its best level is nothing.
_LEVEL, _NOTHING = 8, 0.05
#: A fall began after the last value that was above this share of its best level.
_WELL = 0.8
#: A function that gave less than this share of the total is a minor one.
_MINOR = 0.1


@stateful
class DeadRewardFunction(Detector):
    """It is given the values of the total, since a function that has vanished has none."""

    best = 0.0

    def __init__(self, function: Series) -> None:
        self._function = function

    def on_value(
        self, config: DetectorConfig, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        function = self._function
        if not series.count % (_STREAK - 1) and function.count >= _LEVEL // 2:
            self.best = max(self.best, median_low(function.values[-_LEVEL:]))
        missing = _missing(run, function, series)
        low = streak(function.values, _NOTHING * self.best, HUGE) if self.best else 0
        if not (missing or low):
            self.sleep(0 if alert.finding else next_multiple(series.count, _STREAK - 1))
            return Healthy(_LEVEL)
        if alert.finding and alert.finding.severity == "critical":
            return RELAPSE
        finding = _vanished(function, series, missing) or self._fell(series, low)
        if finding and (error := run.swallowed) and run.record - error.record <= _STREAK:
            return finding._replace(lines=(error.text,))  # It may say why.
        return finding or RELAPSE

    def _fell(self, total: Series, low: int) -> Finding | None:
        """A fall that is partial, or of a minor function, may be the price of other rewards."""
        function, values = self._function, self._function.values
        if low < _STREAK or streak_chance(values, _NOTHING * self.best, doubt=1) > _CHANCE:
            return None
        if abs(median(total.values[-_STREAK:])) <= _NOTHING * self.best:
            return None  # All reward is gone, which is told once, of the total.
        last = values[-_STREAK:]
        after = median(last)
        is_dead = min(last) == max(last) <= 0 and self.best > _MINOR * abs(total.last)
        onset = function.step_back(streak(values, _WELL * self.best, HUGE))
        change = f"fell from {number(self.best)} to {number(after)} since step {onset}"
        summary = f"{function.title} {change}"
        severity: Severity = "critical" if is_dead else "warning"
        return Finding(severity, summary, onset, function.signal, self.best, after, "component")


def _missing(run: RunState, function: Series, total: Series) -> int:
    """How many totals have come since its last number. Another file may just be flushed later."""
    if not function.count or function.source != total.source:
        return 0
    later = len(total.steps) - bisect_right(total.steps, function.steps[-1])
    return min(later, run.record - function.record) if math.isfinite(function.last) else later


def _vanished(function: Series, total: Series, missing: int) -> Finding | None:
    """A function that is for some prompts only has no value at some steps."""
    if missing < _STREAK or function.count < _LEVEL // 2 or not any(function.values):
        return None
    earlier = total.count - missing
    if ((max(earlier - function.count, 0) + 1) / (earlier + 2)) ** missing > _CHANCE:
        return None
    onset, before = total.step_back(missing), median(function.values[-_LEVEL:])
    what = f"has given no value since step {onset}; it was {number(before)} before"
    summary = f"{function.title} {what}"
    return Finding("critical", summary, onset, function.signal, before, None, "component")
