"""A note of one value far above its neighbours: worth a look, and never a page."""

from statistics import median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RecentValues, RunState

_NEIGHBOURS = 32
#: A spiky run gets one note in so many values.
_QUIET_VALUES = 200


class SpikeConfig(DetectorConfig):
    notes = True

    factor: float = Field(gt=1)
    loss_factor: float = Field(gt=1)


def _factor(config: SpikeConfig, series: RecentValues) -> float:
    """How far above its neighbours a spike stands; 0 for a policy loss, which swings freely."""
    if series.signal != "loss":
        return config.factor
    return config.loss_factor if series.traits.supervised else 0.0


@stateful
class Spike(Detector):
    Config = SpikeConfig
    signals = ("loss", "grad_norm", "kl", "approx_kl")
    per_signal = True

    def __init__(self) -> None:
        self.quiet_until = _NEIGHBOURS // 2

    def on_value(
        self, config: SpikeConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        values = series.values
        if series.count < self.quiet_until or not (factor := _factor(config, series)):
            return None
        peak = values[-2]
        if peak <= factor * abs(values[-3]) or peak <= abs(series.last):
            return None
        earlier = [abs(value) for value in values[-_NEIGHBOURS - 2 : -2]]
        usual = median(earlier)
        if not usual or peak <= factor * max(earlier) or series.last - usual > (peak - usual) * 0.8:
            return None
        self.quiet_until = series.count + _QUIET_VALUES
        step = series.steps[-2]
        summary = f"{series.title} spiked from {number(usual)} to {number(peak)} at step {step}"
        return Finding("info", summary, step, series.signal, usual, peak, transient=True)

    def armed(self, config: SpikeConfig, run: RunState, all_series: list[RecentValues]) -> bool:
        return any(_factor(config, series) for series in all_series)
