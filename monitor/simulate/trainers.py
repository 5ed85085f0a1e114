"""Logs of made-up runs in the wordings of real trainers. The same arguments give the same log.

What a trainer prints for one step is its template in `wordings/`.

for line in log("verl", steps=1000, seed=3, failure="kl_blowup", onset=400): ...
"""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader

from monitor.simulate import training
from monitor.simulate.training import Failure, SimulatedStep

#: By trainer: the failures that can be seen in what it prints.
TRAINERS: dict[str, tuple[Failure, ...]] = {
    "deepspeed-chat": ("overflow_streak", "reward_collapse", "throughput_drop", "crash"),
    "jsonl": ("kl_blowup", "reward_collapse", "throughput_drop", "nonfinite"),
    "megatron": ("overflow_streak", "throughput_drop", "nonfinite", "loss_divergence", "crash"),
    "transformers": ("nonfinite", "loss_divergence", "crash"),
    "trl": ("kl_blowup", "reward_collapse", "dead_reward_function", "throughput_drop", "crash"),
    "verl": ("kl_blowup", "reward_collapse", "throughput_drop", "crash"),
}
_CRASH = (
    "Traceback (most recent call last):",
    '  File "train.py", line 212, in <module>',
    "    loss.backward()",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.",
)
_WORDINGS = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("wordings")),
    trim_blocks=True,
    auto_reload=False,
)
_WORDINGS.filters["json"], _WORDINGS.tests["nan"] = json.dumps, math.isnan


def lines(trainer: str, step: SimulatedStep) -> list[str]:
    return _WORDINGS.get_template(f"{trainer}.jinja").render(step).rstrip("\n").split("\n")


def by_step(
    trainer: str,
    steps: int = 300,
    seed: int = 0,
    failure: Failure | None = None,
    onset: int | None = None,
    until: int | None = None,
) -> Iterator[list[str]]:
    """The lines of each step. A failure lasts from `onset` (by default halfway) up to `until`."""
    if failure and failure not in TRAINERS[trainer]:
        raise ValueError(f"{failure} cannot be seen in a log of {trainer}")
    failing = range(steps // 2 if onset is None else onset, until or steps + 1)
    for number, step in enumerate(training.steps(steps, seed, failure, failing), 1):
        if failure == "crash" and number in failing:
            yield list(_CRASH)
            return
        yield lines(trainer, step)


def log(*arguments: Any, **named: Any) -> Iterator[str]:
    """What `by_step` gives for these arguments, line by line, each with its newline."""
    return (f"{line}\n" for step in by_step(*arguments, **named) for line in step)
