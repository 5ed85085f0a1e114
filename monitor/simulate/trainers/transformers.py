"""The Hugging Face Trainer's console, and TRL's: a dict with no step, after a progress bar."""

import math
from collections.abc import Iterator

from monitor.simulate.training import SimulatedStep


def supervised(step: SimulatedStep) -> Iterator[str]:
    # The Trainer's filter prints a loss that is NaN as 0.0.
    return _console(step, 0.0 if math.isnan(step.loss) else step.loss, {})


def grpo(step: SimulatedStep) -> Iterator[str]:
    values = {
        "num_tokens": 20_000.0 * step.number,
        "completions/mean_length": step.response_length,
        "completions/clipped_ratio": step.noise.uniform(0, 0.05),
        "rewards/accuracy/mean": step.reward,
        "reward": step.reward,
        "reward_std": step.noise.uniform(0.25, 0.35),
        "kl": step.kl,
        "entropy": step.entropy,
        "step_time": step.seconds,
    }
    return _console(step, step.policy_loss, values)


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{rest:02}".removeprefix("0:")


def _console(step: SimulatedStep, loss: float, values: dict[str, float]) -> Iterator[str]:
    done = step.number / step.total
    left = _clock((step.total - step.number) * step.seconds)
    yield (
        f"\r{done:4.0%}|{'█' * int(10 * done):10}| {step.number}/{step.total} "
        f"[{_clock(step.elapsed)}<{left}, {step.seconds:5.2f}s/it]"
    )
    first = {"loss": round(loss, 4), "grad_norm": step.grad_norm, "learning_rate": 2e-05}
    yield repr(first | values | {"epoch": round(done, 2)})
    if step.saves:
        yield f"Saving model checkpoint to output/checkpoint-{step.number}"
    if step.number == step.total:
        rate = round(step.total / step.elapsed, 3)
        totals = {"train_runtime": round(step.elapsed, 4), "train_steps_per_second": rate}
        yield repr(totals | {"train_loss": loss, "epoch": 1.0})
