"""Trainers for reinforcement learning on language models."""

from monitor.model import EventKind
from monitor.parse.keys import Meaning
from monitor.parse.trainer import Message, Trainer

VERL = Trainer(
    "verl",
    marks=("critic score mean",),
    messages=(
        Message(EventKind.SKIP, "grad_norm is not finite", detail="grad_norm"),
        Message(EventKind.FINISHED, "final validation metrics"),
        Message(
            EventKind.CHECKPOINT,
            "local_global_step_folder",
            r"local_global_step_folder: (?P<name>\S{1,300})",
        ),
    ),
)

OPENRLHF = Trainer(
    "openrlhf",
    marks=("global step, policy loss, actor lr", "global step, policy loss, return", "gpt loss"),
    messages=(
        # These bars count micro-batches, anew in every round.
        Message(None, "act_lr=", r"^ *+train epoch \[#/#\]"),
        Message(None, "episode [#/#]:"),
    ),
)

NEMO_RL = Trainer(
    "nemo-rl",
    marks=("generation kl error", "mean generation length"),
    messages=(
        Message(EventKind.FINISHED, "max number of steps has been reached"),
        Message(EventKind.FINISHED, "timeout has been reached"),
    ),
)

SLIME = Trainer(
    "slime",
    marks=("train pg loss, train ppo kl", "rollout raw reward", "perf actor train tok per sec"),
    keys={
        "rollout rewards": None,  # Centred on each group's mean, so always near 0.
        "perf actor train tok per sec": Meaning("throughput", 0),
        "perf": Meaning("step", 0),
    },
    messages=(Message(None, "critic-step #:"),),
)
