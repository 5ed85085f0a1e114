"""Logs of made-up runs in the wordings of real trainers. The same arguments give the same log.

for line in log("verl", steps=1000, seed=3, failure="kl_blowup", onset=400): ...
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from monitor.simulate import training
from monitor.simulate.trainers import deepspeed_chat, jsonl, megatron, transformers, verl
from monitor.simulate.training import Failure, SimulatedStep

_CRASH = (
    "Traceback (most recent call last):",
    '  File "train.py", line 212, in <module>',
    "    loss.backward()",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
)


class SimulatedTrainer(NamedTuple):
    lines: Callable[[SimulatedStep], Iterable[str]]
    shows: tuple[Failure, ...]  #: The failures that can be seen in what it prints.


TRAINERS = {
    "deepspeed-chat": SimulatedTrainer(
        deepspeed_chat.lines, ("overflow_streak", "reward_collapse", "throughput_drop", "crash")
    ),
    "jsonl": SimulatedTrainer(
        jsonl.lines,
        ("kl_blowup", "reward_collapse", "throughput_drop", "nonfinite"),
    ),
    "megatron": SimulatedTrainer(
        megatron.lines,
        ("overflow_streak", "throughput_drop", "nonfinite", "loss_divergence", "crash"),
    ),
    "transformers": SimulatedTrainer(
        transformers.supervised, ("nonfinite", "loss_divergence", "crash")
    ),
    "trl": SimulatedTrainer(
        transformers.grpo, ("kl_blowup", "reward_collapse", "throughput_drop", "crash")
    ),
    "verl": SimulatedTrainer(
        verl.lines, ("kl_blowup", "reward_collapse", "throughput_drop", "crash")
    ),
}


def by_step(
    trainer: str,
    steps: int = 300,
    seed: int = 0,
    failure: Failure | None = None,
    onset: int | None = None,
    until: int | None = None,
) -> Iterator[list[str]]:
    """The lines of each step. A failure lasts from `onset` (by default halfway) up to `until`."""
    if failure and failure not in TRAINERS[trainer].shows:
        raise ValueError(f"{failure} cannot be seen in a log of {trainer}")
    failing = range(steps // 2 if onset is None else onset, until or steps + 1)
    for step in training.steps(steps, seed, failure, failing):
        if failure == "crash" and step.number in failing:
            yield list(_CRASH)
            return
        yield list(TRAINERS[trainer].lines(step))


def log(
    trainer: str,
    steps: int = 300,
    seed: int = 0,
    failure: Failure | None = None,
    onset: int | None = None,
    until: int | None = None,
) -> Iterator[str]:
    """The same, line by line, each with its newline."""
    for lines in by_step(trainer, steps, seed, failure, onset, until):
        yield from (f"{line}\n" for line in lines)
