"""A note that evaluation has got worse while training went on improving."""

import math
from statistics import fmean, median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import RELAPSE, AlertState, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig, change_of
from monitor.detect.run_state import RunState
from monitor.detect.series import Series

#: For each evaluation signal: its training signal, and the sign that makes higher worse.
_PAIRS = {"eval_loss": ("loss", 1), "eval_reward": ("reward", -1)}
#: Training is judged by the mean of at most this many values since the last evaluation.
_WINDOW = 32
#: The best of many noisy evaluations is a lucky one, so a change must be this many times the noise.
_NOISE_MULTIPLE = 6
#: Evaluations to a level.
_BLOCK = 3


@stateful
class Overfitting(Detector):
    class Config(DetectorConfig):
        notes = True

        min_change: float = Field(gt=0)
        for_evaluations: int = Field(ge=1)

    signals = tuple(_PAIRS)

    best, best_step = math.inf, 0  # Signed so that higher is worse.
    then, training_count = math.nan, 0  # Training when evaluation was at its best.

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        # A custom rule's key is taken for a loss.
        signal, sign = _PAIRS.get(series.signal, _PAIRS["eval_loss"])
        training = run.get(signal)
        if not (training and training.count and (sign < 0 or training.traits.supervised)):
            return None
        now = fmean(training.values[-min(max(training.count - self.training_count, 3), _WINDOW) :])
        level, self.training_count = median(series.values[-_BLOCK:]), training.count
        if series.count >= _BLOCK and sign * level < self.best:
            self.best, self.best_step, self.then = sign * level, series.step, now
        gap = config.min_change * abs(self.best)
        worse = min(sign * value for value in series.values[-config.for_evaluations :]) - self.best
        if alert.finding:
            is_back = sign * series.last - self.best < gap / 2
            return Healthy(config.for_evaluations) if is_back else RELAPSE
        has_improved = sign * (self.then - now) > config.min_change * abs(self.then)
        if not (has_improved and worse > gap and worse >= _NOISE_MULTIPLE * _noise(series)):
            return None
        verb = "fell" if sign > 0 else "rose"
        more = f", while training {signal} {verb} from {number(self.then)} to {number(now)}"
        return change_of(series, "info", sign * self.best, level, self.best_step, more)


def _noise(series: Series) -> float:
    """The standard deviation, from second differences, so that a trend is no part of it."""
    values = series.values[-2 * _WINDOW :]
    triples = zip(values, values[1:], values[2:], strict=False)
    return median([abs(a - 2 * b + c) for a, b, c in triples] or [0.0]) / 1.65
