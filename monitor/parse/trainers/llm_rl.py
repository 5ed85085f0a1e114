"""Trainers for reinforcement learning on language models."""

from monitor.core.events import CheckpointSaved, JobFinished, StepsSkipped
from monitor.parse.keys.roles import KeyRole
from monitor.parse.trainers.base import EventPattern, Trainer

VERL = Trainer(
    "verl",
    signature_keys=("critic score mean",),
    event_patterns=(
        EventPattern(StepsSkipped(from_grad_norm=True), "grad_norm is not finite"),
        EventPattern(JobFinished(), "final validation metrics"),
        EventPattern(
            CheckpointSaved(),
            "local_global_step_folder",
            r"local_global_step_folder: (?P<name>\S{1,300})",
        ),
    ),
)

OPENRLHF = Trainer(
    "openrlhf",
    signature_keys=(
        "global step, policy loss, actor lr",
        "global step, policy loss, return",
        "gpt loss",
    ),
    event_patterns=(
        # These bars count micro-batches, anew in every round.
        EventPattern(None, "act_lr=", r"^ *+train epoch \[#/#\]"),
        EventPattern(None, "episode [#/#]:"),
    ),
)

NEMO_RL = Trainer(
    "nemo-rl",
    signature_keys=("generation kl error", "mean generation length"),
    event_patterns=(
        EventPattern(JobFinished(), "max number of steps has been reached"),
        EventPattern(JobFinished(), "timeout has been reached"),
    ),
)

SLIME = Trainer(
    "slime",
    signature_keys=(
        "train pg loss, train ppo kl",
        "rollout raw reward",
        "perf actor train tok per sec",
    ),
    keys={
        "rollout rewards": None,  # Centred on each group's mean, so always near 0.
        "perf actor train tok per sec": KeyRole("throughput", 0),
        "perf": KeyRole("step", 0),
    },
    event_patterns=(EventPattern(None, "critic-step #:"),),
)
