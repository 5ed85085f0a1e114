"""KL, of either sign, left its own trend and stayed far above it."""

import math

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import change_point, middle
from monitor.formatting import number
from monitor.snapshot import stateful

#: The usual level is read from so many values, every `_EVERY` values, and so many readings stay.
_BLOCK, _EVERY, _READINGS = 16, 8, 12
#: A plateau is so many values over which the usual level grew by less than so many times.
_PLATEAU, _FLAT = 24, 1.5
#: Below this KL has not begun to move, so its flatness is warm-up and not a plateau.
_BEGUN = 0.01
#: From such a level, or for `approx_kl`, which never drifts, it takes a leap of this many times.
_LEAP = 30
#: KL that is this many times past the limit is critical.
_CRITICAL = 10


class KlConfig(DetectorConfig):
    factor: float = Field(gt=1)
    plateau_factor: float = Field(gt=1)
    floor: float = Field(gt=0)
    ceiling: float = Field(gt=0)
    for_steps: int = Field(ge=1, le=32)


@stateful
class KlBlowup(Detector):
    Config = KlConfig
    signals = ("kl", "approx_kl")
    per_signal = True

    def __init__(self) -> None:
        # A count, the highest usual level by then, and whether that was a plateau.
        self.readings: list[tuple[int, float, bool]] = []
        self.passed: float | None = None  # The limit, while the incident is open.
        self.before = 0.0
        self.calm = 0
        self.critical = False

    def on_value(self, keys: KlConfig, run: RunState, curve: RecentValues) -> Verdict:
        if self.passed is not None:
            return self._follow(keys, curve, self.passed)
        if not curve.count % _every(curve):
            self._read(curve)
        if abs(curve.last) <= self._lowest(keys) or curve.count < keys.for_steps:
            return None
        before, line = self.limit(keys, run, curve)
        level = _held(keys, curve)
        if level <= line:
            return None
        self.passed, self.before, self.calm = line, before, 0
        self.critical = level > _CRITICAL * line
        return self._finding(keys, curve)

    def armed(self, keys: KlConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return bool(self.readings)

    def limit(self, keys: KlConfig, run: RunState, curve: RecentValues) -> tuple[float, float]:
        """Of the earlier readings, the one that sets the lowest limit for now, and that limit.

        A policy that drifts steadily from its reference gains KL with the square of its age. One
        that had come to rest gains it no faster than its age.
        """
        drifts = curve.signal != "approx_kl"
        limits = [(keys.ceiling if curve.signal == "kl" else math.inf, 0.0)]
        for count, usual, flat in self.readings:
            if curve.count - count < keys.for_steps - 1:
                break
            age = curve.count / count
            # The learning rate warms up in the first steps, and KL then grows faster still.
            growth = age**2 * (_CRITICAL if count < _BLOCK else 1)
            limits.append((keys.factor * max(usual, 2 * keys.floor) * growth, usual))
            if flat and curve.count - count <= 2 * _BLOCK:
                factor = keys.plateau_factor if drifts and usual >= _BEGUN else _LEAP
                limits.append((factor * max(usual, _BEGUN) * age, usual))
        line, usual = min(limits)
        return usual, max(line, keys.floor)

    def _lowest(self, keys: KlConfig) -> float:
        """No limit is below this, which spares most values the search for theirs."""
        usual = self.readings[0][1] if self.readings else 0.0
        return max(
            keys.floor, min(usual * min(keys.factor, keys.plateau_factor, _LEAP), keys.ceiling)
        )

    def _read(self, curve: RecentValues) -> None:
        count, readings = curve.count, self.readings
        block = sorted(map(abs, curve.values[-_BLOCK:]))
        usual = max(readings[-1][1] if readings else 0.0, block[-1 - len(block) // 8])
        earlier = [level for at, level, _ in readings if _EVERY <= at <= count - _PLATEAU]
        flat = bool(earlier) and usual <= _FLAT * earlier[-1]
        self.readings = [*readings[1 - _READINGS :], (count, usual, flat)]

    def _follow(self, keys: KlConfig, curve: RecentValues, passed: float) -> Verdict:
        size = abs(curve.last)
        # A lone spike costs some of the evidence of recovery, not all of it.
        self.calm = self.calm + 1 if size < passed / 2 else self.calm // 2
        if self.calm >= 2 * _BLOCK:
            self.passed = None
            return "recovered"
        if self.critical or min(size, _held(keys, curve)) <= _CRITICAL * passed:
            return None
        self.critical = True
        return self._finding(keys, curve)

    def _finding(self, keys: KlConfig, curve: RecentValues) -> Finding:
        after = math.copysign(_held(keys, curve), middle(curve.values[-keys.for_steps :]))
        line = _FLAT * self.before or abs(after) / keys.factor
        onset = curve.step_back(change_point([-abs(value) for value in curve.values], -line))
        if self.before:
            verb = "rose" if after > 0 else "ran below zero,"
            what = f"{verb} from {number(self.before)} to {number(after)} since step {onset}"
        else:
            what = f"has been far too large since step {onset}: {number(after)}"
        return Finding(
            "critical" if self.critical else "warning",
            f"{curve.label} {what}",
            onset,
            curve.signal,
            self.before or None,
            after,
            topic="negative" if after < 0 else curve.signal,
        )


def _every(curve: RecentValues) -> int:
    """A young run is read twice as often."""
    return _EVERY if curve.count >= 2 * _BLOCK else _EVERY // 2


def _held(keys: KlConfig, curve: RecentValues) -> float:
    """The size that KL has kept for `for_steps` values, or for half of four times as many."""
    steps = keys.for_steps
    sizes = [abs(value) for value in curve.values[-4 * steps :]]
    often = sorted(sizes)[2 * steps] if len(sizes) == 4 * steps else 0.0
    return max(min(sizes[-steps:]), often)
