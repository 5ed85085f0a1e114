"""Watches one signal for one kind of incident: when to forecast, to predict and to withdraw."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from monitor.core.formatting import number
from monitor.core.model import Severity
from monitor.core.signals import SIGNALS
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, next_multiple, review_every
from monitor.detect.prediction import signs
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, KEPT_VALUES, Series
from monitor.detect.stats import streak
from monitor.forecast.features import SHORTEST
from monitor.forecast.forecaster import NEAR_LEADS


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
_WHAT_MAY_FOLLOW = {
    "reward_collapse": "the model may be losing what it has learned",
    "kl_blowup": "the policy may be changing too fast to stay stable",
    "loss_divergence": "training may be diverging",
    "throughput_drop": "the run will take longer than planned",
}
#: These count by their size, since their estimates can be negative.
_SIZES = ("kl", "approx_kl")
#: A precursor's threshold is this many times its highest recent value.
_JUMP = 2
#: Values that a prediction waits for its detector, and that pass before the next one.
EXPIRY_VALUES = 64
#: Values back on the good side that withdraw a prediction.
WITHDRAWAL_VALUES = 4
#: Of the way from the usual level to the threshold: where an excursion begins, and where it ends.
_AWAY, _BACK = 0.5, 0.25
#: An excursion is news if it goes this many times as far as any that passed.
_FURTHER = 1.5


@stateful
class EarlyWarning(Detector):
    """The network runs only while the series is over halfway to the detector's threshold.

    What it does in every epoch is no sign, so it must also go further than it has come back from.
    """

    band = (-HUGE, HUGE)  # Values in it are no sign.
    usual = span = 0.0  # The detector's usual level, and the way from there to its threshold.
    peak = habit = 0.0  # How far this excursion has gone, and the furthest that passed.
    quiet_until = 0

    def __init__(self, rule: WarningRule, judge: tuple[Detector, AlertState] | None) -> None:
        """`judge` is the detector of the same series, which a precursor does not have."""
        self.rule, self.judge = rule, judge

    def on_value(self, config: Any, run: RunState, alert: AlertState, series: Series) -> Verdict:
        count = series.count
        every = signs.LONGEST_STREAK if count <= 64 else review_every(count)
        if count >= SHORTEST and not count % every:
            self._review(config, run, series, every)
        if not alert.finding:
            self.sleep(next_multiple(count, every), *self.band)
        elif self._is_over(series, alert):
            self.quiet_until = count + EXPIRY_VALUES
            return Healthy(reason="withdrawn")
        # A long run has had many chances at bad luck.
        needed = 2 if count <= 256 else 3 if count <= 4096 else signs.LONGEST_STREAK
        if count < self.quiet_until or streak(series.values[-needed:], *self.band) < needed:
            return None
        return self._predict(config, run, series, needed)

    def _is_over(self, series: Series, alert: AlertState) -> bool:
        """A precursor is brief by nature, so only time withdraws it."""
        low, high = self.band
        is_back = all(low <= value <= high for value in series.values[-WITHDRAWAL_VALUES:])
        return series.count >= alert.count + EXPIRY_VALUES or (is_back and bool(self.judge))

    def _review(self, config: Any, run: RunState, series: Series, fresh: int) -> None:
        """Read the detector's levels anew, and how far the `fresh` values have strayed."""
        if levels := self._levels(config, run, series):
            self.usual, self.span = levels[0], levels[1] - levels[0]
        if not (span := self.span):
            return
        block = sorted(_values(series, fresh), reverse=span < 0)
        if (block[0] - self.usual) / span < _BACK:
            self.habit, self.peak = max(self.habit, self.peak), 0.0
        # A distance counts only if several values are that far, so that spikes do not.
        distance = (block[-signs.LONGEST_STREAK] - self.usual) / span
        self.peak = max(self.peak, distance * (distance > _AWAY))
        edge = self.usual + span * max(_AWAY, _FURTHER * self.habit)
        low = -edge if series.signal in _SIZES else -HUGE
        self.band = (edge, HUGE) if span < 0 else (low, edge)

    def _levels(self, config: Any, run: RunState, series: Series) -> tuple[float, float] | None:
        """The usual level and the threshold; None if the detector cannot fire now, or has fired."""
        levels = None
        if self.judge and not self.judge[1].is_open:
            levels = self.judge[0].threshold(config, run, series)
        elif not self.judge and run.latest(self.rule.precedes, 1):
            highest = max(_values(series)[: -signs.LONGEST_STREAK])
            levels = highest, _JUMP * highest
        return levels if levels and 0 < abs(levels[1] - levels[0]) < HUGE else None

    def _predict(self, config: Any, run: RunState, series: Series, needed: int) -> Finding | None:
        if not (run.forecaster and (levels := self._levels(config, run, series))):
            return None
        # Speed does not improve with training, but only while a run warms up.
        climbs = self.rule.kind != "throughput_drop" or series.count <= KEPT_VALUES
        sign = signs.read(run.forecaster, _values(series), needed, *levels, climbs)
        if not (sign and (severity := getattr(self.rule, sign.name))):
            return None
        onset, summary = series.step_back(sign.values), _summary(self.rule, series, sign, levels[0])
        return Finding(severity, summary, onset, series.signal, levels[0], sign.after)


def _values(series: Series, count: int = KEPT_VALUES) -> Sequence[float]:
    values = series.values[-count:]
    return list(map(abs, values)) if series.signal in _SIZES else values


def _summary(rule: WarningRule, series: Series, sign: signs.Sign, usual: float) -> str:
    """What is happening, and what may follow."""
    title, value = series.title, _values(series, 1)[0]
    unit = " s" * SIGNALS[series.signal].in_seconds
    if sign.name == "forecast_crosses":
        steps = NEAR_LEADS * (series.steps[-1] - series.steps[-5]) // 4
        happening = (
            f"has {'risen' if value > usual else 'fallen'} from its usual {number(usual)}{unit}"
            f" to {number(value)}{unit}, and is forecast to be near {number(sign.median)}{unit}"
            f" in {steps:,} steps"
        )
    else:
        happening = (
            f"{'jumped' if value > sign.median else 'dropped'} from about"
            f" {number(sign.median)}{unit} to {number(value)}{unit},"
            f" starting at step {series.step_back(sign.values):,}"
        )
    outlook = f"If this lasts, {_WHAT_MAY_FOLLOW[rule.kind]}"
    if rule.precedes:
        outlook = f"That can come before a fall in {rule.precedes}"
    name = title if title.startswith("KL") else title[0].lower() + title[1:]
    return f"Early warning: {name} {happening}. {outlook}"
