"""A note of one value far above its neighbours: worth a look, and never a page."""

from statistics import median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import NEVER, Detector, DetectorConfig, next_multiple
from monitor.detect.run_state import RunState
from monitor.detect.series import Series

#: A value is compared with so many before it, which are looked at once in `_REVIEW` values.
_NEIGHBOURS, _REVIEW, _FEWEST = 48, 32, 16
#: A spiky run gets one note in so many values.
_QUIET_VALUES = 200


@stateful
class Spike(Detector):
    class Config(DetectorConfig):
        notes = True

        factor: float = Field(gt=1)
        loss_factor: float = Field(gt=1)

    signals = ("loss", "grad_norm", "kl", "approx_kl")

    quiet_until = _FEWEST

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        values, factor = series.values, _factor(config, series)
        if series.count < self.quiet_until or not factor:
            self.sleep(self.quiet_until if factor else NEVER)
            return None
        # These stay among the neighbours until the next review, so only a higher value can be one.
        high = factor * max(map(abs, values[_REVIEW - _NEIGHBOURS : -1]))
        if values[-1] <= high:
            self.sleep(next_multiple(series.count, _REVIEW), high=high)
        peak = values[-2]
        if peak <= factor * abs(values[-3]) or peak <= abs(values[-1]):
            return None
        earlier = [abs(value) for value in values[-_NEIGHBOURS - 2 : -2]]
        usual = median(earlier)
        if not usual or peak <= factor * max(earlier) or series.last - usual > (peak - usual) * 0.8:
            return None
        self.quiet_until = series.count + _QUIET_VALUES
        step = series.steps[-2]
        summary = f"{series.title} spiked from {number(usual)} to {number(peak)} at step {step}"
        return Finding("info", summary, step, series.signal, usual, peak, transient=True)

    def armed(self, config: Config, run: RunState, series: Series | None) -> bool:
        return series is not None and _factor(config, series) > 0


def _factor(config: Spike.Config, series: Series) -> float:
    """How far above its neighbours a spike stands; 0 for a policy loss, which swings freely."""
    if series.signal != "loss":
        return config.factor
    return config.loss_factor if series.traits.supervised else 0.0
