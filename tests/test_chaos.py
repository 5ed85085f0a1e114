"""A short trial of `benchmarks/chaos`."""

from benchmarks.chaos.trial import trial

LOGS = (
    "core-deepspeed-chat",
    "grpo-qwen15b-math-1",
    "megatron-hang-then-nccl-timeout",
    "trl-grpo-kl-runaway-then-zero-reward",
)


def test_kills_rotation_and_a_failing_receiver_lose_nothing(real_log, program, tmp_path):
    outcome = trial({name: real_log(name) for name in LOGS}, 6, 0, tmp_path, program("logrotate"))
    assert outcome.faults == []
    assert min(outcome.rotations, outcome.alerts, outcome.refusals, outcome.repeats) >= 4
