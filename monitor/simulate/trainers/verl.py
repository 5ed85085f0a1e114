"""verl under Ray: one line a step, of over 2,000 characters, with NumPy's reprs in it."""

from collections.abc import Iterator

from monitor.simulate.training import SimulatedStep

_PREFIX = "\x1b[36m(TaskRunner pid=5120)\x1b[0m "
_PHASES = {"gen": 0.55, "reward": 0.02, "old_log_prob": 0.08, "ref": 0.08, "update_actor": 0.27}
_PROMPT, _BATCH, _GPUS = 104.0, 256, 8


def lines(step: SimulatedStep) -> Iterator[str]:
    noise = step.noise
    tokens = round(_BATCH * (_PROMPT + step.response_length))
    actor = {
        "pg_loss": step.policy_loss,
        "kl_loss": step.kl,
        "kl_coef": 0.001,
        "pg_clipfrac": noise.uniform(0, 0.004),
        "ppo_kl": noise.gauss(0, 0.0002),
        "grad_norm": step.grad_norm,
        "lr": 1e-06,
    }
    pairs: dict[str, object] = {"step": step.number, "actor/entropy": step.entropy}
    pairs |= {f"actor/{key}": f"np.float64({value})" for key, value in actor.items()}
    pairs |= {"training/global_step": step.number, "training/epoch": 0}
    spreads = {
        "global_seqlen": (tokens / _GPUS, tokens / 7.5, tokens / 8.5),
        "critic/score": (step.reward, 1.0, 0.0),
        "critic/rewards": (step.reward, 1.0, 0.0),
        "critic/advantages": (noise.gauss(0, 0.03), noise.uniform(1, 2), -noise.uniform(1, 2)),
        "critic/returns": (noise.gauss(0, 0.03), noise.uniform(1, 2), -noise.uniform(1, 2)),
        "response_length": (step.response_length, 1024.0, float(noise.randint(20, 60))),
        "prompt_length": (noise.gauss(_PROMPT, 2), 256.0, float(noise.randint(50, 70))),
    }
    for name, values in spreads.items():
        pairs |= {f"{name}/{k}": v for k, v in zip(("mean", "max", "min"), values, strict=True)}
    for phase, share in _PHASES.items():
        pairs[f"timing_s/{phase}"] = share * step.seconds
        pairs[f"timing_per_token_ms/{phase}"] = 1000 * share * step.seconds / tokens
    pairs |= {
        "timing_s/step": step.seconds,
        "perf/mfu/actor": noise.uniform(0.28, 0.31),
        "perf/max_memory_allocated_gb": noise.uniform(41, 43),
        "perf/cpu_memory_used_gb": noise.uniform(88, 92),
        "perf/total_num_tokens": tokens,
        "perf/time_per_step": step.seconds,
        "perf/throughput": tokens / step.seconds / _GPUS,
    }
    if step.saves:
        yield f"{_PREFIX}local_global_step_folder: checkpoints/grpo/global_step_{step.number}"
    yield _PREFIX + " - ".join(f"{key}:{value}" for key, value in pairs.items())
    if step.number == step.total:
        yield f"{_PREFIX}\"Final validation metrics: {{'val-core/acc/mean@1': {step.reward}}}\""
