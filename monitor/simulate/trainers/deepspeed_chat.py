"""DeepSpeed-Chat's PPO stage as it printed in 2023: several lines a step, and two engines."""

from collections.abc import Iterator

from monitor.simulate.training import SimulatedStep

_BATCH = 32
_REPORT_EVERY = 10


def lines(step: SimulatedStep) -> Iterator[str]:
    info = f"[{step.time:%Y-%m-%d %H:%M:%S},{step.time.microsecond // 1000:03}] [INFO]"
    number, seconds = step.number, step.seconds
    speed, mean = _BATCH / seconds, _BATCH * number / step.elapsed
    if step.skipped:
        yield (
            f"{info} [loss_scaler.py:181:update_scale] [deepspeed] OVERFLOW! Rank 0 Skipping step. "
            f"Attempted loss scale: {step.scale * 2:.0f}, reducing to {step.scale:.0f}"
        )
    if number % _REPORT_EVERY == 0:
        progress = f"{info} [logging.py:96:log_dist] [Rank 0] step={number}"
        yield f"{progress}, skipped={step.skips}, lr=[9.65e-06], mom=[(0.9, 0.95)]"
        yield (
            f"{info} [timer.py:199:stop] epoch=0/micro_step={number}/global_step={number}, "
            f"RunningAvgSamplesPerSec={5 * mean}, CurrSamplesPerSec={5 * speed}, "
            "MemAllocated=14.2GB, MaxMemAllocated=27.5GB"
        )
        yield f"{progress}, skipped=0, lr=[5e-06], mom=[(0.9, 0.95)]"
    yield (
        f"epoch: 0|step: {number - 1}|ppo_ep: 1|act_loss: {step.policy_loss}"
        f"|cri_loss: {step.noise.uniform(0.02, 0.09)}|unsuper_loss: 0.0"
    )
    yield f"average reward score: {8 * step.reward - 4}"
    yield "-" * 85
    yield (
        f"|E2E latency={seconds:.2f}s |Gather latency=0.00s (0.00%) "
        f"|Generate time={0.74 * seconds:.2f}s (74.00%) |Training time={0.2 * seconds:.2f}s "
        f"(20.00%) |Others={0.06 * seconds:.2f} (6.00%)|CurSamplesPerSec={speed:.2f} "
        f"|AvgSamplesPerSec={mean:.2f}"
    )
    if number == step.total:
        yield "saving model ..."
        yield f"{info} [launch.py:460:main] Process 4242 exits successfully."
