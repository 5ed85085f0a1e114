"""Watches one signal for one kind of incident: when to forecast, to predict and to withdraw."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from monitor.detect.base import Finding
from monitor.detect.prediction import signs
from monitor.detect.prediction.result import Prediction
from monitor.detect.run_state import HISTORY, RecentValues
from monitor.forecast.features import SHORTEST
from monitor.forecast.forecaster import Forecaster
from monitor.formatting import number
from monitor.model import Severity
from monitor.snapshot import stateful

#: A detector's usual level and limit for a signal; None if it cannot fire now, or has fired.
Limits = Callable[[str, str], tuple[float, float] | None]


class WarningRule(NamedTuple):
    """What a signal may foretell, and how loudly each sign says so."""

    kind: str
    departure: Severity | None = "info"
    heading: Severity | None = "info"
    precedes: str = ""  #: For a precursor, the signal that the detector judges.


#: A sign is a `warning` only where `benchmarks.forecast.ablation` shows that it helps.
WARNING_RULES: dict[str, tuple[WarningRule, ...]] = {
    "reward": (WarningRule("reward_collapse", departure="warning"),),
    "kl": (WarningRule("kl_blowup"),),
    "approx_kl": (WarningRule("kl_blowup"), WarningRule("reward_collapse", "info", None, "reward")),
    "grad_norm": (WarningRule("reward_collapse", "info", None, "reward"),),
    "loss": (WarningRule("loss_divergence"),),
    "throughput": (WarningRule("throughput_drop"),),
    "step_time": (WarningRule("throughput_drop", heading="warning"),),
}
#: These count by their size, since their estimates can be negative.
_SIZES = ("kl", "approx_kl")
#: A precursor's limit is this many times its highest recent value.
_JUMP = 2
#: Values that a prediction waits for its detector, and that pass before the next one.
PATIENCE = 64
#: Values back on the good side that withdraw a prediction.
CALM = 4


@stateful
class EarlyWarning:
    """The network runs only while the curve is over halfway from its usual level to the limit."""

    __slots__ = ("curve", "due", "high", "low", "said", "until")

    def __init__(self, curve: RecentValues) -> None:
        self.curve = curve
        self.low, self.high = -inf, inf  # Values between them are short of halfway.
        self.due = SHORTEST  # The count at which those two are read again.
        self.said: Severity | None = None  # Of the open prediction.
        self.until = 0  # The count at which it lapses.

    def look(
        self, subject: WarningRule, forecaster: Forecaster, limits: Limits
    ) -> Prediction | None:
        """Take the curve's latest value."""
        curve, omen = self.curve, None
        if self.said and self._is_over(subject):
            omen = self.withdraw(subject)
        elif self.said != "warning" and not self.low < curve.last < self.high:
            omen = self._predict(subject, forecaster, limits)
        if not self.said and curve.count >= self.due:
            self._aim(subject, limits)
        return omen

    def withdraw(self, subject: WarningRule) -> Prediction:
        self.said, self.low, self.high, self.due = None, -inf, inf, self.curve.count + PATIENCE
        return Prediction(subject.kind, self.curve.signal, None)

    def _is_over(self, subject: WarningRule) -> bool:
        """A precursor is brief by nature, so only time withdraws it."""
        calm = all(self.low < value < self.high for value in self.curve.values[-CALM:])
        return self.curve.count >= self.until or (calm and not subject.precedes)

    def _aim(self, subject: WarningRule, limits: Limits) -> None:
        """Read the detector's levels anew. They move slowly, so every few values is enough."""
        curve = self.curve
        self.low, self.high, self.due = -inf, inf, curve.next(4 if curve.count < 64 else 32)
        if levels := self._levels(subject, limits):
            usual, limit = levels
            halfway = (usual + limit) / 2
            if limit < usual:
                self.low = halfway
            else:
                self.low, self.high = -halfway if curve.signal in _SIZES else -inf, halfway

    def _levels(self, subject: WarningRule, limits: Limits) -> tuple[float, float] | None:
        levels = limits(subject.kind, subject.precedes or self.curve.signal)
        if levels and subject.precedes:
            highest = max(self._history()[: -signs.LONGEST_STREAK])
            levels = highest, _JUMP * highest
        return levels if levels and 0 < abs(levels[1] - levels[0]) < inf else None

    def _history(self) -> Sequence[float]:
        values = self.curve.values[-HISTORY:]
        return list(map(abs, values)) if self.curve.signal in _SIZES else values

    def _predict(
        self, subject: WarningRule, forecaster: Forecaster, limits: Limits
    ) -> Prediction | None:
        curve = self.curve
        if self.low < curve.values[-2] < self.high or not (levels := self._levels(subject, limits)):
            return None
        history = self._history()
        sign = signs.read(forecaster, history, signs.needed(curve.count), *levels)
        severity = getattr(subject, sign.name) if sign else None
        if not sign or severity in (None, self.said):
            return None
        self.said, self.until = severity, curve.count + PATIENCE
        usual, limit = levels
        onset, after = curve.step_back(sign.values), history[-1]
        band = " to ".join(map(number, sign.band))
        if sign.name == "heading":
            after = min(sign.band, key=lambda bound: abs(bound - usual))
            why = f"is forecast at {band} in {sign.lead} logged steps, past {number(limit)}"
        else:
            why = f"has left its forecast of {band} since step {onset}"
        summary = f"{curve.label} is at {number(history[-1])} and {why}"
        if subject.precedes:
            summary += f", which can come before a fall in {subject.precedes}"
        finding = Finding(severity, f"Prediction: {summary}", onset, curve.signal, usual, after)
        return Prediction(subject.kind, curve.signal, finding)
