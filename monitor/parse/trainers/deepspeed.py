"""DeepSpeed's engine, and DeepSpeed-Chat's RLHF loop on top of it."""

from monitor.core.events import CheckpointSaved, JobFinished, StepsSkipped
from monitor.parse.keys.roles import TIER, KeyRole
from monitor.parse.trainers.base import EventPattern, Trainer, fatal

DEEPSPEED = Trainer(
    "deepspeed",
    signature_keys=("step, skipped", "running avg samples per sec", "steps, iter time s"),
    keys={
        "skipped": KeyRole("skips_so_far", 0),
        # It times the engine alone, so a trainer's own figure for the whole step is better.
        "curr samples per sec": KeyRole("throughput", 3 * TIER),
        "epoch": None,  # The timer's own count, not the trainer's.
    },
    event_patterns=(
        EventPattern(
            StepsSkipped(),
            "skipping step",
            r"(?:overflow! rank (?P<rank>#)|overflow detected\.|loss scale overflow!) skipping step"
            r"(?:\. attempted loss scale: (?P<old>#)(?:, reducing to (?P<scale>#))?)?",
            every_line=True,
        ),
        # Every rank of the fused optimizer says these too, of the skip that is counted above.
        EventPattern(None, "grad overflow"),
        EventPattern(None, "dynamic loss scale from"),
        EventPattern(None, "invalidate trace cache"),
        EventPattern(None, "time (ms) |"),
        EventPattern(fatal("loss_scale_floor"), "loss scale already at minimum"),
        EventPattern(
            fatal("exit_code"),
            "exits with return code",
            r"exits with return code(?: = (?P<status>#))?",
        ),
        EventPattern(JobFinished(), "exits successfully", r"process # exits successfully"),
        EventPattern(CheckpointSaved(), "is ready now", r"checkpoint (?P<name>\S{1,200}) is ready"),
        EventPattern(None, "[torch] sav"),  # Each shard of the checkpoint above.
    ),
    scale_floor=1.0,
    library=True,
)

DEEPSPEED_CHAT = Trainer(
    "deepspeed-chat",
    signature_keys=("ppo ep, act loss", "ppo epoch, actor loss", "latency, tflops, time seq"),
    keys={"latency": KeyRole("step_time", 0), "ppo ep": None, "ppo epoch": None},
    event_patterns=(
        EventPattern(None, "=> latency", r"(?:generation|training) {1,8}=> latency"),
        EventPattern(None, "too short", r"too short (?:generated answer|for rank)"),
        EventPattern(StepsSkipped(), "overflow, skipping both"),
        EventPattern(JobFinished(), "saving model ...", r"^ *+saving model \.\.\.$"),
    ),
    scale_floor=1.0,
)
