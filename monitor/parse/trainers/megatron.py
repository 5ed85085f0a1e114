"""Megatron-LM, and the forks that keep its line of values between bars."""

from monitor.core.events import CheckpointSaved, JobFinished, JobStopped
from monitor.parse.trainers.base import EventPattern, Trainer, fatal

MEGATRON = Trainer(
    "megatron",
    signature_keys=(
        "iteration, elapsed time per iteration ms",
        "iteration, elapsed time per iteration s",
    ),
    event_patterns=(
        EventPattern(
            CheckpointSaved(),
            "successfully saved checkpoint",
            r"successfully saved checkpoint (?:at|from) (?P<name>iteration .{1,300})",
        ),
        EventPattern(None, "saving checkpoint at iteration"),
        EventPattern(JobFinished(), "after training is done"),
        EventPattern(JobFinished(), "exiting program at iteration"),
        EventPattern(JobFinished(), "exiting program after # minutes"),
        EventPattern(JobStopped(reason="terminated"), "exiting program after receiving sigterm"),
        EventPattern(fatal("nonfinite"), "unexpected result", r"result (?:nan|-?inf) \("),
    ),
    scale_floor=1.0,
)

GPT_NEOX = Trainer(
    "gpt-neox",
    signature_keys=("iteration, approx flops per gpu",),
    event_patterns=(EventPattern(JobFinished(), "results at the end of training"),),
    scale_floor=1.0,
)
