"""What an early warning says: what is happening, and what may follow."""

from monitor.core.formatting import number
from monitor.core.signals import SIGNALS
from monitor.detect.prediction.signs import Sign
from monitor.detect.run_state import RecentValues

_WHAT_MAY_FOLLOW = {
    "reward_collapse": "the model may be losing what it has learned",
    "kl_blowup": "the policy may be changing too fast to stay stable",
    "loss_divergence": "training may be diverging",
    "throughput_drop": "the run will take longer than planned",
}


def summary(
    kind: str, series: RecentValues, sign: Sign, value: float, usual: float, precedes: str
) -> str:
    """`precedes` is the signal that this one is a precursor of, if it is one."""

    def amount(size: float) -> str:
        return number(size) + " s" * SIGNALS[series.signal].in_seconds

    name = series.title if series.title.startswith("KL") else _lower_first(series.title)
    if sign.name == "forecast_crosses":
        steps = round(sign.ahead * (series.steps[-1] - series.steps[-5]) / 4)
        ahead = f"to be near {amount(sign.median)} in {steps:,} steps"
        happening = (
            f"has {'risen' if value > usual else 'fallen'} from its usual {amount(usual)}"
            f" to {amount(value)}, and is forecast {ahead}"
        )
    else:
        happening = (
            f"{'jumped' if value > sign.median else 'dropped'} from about {amount(sign.median)}"
            f" to {amount(value)}, starting at step {series.step_back(sign.values):,}"
        )
    outlook = f"If this lasts, {_WHAT_MAY_FOLLOW[kind]}"
    if precedes:
        outlook = f"That can come before a fall in {precedes}"
    return f"Early warning: {name} {happening}. {outlook}"


def _lower_first(text: str) -> str:
    return text[:1].lower() + text[1:]
