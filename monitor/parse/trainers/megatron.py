"""Megatron-LM, and the forks that keep its line of values between bars."""

from monitor.model import EventKind
from monitor.parse.trainer import Message, Trainer

MEGATRON = Trainer(
    "megatron",
    marks=("iteration, elapsed time per iteration ms", "iteration, elapsed time per iteration s"),
    messages=(
        Message(
            EventKind.CHECKPOINT,
            "successfully saved checkpoint",
            r"successfully saved checkpoint (?:at|from) (?P<name>iteration .{1,300})",
        ),
        Message(None, "saving checkpoint at iteration"),
        Message(EventKind.FINISHED, "after training is done"),
        Message(EventKind.FINISHED, "exiting program at iteration"),
        Message(EventKind.FINISHED, "exiting program after # minutes"),
        Message(EventKind.STOPPED, "exiting program after receiving sigterm", detail="cancelled"),
        Message(EventKind.FATAL, "unexpected result", r"result (?:nan|-?inf) \(", "nonfinite"),
    ),
    scale_floor=1.0,
)

GPT_NEOX = Trainer(
    "gpt-neox",
    marks=("iteration, approx flops per gpu",),
    messages=(Message(EventKind.FINISHED, "results at the end of training"),),
    scale_floor=1.0,
)
