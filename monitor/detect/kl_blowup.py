"""KL, of either sign, left its own trend and stayed far above it."""

from pydantic import Field

from monitor.detect.contract import Detector, Finding, Settings, Verdict
from monitor.detect.run import Curve, Run
from monitor.detect.stats import change_point, middle
from monitor.snapshot import stateful
from monitor.text import number

#: The usual level is read from so many values, every `_EVERY` values.
_BLOCK, _EVERY = 16, 8
#: KL that is this many times past the limit is critical.
_CRITICAL = 10


class KlKeys(Settings):
    factor: float = Field(gt=1)
    floor: float = Field(gt=0)
    ceiling: float = Field(gt=0)
    for_steps: int = Field(ge=1, le=64)


@stateful
class KlBlowup(Detector):
    Keys = KlKeys
    signals = ("kl", "approx_kl")
    per_signal = True

    def __init__(self) -> None:
        self.usual = 0.0  # The highest upper level so far.
        self.anchors: list[tuple[int, float]] = []  # Earlier counts and `usual`, thinned by age.
        self.streak = 0
        self.line: float | None = None  # The limit that was passed, while the incident is open.
        self.before = 0.0
        self.critical = False

    def on_value(self, keys: KlKeys, run: Run, curve: Curve) -> Verdict:
        size = abs(curve.last)
        if self.line is not None:
            return self._follow(keys, curve, self.line)
        if not curve.count % _EVERY:
            self._learn(curve)
        if size <= keys.floor or curve.count < keys.for_steps:
            return None
        line, before = self._limit(keys, curve)
        if size <= line:
            return None
        level = min(map(abs, curve.values[-keys.for_steps :]))
        if level <= line:
            longer = sorted(map(abs, curve.values[-4 * keys.for_steps :]))
            level = longer[len(longer) // 2]
            if level <= line or len(longer) < 4 * keys.for_steps:
                return None
        self.line, self.before, self.streak = line, before, 0
        self.critical = level > _CRITICAL * line
        return self._finding(keys, curve)

    def armed(self, keys: KlKeys, run: Run, curves: list[Curve]) -> bool:
        return bool(self.anchors)

    def _learn(self, curve: Curve) -> None:
        block = sorted(map(abs, curve.values[-_BLOCK:]))
        self.usual = max(self.usual, block[-1 - len(block) // 8])
        self.anchors.append((curve.count, self.usual))
        del self.anchors[:-12]

    def _limit(self, keys: KlKeys, curve: Curve) -> tuple[float, float]:
        line, before = (keys.ceiling if curve.signal == "kl" else float("inf")), 0.0
        for (_, older), (count, usual) in zip(self.anchors, self.anchors[1:], strict=False):
            if curve.count - count < keys.for_steps - 1:
                break
            age = curve.count / count
            growth = age**2 if usual > 1.3 * older else age
            limit = keys.factor * max(usual, keys.floor / keys.factor) * growth
            if limit < line:
                line, before = limit, usual
        return line, before

    def _follow(self, keys: KlKeys, curve: Curve, line: float) -> Verdict:
        size = abs(curve.last)
        self.streak = self.streak + 1 if size < line / 2 else 0
        if self.streak >= 2 * _BLOCK:
            self.line = None
            return "recovered"
        worse = _CRITICAL * line
        if (
            self.critical
            or size <= worse
            or min(map(abs, curve.values[-keys.for_steps :])) <= worse
        ):
            return None
        self.critical = True
        return self._finding(keys, curve)

    def _finding(self, keys: KlKeys, curve: Curve) -> Finding:
        after = middle(curve.values[-keys.for_steps :])
        onset = curve.step_back(change_point([-abs(v) for v in curve.values], -1.5 * self.before))
        if self.before:
            verb = "rose" if after > 0 else "ran below zero,"
            what = f"{verb} from {number(self.before)} to {number(after)} since step {onset}"
        else:
            what = f"has been far too large since step {onset}, and is now {number(after)}"
        return Finding(
            "critical" if self.critical else "warning",
            f"{curve.label} {what}",
            onset,
            curve.signal,
            self.before or None,
            after,
            topic="negative" if after < 0 else curve.signal,
        )
