"""A note that evaluation has got worse while training went on improving."""

import math
from statistics import fmean, median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.level_shift import LevelShift
from monitor.detect.run_state import RecentValues, RunState

#: For each evaluation signal: its training signal, and the sign that makes higher worse.
_PAIRS = {"eval_loss": ("loss", 1), "eval_reward": ("reward", -1)}
#: Training is judged by the mean of at most this many values since the last evaluation.
_WINDOW = 32
#: The best of many noisy evaluations is a lucky one, so a change must be this many times the noise.
_NOISE_MULTIPLE = 6


class OverfittingConfig(DetectorConfig):
    notes = True

    min_change: float = Field(gt=0)
    for_evaluations: int = Field(ge=1)


def _noise(series: RecentValues) -> float:
    """The standard deviation, from second differences, so that a trend is no part of it."""
    values = series.values[-2 * _WINDOW :]
    triples = zip(values, values[1:], values[2:], strict=False)
    return median([abs(a - 2 * b + c) for a, b, c in triples] or [0.0]) / 1.65


@stateful
class Overfitting(Detector):
    Config = OverfittingConfig
    signals = tuple(_PAIRS)
    per_signal = True

    def __init__(self) -> None:
        self.shift = LevelShift(block=3)
        self.training_then: float | None = None  # When evaluation was at its best.
        self.training_count = 0

    def on_value(
        self, config: OverfittingConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        # A custom rule's key is taken for a loss.
        signal, sign = _PAIRS.get(series.signal, _PAIRS["eval_loss"])
        shift, training, now = self.shift, run.get(signal), None
        if training and training.count and (sign < 0 or training.traits.supervised):
            fresh = training.count - self.training_count
            now = fmean(training.values[-min(max(fresh, 3), _WINDOW) :])
            self.training_count = training.count
        limit = shift.reference + config.min_change * abs(shift.reference)
        limit = limit if shift.ready else math.inf
        shifted = shift.update(series.steps[-1], sign * series.last, limit, config.for_evaluations)
        if shift.renewed:
            self.training_then = now
        if alert.finding:
            return shift.recovery(config.for_evaluations)
        then = self.training_then
        if not shifted or then is None or now is None:
            return None
        if sign * (then - now) <= config.min_change * abs(then):
            return None
        before, after = sign * shift.reference, median(series.values[-3:])
        if sign * (after - before) < _NOISE_MULTIPLE * _noise(series):
            return None
        worse, better = ("rose", "fell")[::sign]
        summary = (
            f"{series.title} {worse} from {number(before)} to {number(after)} since step "
            f"{shift.onset}, while training {signal} {better} from {number(then)} to {number(now)}"
        )
        return Finding("info", summary, shift.onset, series.signal, before, after)
