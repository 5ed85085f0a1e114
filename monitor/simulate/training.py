"""The numbers of a made-up training run, whatever trainer then prints them."""

import math
import random
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any, Literal

Failure = Literal[
    "overflow_streak",
    "kl_blowup",
    "reward_collapse",
    "dead_reward_function",
    "throughput_drop",
    "nonfinite",
    "loss_divergence",
    "crash",
]

#: The kind of alert that a failure raises, if it is not named after that.
KINDS = {"dead_reward_function": "reward_collapse"}

_SAVE_EVERY = 50
_START = datetime(2026, 3, 4, 5, 6, 7)
#: A loss scaler starts too high, finds its level, and now and then tries twice that.
_FIRST_SCALE, _SAFE_SCALE, _GROWTH_EVERY = 2.0**16, 2.0**13, 200
_FAILURE_RAMP = 12
#: What a trainer's template may print of one step, by name.
SimulatedStep = dict[str, Any]


def steps(
    total: int, seed: int, failure: Failure | None, failing: range
) -> Iterator[SimulatedStep]:
    """A run that suffers `failure` during the steps of `failing`, and is healthy otherwise."""
    rng, noise = random.Random(seed), random.Random(~seed)
    step_seconds, half_learnt_at = rng.uniform(2, 6), rng.uniform(40, 80)
    scale, since_skip, skips, elapsed = _FIRST_SCALE, 0, 0, 0.0

    def about(value: float, spread: float) -> float:
        return value * rng.lognormvariate(0, spread)

    for number in range(1, total + 1):
        fault = failure if number in failing else None
        age = number - failing.start + 1
        depth = min(1.0, age / _FAILURE_RAMP)
        learnt = number / (number + half_learnt_at)
        loss = about(4.0 - 2.2 * learnt, 0.015)
        reward = 0.15 + 0.7 * learnt
        kl = about(0.0005 + 0.04 * learnt, 0.12)
        grad_norm = about(1.6 - learnt, 0.1)
        seconds = about(step_seconds, 0.02) * (2.5 if rng.random() < 0.005 else 1)
        skipped = scale > _SAFE_SCALE
        match fault:
            case "overflow_streak":
                skipped = True
            case "kl_blowup":
                kl *= 1.35 ** min(age, 24)
            case "reward_collapse":
                reward += (0.04 - reward) * depth
            case "throughput_drop":
                seconds *= 2.5
            case "nonfinite":
                loss = grad_norm = math.nan
            case "loss_divergence":
                loss += 6 * depth
                grad_norm *= 1 + 20 * depth
        since_skip, skips, elapsed = (
            0 if skipped else since_skip + 1,
            skips + skipped,
            elapsed + seconds,
        )
        if skipped:
            scale = max(1.0, scale / 2)
        elif since_skip % _GROWTH_EVERY == 0:
            scale *= 2
        yield {
            "number": number,
            "total": total,
            "saves": number % _SAVE_EVERY == 0,
            "time": _START + timedelta(seconds=elapsed),
            "elapsed": elapsed,  # Seconds since the start.
            "seconds": seconds,
            "loss": loss,  # A supervised loss.
            "policy_loss": rng.gauss(0, 0.02),
            "reward": min(1.0, max(0.0, rng.gauss(reward, 0.025))),
            "grader_is_dead": fault == "dead_reward_function",
            "kl": kl,
            "entropy": about(0.9 - 0.4 * learnt, 0.03),
            "grad_norm": grad_norm,
            "response_length": about(280 + 60 * learnt, 0.02),
            "scale": scale,  # The loss scale after this step.
            "skipped": skipped,
            "skips": skips,  # So far.
            "noise": noise,  # For values that nobody judges.
        }
