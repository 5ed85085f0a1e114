"""Warns of a reward that has left its forecast interval, a few values before its detector can."""

import numpy as np

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, next_multiple, review_every
from monitor.detect.detectors.reward_collapse import RewardCollapse
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, KEPT_VALUES, Series
from monitor.detect.stats import streak
from monitor.forecast.features import LEVELS, SHORTEST, windows
from monitor.forecast.forecaster import Forecaster

#: Values that a prediction waits for its detector, and that pass before the next one.
EXPIRY_VALUES = 64
#: Values back on the good side that withdraw a prediction.
WITHDRAWAL_VALUES = 4
#: Of the way from the usual level to the threshold: where an excursion begins, and where it ends.
_AWAY, _BACK = 0.5, 0.25
#: An excursion is news if it goes this many times as far as any that passed.
_FURTHER = 1.5
#: Bad values in a row that are looked at. After so many, the detector has evidence of its own.
_LONGEST_STREAK = 4
#: An interval from fewer values has seen too little of the noise to warn by.
_LEAST_SEEN = 12
#: Values outside the interval are, on average, this many times as far from the median as its edge.
_OUTSIDE = 1.5
#: A value that has undone more than a tenth of the streak's worst is on its way back.
_KEPT = 0.9
_EDGE, _MEDIAN = LEVELS.index(0.02), LEVELS.index(0.5)


@stateful
class EarlyWarning(Detector):
    """The network runs only once the reward is past the detector's threshold.

    What it does in every epoch is no sign, so it must also go further than it has come back from.
    """

    edge = -HUGE  # Values above it are no sign.
    usual = span = 0.0  # The detector's usual level, and the way from there down to its threshold.
    peak = habit = 0.0  # How far this excursion has gone, and the furthest that passed.
    quiet_until = 0

    def __init__(self, judge: Detector, judged: AlertState) -> None:
        self.judge, self.judged = judge, judged

    def on_value(
        self, config: RewardCollapse.Config, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        count, values = series.count, series.values
        every = _LONGEST_STREAK if count <= 64 else review_every(count)
        if count >= SHORTEST and not count % every:
            self._review(config, series, every)
        if not alert.finding:
            self.sleep(next_multiple(count, every), self.edge)
        elif count >= alert.count + EXPIRY_VALUES or min(values[-WITHDRAWAL_VALUES:]) >= self.edge:
            self.quiet_until = count + EXPIRY_VALUES
            return Healthy(reason="withdrawn")
        # A long run has had many chances at bad luck.
        needed = 2 if count <= 256 else 3 if count <= 4096 else _LONGEST_STREAK
        bad = min(streak(values[-_LONGEST_STREAK:], self.edge, HUGE), count - _LEAST_SEEN)
        if count < self.quiet_until or bad < needed or self.judged.finding or not run.forecaster:
            return None
        return self._predict(run.forecaster, series, needed, bad)

    def _review(self, config: RewardCollapse.Config, series: Series, fresh: int) -> None:
        """Read the detector's levels anew, and how far the `fresh` values have strayed."""
        if not self.judged.finding:
            self.usual, self.span = self.judge.threshold(config, series)
        if not 0 < self.span < HUGE:
            return
        block = sorted(series.values[-fresh:])
        if self.usual - block[-1] < _BACK * self.span:
            self.habit, self.peak = max(self.habit, self.peak), 0.0
        # A distance counts only if several values are that far, so that spikes do not.
        distance = (self.usual - block[_LONGEST_STREAK - 1]) / self.span
        self.peak = max(self.peak, distance * (distance > _AWAY))
        self.edge = self.usual - self.span * max(_AWAY, _FURTHER * self.habit)

    def _predict(self, model: Forecaster, series: Series, needed: int, bad: int) -> Finding | None:
        """A finding if the last `needed` to `bad` values all lie below their forecast interval."""
        history = np.array(series.values[-KEPT_VALUES:])
        drops = self.usual - history
        # A run that has been here before, and came back, is only noisy. Its climb does not count.
        earlier = drops[:-bad][np.argmax(drops[:-bad] <= 0) :]
        if drops[-1] <= max(self.span, _KEPT * drops[-bad:].max(), earlier.max()):
            return None
        lengths = np.arange(needed, bad + 1)
        forecasts = model.quantiles(windows(history, len(history) - lengths))
        for length, forecast in zip(lengths.tolist(), forecasts, strict=True):
            median, edge = forecast[:length, _MEDIAN], forecast[:length, _EDGE]
            # A constant has no interval to leave.
            outside = (median - history[-length:]) / np.where(edge < median, median - edge, np.inf)
            if outside.min() > 1 and outside.mean() > _OUTSIDE:
                onset, value = series.step_back(length), series.values[-1]
                summary = (
                    f"Early warning: reward dropped from about {number(median[-1])} to"
                    f" {number(value)}, starting at step {onset:,}."
                    " If this lasts, the model may be losing what it has learned"
                )
                return Finding("warning", summary, onset, series.signal, self.usual, value)
        return None
