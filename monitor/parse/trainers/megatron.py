"""Megatron-LM, and the forks that keep its line of values between bars."""

from monitor.model import EventKind
from monitor.parse.trainers.base import EventPattern, Trainer

MEGATRON = Trainer(
    "megatron",
    marks=("iteration, elapsed time per iteration ms", "iteration, elapsed time per iteration s"),
    messages=(
        EventPattern(
            EventKind.CHECKPOINT,
            "successfully saved checkpoint",
            r"successfully saved checkpoint (?:at|from) (?P<name>iteration .{1,300})",
        ),
        EventPattern(None, "saving checkpoint at iteration"),
        EventPattern(EventKind.FINISHED, "after training is done"),
        EventPattern(EventKind.FINISHED, "exiting program at iteration"),
        EventPattern(EventKind.FINISHED, "exiting program after # minutes"),
        EventPattern(
            EventKind.STOPPED, "exiting program after receiving sigterm", detail="cancelled"
        ),
        EventPattern(EventKind.FATAL, "unexpected result", r"result (?:nan|-?inf) \(", "nonfinite"),
    ),
    scale_floor=1.0,
)

GPT_NEOX = Trainer(
    "gpt-neox",
    marks=("iteration, approx flops per gpu",),
    messages=(EventPattern(EventKind.FINISHED, "results at the end of training"),),
    scale_floor=1.0,
)
