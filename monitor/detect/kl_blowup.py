"""KL, of either sign, left its own trend and stayed far above it."""

import math

from pydantic import Field

from monitor.detect.contract import Detector, Finding, Settings, Verdict
from monitor.detect.run import Curve, Run
from monitor.detect.stats import change_point, middle
from monitor.snapshot import stateful
from monitor.text import number

#: The usual level is read from so many values, every `_EVERY` values, and so many readings stay.
_BLOCK, _EVERY, _READINGS = 16, 8, 12
#: A plateau is three readings in which the usual level grew by less than this.
_FLAT = 1.5
#: Below this KL has not begun to move, so its flatness is warm-up and not a plateau.
_BEGUN = 0.01
#: KL that is this many times past the limit is critical.
_CRITICAL = 10


class KlKeys(Settings):
    factor: float = Field(gt=1)
    plateau_factor: float = Field(gt=1)
    floor: float = Field(gt=0)
    ceiling: float = Field(gt=0)
    for_steps: int = Field(ge=1, le=32)


@stateful
class KlBlowup(Detector):
    Keys = KlKeys
    signals = ("kl", "approx_kl")
    per_signal = True

    def __init__(self) -> None:
        self.readings: list[tuple[int, float]] = []  # A count, and the highest usual level by then.
        self.passed: float | None = None  # The limit, while the incident is open.
        self.before = 0.0
        self.calm = 0
        self.critical = False

    def on_value(self, keys: KlKeys, run: Run, curve: Curve) -> Verdict:
        if self.passed is not None:
            return self._follow(keys, curve, self.passed)
        if not curve.count % _EVERY:
            self._read(curve)
        size = abs(curve.last)
        if size <= keys.floor or curve.count < keys.for_steps:
            return None
        # No limit is lower than this, which spares most values the search for theirs.
        usual = self.readings[0][1] if self.readings else 0.0
        if size <= min(usual * min(keys.factor, keys.plateau_factor), keys.ceiling):
            return None
        level = _held(keys, curve)
        line, before = self._limit(keys, curve)
        if level <= max(line, keys.floor):
            return None
        self.passed, self.before, self.calm = max(line, keys.floor), before, 0
        self.critical = level > _CRITICAL * self.passed
        return self._finding(keys, curve)

    def armed(self, keys: KlKeys, run: Run, curves: list[Curve]) -> bool:
        return len(self.readings) > 1

    def _read(self, curve: Curve) -> None:
        block = sorted(map(abs, curve.values[-_BLOCK:]))
        earlier = self.readings[-1][1] if self.readings else 0.0
        self.readings.append((curve.count, max(earlier, block[-1 - len(block) // 8])))
        del self.readings[:-_READINGS]

    def _limit(self, keys: KlKeys, curve: Curve) -> tuple[float, float]:
        """The lowest limit that any earlier reading sets for now, and that reading's level.

        A policy that drifts steadily from its reference gains KL with the square of its age. One
        that had come to rest gains it no faster than its age.
        """
        drifts = curve.signal != "approx_kl"
        limits = [(keys.ceiling if curve.signal == "kl" else math.inf, 0.0)]
        for at, (count, usual) in enumerate(self.readings):
            if count < _BLOCK or curve.count - count < keys.for_steps - 1:
                continue
            age = curve.count / count
            limits.append((keys.factor * max(usual, 2 * keys.floor) * age**2, usual))
            flat = at >= 3 and _BEGUN <= usual <= _FLAT * self.readings[at - 3][1]
            if flat and drifts and curve.count - count <= 2 * _BLOCK:
                limits.append((keys.plateau_factor * usual * age, usual))
        return min(limits)

    def _follow(self, keys: KlKeys, curve: Curve, passed: float) -> Verdict:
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

    def _finding(self, keys: KlKeys, curve: Curve) -> Finding:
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


def _held(keys: KlKeys, curve: Curve) -> float:
    """The size that KL has kept for `for_steps` values, or for half of four times as many."""
    steps = keys.for_steps
    sizes = [abs(value) for value in curve.values[-4 * steps :]]
    often = sorted(sizes)[2 * steps] if len(sizes) == 4 * steps else 0.0
    return max(min(sizes[-steps:]), often)
