"""Megatron-LM, logging every iteration."""

import math
from collections.abc import Iterator

from monitor.simulate.training import SimulatedStep

_BATCH = 256


def lines(step: SimulatedStep) -> Iterator[str]:
    clock = f"{step.time:%Y-%m-%d %H:%M:%S}"
    # A skipped iteration has no loss or gradient norm, and a loss that is NaN is left out.
    has_loss = not step.skipped and not math.isnan(step.loss)
    fields = [
        f" [{clock}] iteration {step.number:8}/{step.total:8}",
        f"consumed samples: {step.number * _BATCH:12}",
        f"elapsed time per iteration (ms): {step.seconds * 1000:.1f}",
        f"throughput per GPU (TFLOP/s/GPU): {700 / step.seconds:.1f}",
        "learning rate: 1.500000E-04",
        f"global batch size: {_BATCH:5}",
        *[f"lm loss: {step.loss:.6E}"] * has_loss,
        f"loss scale: {step.scale:.1f}",
        *[f"grad norm: {step.grad_norm:.3f}"] * (not step.skipped),
        f"number of skipped iterations: {step.skipped:3}",
        "number of nan iterations:   0 |",
    ]
    yield " | ".join(fields)
    if step.saves:
        yield f"  successfully saved checkpoint from iteration {step.number:7} to checkpoints/gpt"
    if step.number == step.total:
        yield f"[after training is done] datetime: {clock}"
