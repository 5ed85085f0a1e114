"""The catalogue of signals. `rules/signals.yaml` says which logged keys feed each."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Signal:
    title: str  #: At the start of a sentence, or over a chart.
    help: str  #: Of its Prometheus metric.
    in_seconds: bool = False
    #: It only doubles and halves, so it is drawn as stairs on a log axis, and is never forecast.
    powers_of_two: bool = False


#: By name, in the order in which they are shown.
SIGNALS = {
    "loss": Signal("Loss", "Latest training loss."),
    "reward": Signal("Reward", "Latest mean reward."),
    "kl": Signal("KL", "Latest KL divergence from the reference model."),
    "approx_kl": Signal(
        "Approximate KL", "Latest KL divergence between the old and the new policy."
    ),
    "entropy": Signal("Entropy", "Latest policy entropy."),
    "grad_norm": Signal("Gradient norm", "Latest gradient norm."),
    "loss_scale": Signal("Loss scale", "Latest mixed-precision loss scale.", powers_of_two=True),
    "throughput": Signal("Throughput", "Current speed, in the log's own unit."),
    "step_time": Signal("Step time", "Duration of the latest step.", in_seconds=True),
    "response_length": Signal(
        "Response length", "Latest mean response length, in the log's own unit."
    ),
}
#: A logged key that a user's rule asks for travels as a signal with this prefix.
RAW_KEY = "key:"


def title(signal: str) -> str:
    return SIGNALS[signal].title if signal in SIGNALS else signal.removeprefix(RAW_KEY)
