"""KL, of either sign, left its own trend and stayed far above it."""

import math
from statistics import median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Relapse, Verdict
from monitor.detect.base import Detector, DetectorConfig, next_multiple
from monitor.detect.run_state import RunState
from monitor.detect.series import Series
from monitor.detect.stats import decline_length

#: The usual level is read from so many values, every `_EVERY` values, and so many readings stay.
_BLOCK, _EVERY, _READINGS = 16, 8, 12
#: A plateau is so many values over which the usual level grew by less than so many times.
_PLATEAU, _FLAT = 24, 1.5
#: Below this KL has not begun to move, so its flatness is warm-up and not a plateau.
_BEGUN = 0.01
#: From such a level, or for `approx_kl`, which never drifts, it takes a jump of this many times.
_JUMP_FACTOR = 30
#: Sampler and trainer are meant to agree, so for their gap this many times its usual level will do.
_MISMATCH_FACTOR = 10
#: KL that is this many times past the threshold is critical.
_CRITICAL_FACTOR = 10
#: The usual level is at most this many times the median.
_SPIKES = 4
#: No drift takes a young run's KL this many times above all its earlier values, and to this size.
_YOUNG_JUMP, _LEAST_JUMP = 15, 0.5


@stateful
class KlBlowup(Detector):
    class Config(DetectorConfig):
        factor: float = Field(gt=1)
        plateau_factor: float = Field(gt=1)
        floor: float = Field(gt=0)
        ceiling: float = Field(gt=0)
        for_steps: int = Field(ge=1, le=32)

    signals = ("kl", "approx_kl", "rollout_mismatch")
    may_recur = True

    def __init__(self) -> None:
        # A count, the highest usual level by then, and whether that was a plateau.
        self.readings: list[tuple[int, float, bool]] = []

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        if alert.finding:
            return _while_firing(config, series, alert.finding)
        if not series.count % _every(series):
            self._read(series)
        before, cutoff = self._threshold(config, series)
        if series.count > 2 * _BLOCK + config.for_steps:  # Until then each value moves it.
            self.sleep(next_multiple(series.count, _every(series)), -cutoff, cutoff)
        if abs(series.last) <= cutoff or series.count < config.for_steps:
            return None
        steps = run.records_to_wait(config.for_steps, 2)
        level = _held(series, steps)
        if level <= cutoff:
            return None
        severity: Severity = "critical" if level > _CRITICAL_FACTOR * cutoff else "warning"
        return _finding(series, steps, severity, before, cutoff)

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        return bool(self.readings)

    def _threshold(self, config: Config, series: Series) -> tuple[float, float]:
        """The earlier reading that sets the lowest threshold, and that threshold.

        A policy that drifts steadily from its reference gains KL with the square of its age. One
        that had levelled off gains it no faster than its age.
        """
        drifts, every = series.signal != "approx_kl", _every(series)
        now = next_multiple(series.count, every) - every // 2  # Between two readings.
        thresholds = [(config.ceiling if series.signal == "kl" else math.inf, 0.0)]
        for count, usual, flat in self.readings:
            age = now / count
            # The learning rate warms up in the first steps, and KL then grows faster still.
            growth = age**2 * (_CRITICAL_FACTOR if count < _BLOCK else 1)
            thresholds.append((config.factor * max(usual, 2 * config.floor) * growth, usual))
            if series.signal == "rollout_mismatch":
                thresholds.append((_MISMATCH_FACTOR * usual, usual))
            if not drifts:
                thresholds.append((_JUMP_FACTOR * max(usual, 2 * _BEGUN), usual))
            if flat and now - count <= 2 * _BLOCK:
                factor = config.plateau_factor if drifts and usual >= _BEGUN else _JUMP_FACTOR
                thresholds.append((factor * max(usual, _BEGUN) * age, usual))
        if 3 < series.count - config.for_steps <= 2 * _BLOCK:
            highest = max(map(abs, series.values[: -config.for_steps]))
            thresholds.append((max(_YOUNG_JUMP * highest, _LEAST_JUMP), highest))
        cutoff, usual = min(thresholds)
        return usual, max(cutoff, config.floor)

    def _read(self, series: Series) -> None:
        count, readings = series.count, self.readings
        block = sorted(map(abs, series.values[-_BLOCK:]))
        # The spikes of a spiky run are usual, but a burst of less than a block must not become so.
        longer = median(map(abs, series.values[-2 * _BLOCK :]))
        high = min(block[-1 - len(block) // 8], _SPIKES * longer if count >= _BLOCK else math.inf)
        usual = max(readings[-1][1] if readings else 0.0, high)
        earlier = [level for at, level, _ in readings if _EVERY <= at <= count - _PLATEAU]
        flat = bool(earlier) and usual <= _FLAT * earlier[-1]
        # Those at powers of two stay for good, so that a slow runaway does not become the trend.
        old = [each for each in readings[: 1 - _READINGS] if each[0].bit_count() == 1]
        self.readings = [*old, *readings[1 - _READINGS :], (count, usual, flat)]


def _while_firing(config: KlBlowup.Config, series: Series, reported: Finding) -> Verdict:
    passed, level = reported.threshold, _held(series, config.for_steps)
    if abs(series.last) < passed / 2:
        return Healthy(2 * _BLOCK)
    if reported.severity == "critical" or level <= _CRITICAL_FACTOR * passed:
        return Relapse(kept=0.5)  # A lone spike costs some of a recovery, not all of it.
    return _finding(series, config.for_steps, "critical", reported.before or 0.0, passed)


def _finding(
    series: Series, steps: int, severity: Severity, before: float, threshold: float
) -> Finding:
    after = math.copysign(_held(series, steps), median(series.values[-steps:]))
    low = before or abs(after) / _CRITICAL_FACTOR
    levels = [-math.log(max(abs(value), low / _FLAT)) for value in series.values]
    onset = series.step_back(decline_length(levels, -math.log(low), -math.log(abs(after))))
    if before:
        verb = "rose" if after > 0 else "ran below zero,"
        what = f"{verb} from {number(before)} to {number(after)} since step {onset}"
    else:
        what = f"has been far too large since step {onset}: {number(after)}"
    return Finding(
        severity,
        f"{series.title} {what}",
        onset,
        series.signal,
        before or None,
        after,
        advice_tag="negative" if after < 0 else series.signal,
        threshold=threshold,
    )


def _every(series: Series) -> int:
    """A young run is read twice as often, and an old one half as often."""
    return _EVERY // 2 if series.count < 2 * _BLOCK else _EVERY if series.count < 256 else _BLOCK


def _held(series: Series, steps: int) -> float:
    """The size that KL has kept for `steps` values."""
    return min(map(abs, series.values[-steps:]))
