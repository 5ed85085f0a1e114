"""A note of one value far above its neighbours: worth a look, and never a page."""

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import middle
from monitor.formatting import number
from monitor.snapshot import stateful

_NEIGHBOURS = 32
#: A spiky run gets one note in so many values.
_REST = 200


class SpikeConfig(DetectorConfig):
    notes = True

    factor: float = Field(gt=1)
    loss_factor: float = Field(gt=1)


def _factor(keys: SpikeConfig, curve: RecentValues) -> float:
    """How far above its neighbours a spike stands; 0 for a policy loss, which swings freely."""
    if curve.signal != "loss":
        return keys.factor
    return keys.loss_factor if curve.traits.supervised else 0.0


@stateful
class Spike(Detector):
    Config = SpikeConfig
    signals = ("loss", "grad_norm", "kl", "approx_kl")
    per_signal = True

    def __init__(self) -> None:
        self.awake_at = _NEIGHBOURS // 2

    def on_value(self, keys: SpikeConfig, run: RunState, curve: RecentValues) -> Verdict:
        values = curve.values
        if curve.count < self.awake_at or not (factor := _factor(keys, curve)):
            return None
        peak = values[-2]
        if peak <= factor * abs(values[-3]) or peak <= abs(curve.last):
            return None
        earlier = [abs(value) for value in values[-_NEIGHBOURS - 2 : -2]]
        usual = middle(earlier)
        if not usual or peak <= factor * max(earlier) or curve.last - usual > (peak - usual) * 0.8:
            return None
        self.awake_at = curve.count + _REST
        step = curve.steps[-2]
        summary = f"{curve.label} spiked from {number(usual)} to {number(peak)} at step {step}"
        return Finding("info", summary, step, curve.signal, usual, peak, over=True)

    def armed(self, keys: SpikeConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return any(_factor(keys, curve) for curve in curves)
