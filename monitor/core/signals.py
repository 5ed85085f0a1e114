"""The catalogue of signals. `rules/signals.yaml` says which logged keys feed each."""

from dataclasses import dataclass

from monitor.core.model import Labels


@dataclass(frozen=True)
class Signal:
    title: str  #: At the start of a sentence, or over a chart.
    help: str  #: Of its Prometheus metric.
    in_seconds: bool = False
    #: It only doubles and halves, so it is drawn as stairs on a log axis, and is never forecast.
    powers_of_two: bool = False
    #: It tells more about training, but an entry that has only such values is no training step.
    auxiliary: bool = False


#: By name, in the order in which they are shown.
SIGNALS = {
    "loss": Signal("Loss", "Latest training loss."),
    "reward": Signal("Reward", "Latest mean reward."),
    "kl": Signal("KL", "Latest KL divergence from the reference model."),
    "approx_kl": Signal(
        "Approximate KL", "Latest KL divergence between the old and the new policy."
    ),
    "rollout_mismatch": Signal(
        "Rollout mismatch",
        "Latest gap between the sampler's and the trainer's probabilities.",
        auxiliary=True,
    ),
    "entropy": Signal("Entropy", "Latest policy entropy."),
    "grad_norm": Signal("Gradient norm", "Latest gradient norm."),
    "loss_scale": Signal("Loss scale", "Latest mixed-precision loss scale.", powers_of_two=True),
    "throughput": Signal("Throughput", "Current speed, in the log's own unit."),
    "step_time": Signal("Step time", "Duration of the latest step.", in_seconds=True),
    "response_length": Signal(
        "Response length", "Latest mean response length, in the log's own unit."
    ),
    "eval_loss": Signal("Evaluation loss", "Latest evaluation loss.", auxiliary=True),
    "eval_reward": Signal("Evaluation reward", "Latest mean evaluation reward.", auxiliary=True),
    "value_loss": Signal("Value loss", "Latest loss of the value function.", auxiliary=True),
    "reward_std": Signal("Reward spread", "Latest standard deviation of rewards.", auxiliary=True),
    "truncated_ratio": Signal(
        "Truncated share", "Latest share of responses cut off at the length cap.", auxiliary=True
    ),
    "clip_fraction": Signal(
        "Clip fraction", "Latest share of policy ratios that were clipped.", auxiliary=True
    ),
    "learning_rate": Signal("Learning rate", "Latest learning rate.", auxiliary=True),
}
#: The signals that tell how a job did, and whether more is better (1) or less (-1).
RESULTS = {"loss": -1, "eval_loss": -1, "reward": 1, "eval_reward": 1}
#: A logged key that a user's rule asks for travels as a signal with this prefix.
RAW_KEY = "key:"
#: The time that one rank took for a part of its step travels as a signal with this prefix.
RANK_TIMER = "timer:"
#: The family of a run's reward functions. The keys that match a user's pattern are one too.
COMPONENT = "component"
_MEMBER = "\0"


def member(family: str, name: str) -> str:
    """Each of a family's members travels as a signal of its own, under this name."""
    return f"{family}{_MEMBER}{name}"


def family(signal: str) -> str:
    """What a rule asks for. Most signals are a family of one."""
    return signal.partition(_MEMBER)[0]


def member_labels(signal: str) -> Labels:
    """What tells its incidents from those of the rest of its family."""
    kind, _, name = signal.partition(_MEMBER)
    return ((COMPONENT if kind == COMPONENT else "key", name),) if name else ()


def public_name(signal: str) -> str:
    """As an incident gives it: a signal of the catalogue, or else a logged key."""
    kind, _, name = signal.partition(_MEMBER)
    return "reward" if kind == COMPONENT else name or kind.removeprefix(RAW_KEY)


def title(signal: str) -> str:
    if family(signal) == COMPONENT:
        return f"Reward function {signal.partition(_MEMBER)[2]}"
    return SIGNALS[signal].title if signal in SIGNALS else public_name(signal)
