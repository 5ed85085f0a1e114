"""Watches one signal for one kind of incident: when to forecast, to predict and to withdraw."""

from collections.abc import Callable, Sequence
from math import inf
from typing import NamedTuple

from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import Finding
from monitor.detect.prediction import signs, wording
from monitor.detect.prediction.excursions import Excursions
from monitor.detect.prediction.result import Prediction
from monitor.detect.run_state import KEPT_VALUES, RecentValues
from monitor.forecast.features import SHORTEST
from monitor.forecast.forecaster import Forecaster

#: A detector's usual level and threshold for a signal; None if it cannot fire now, or has fired.
Thresholds = Callable[[str, str], tuple[float, float] | None]


@stateful
class WarningRule(NamedTuple):
    """What a signal may predict, and at what severity for each sign."""

    kind: str
    outside_interval: Severity | None = "info"
    forecast_crosses: Severity | None = "info"
    precedes: str = ""  #: For a precursor, the signal that the detector judges.


#: A sign is a `warning` only where `benchmarks.forecast.ablation` shows that it helps.
#: A creep in speed never is, since the first tooth of a sawtooth looks the same.
WARNING_RULES: dict[str, tuple[WarningRule, ...]] = {
    "reward": (WarningRule("reward_collapse", outside_interval="warning"),),
    "kl": (WarningRule("kl_blowup"),),
    "approx_kl": (WarningRule("kl_blowup"), WarningRule("reward_collapse", "info", None, "reward")),
    "grad_norm": (WarningRule("reward_collapse", "info", None, "reward"),),
    "loss": (WarningRule("loss_divergence"),),
    "throughput": (WarningRule("throughput_drop"),),
    "step_time": (WarningRule("throughput_drop"),),
}
#: These count by their size, since their estimates can be negative.
_SIZES = ("kl", "approx_kl")
#: A precursor's threshold is this many times its highest recent value.
_JUMP = 2
#: Values that a prediction waits for its detector, and that pass before the next one.
EXPIRY_VALUES = 64
#: Values back on the good side that withdraw a prediction.
WITHDRAWAL_VALUES = 4


@stateful
class EarlyWarning:
    """The network runs only while the series is over halfway to the detector's threshold."""

    __slots__ = ("due", "excursions", "high", "low", "rule", "series", "severity", "until")

    def __init__(self, series: RecentValues, rule: WarningRule) -> None:
        self.series, self.rule = series, rule
        self.excursions = Excursions()
        self.low, self.high = -inf, inf  # Values between them are short of halfway.
        self.due = SHORTEST  # The count at which those two are read again.
        self.severity: Severity | None = None  # Of the open prediction.
        self.until = 0  # The count at which it lapses.

    def update(self, forecaster: Forecaster, thresholds: Thresholds) -> Prediction | None:
        """Take the series's latest value."""
        series, prediction = self.series, None
        beyond_halfway = not self.low < series.last < self.high
        if beyond_halfway or self.excursions.under_way:
            self.excursions.follow(self._history(signs.LONGEST_STREAK))
        if self.severity and self._is_over():
            prediction = self.withdraw()
        elif self.severity != "warning" and beyond_halfway:
            prediction = self._predict(forecaster, thresholds)
        if not self.severity and series.count >= self.due:
            self._read_thresholds(thresholds)
        return prediction

    def withdraw(self) -> Prediction:
        self.severity, self.low, self.high = None, -inf, inf
        self.due = self.series.count + EXPIRY_VALUES
        return Prediction(self.rule.kind, self.series.signal, None)

    def _is_over(self) -> bool:
        """A precursor is brief by nature, so only time withdraws it."""
        back_inside = all(
            self.low < value < self.high for value in self.series.values[-WITHDRAWAL_VALUES:]
        )
        return self.series.count >= self.until or (back_inside and not self.rule.precedes)

    def _read_thresholds(self, thresholds: Thresholds) -> None:
        """Read the detector's levels anew. They move slowly, so every few values is enough."""
        series = self.series
        every = 4 if series.count < 64 else 32
        self.low, self.high, self.due = -inf, inf, series.count + every - series.count % every
        if levels := self._levels(thresholds):
            usual, threshold = levels
            self.excursions.measure_by(usual, threshold)
            halfway = (usual + threshold) / 2
            if threshold < usual:
                self.low = halfway
            else:
                self.low, self.high = -halfway if series.signal in _SIZES else -inf, halfway

    def _levels(self, thresholds: Thresholds) -> tuple[float, float] | None:
        levels = thresholds(self.rule.kind, self.rule.precedes or self.series.signal)
        if levels and self.rule.precedes:
            highest = max(self._history()[: -signs.LONGEST_STREAK])
            levels = highest, _JUMP * highest
        return levels if levels and 0 < abs(levels[1] - levels[0]) < inf else None

    def _history(self, count: int = KEPT_VALUES) -> Sequence[float]:
        values = self.series.values[-count:]
        return list(map(abs, values)) if self.series.signal in _SIZES else values

    def _predict(self, forecaster: Forecaster, thresholds: Thresholds) -> Prediction | None:
        series = self.series
        if self.low < series.values[-2] < self.high:
            return None
        if not (levels := self._levels(thresholds)):
            return None
        history = self._history()
        if self.excursions.is_habit(history[-1]):
            return None
        # Speed does not improve with training, but only while a run warms up.
        climbs = self.rule.kind != "throughput_drop" or series.count <= KEPT_VALUES
        sign = signs.read(forecaster, history, signs.needed(series.count), *levels, climbs)
        severity = getattr(self.rule, sign.name) if sign else None
        if not sign or severity in (None, self.severity):
            return None
        self.severity, self.until = severity, series.count + EXPIRY_VALUES
        usual, onset, after = levels[0], series.step_back(sign.values), history[-1]
        summary = wording.summary(self.rule.kind, series, sign, after, usual, self.rule.precedes)
        if sign.name == "forecast_crosses":
            after = min(sign.interval, key=lambda bound: abs(bound - usual))
        finding = Finding(severity, summary, onset, series.signal, usual, after)
        return Prediction(self.rule.kind, series.signal, finding)
