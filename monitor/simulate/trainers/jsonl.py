"""A script of one's own that writes JSON Lines."""

import json
from collections.abc import Iterator

from monitor.simulate.training import SimulatedStep


def lines(step: SimulatedStep) -> Iterator[str]:
    values = {
        "loss": step.loss,
        "reward": step.reward,
        "kl": step.kl,
        "grad_norm": step.grad_norm,
        "tokens_per_second": 100_000 / step.seconds,
    }
    yield json.dumps({"step": step.number} | {k: round(v, 5) for k, v in values.items()})
