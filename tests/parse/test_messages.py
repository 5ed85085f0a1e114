"""Skipped steps, checkpoints, and the ways in which a job ends."""

from dataclasses import replace

import pytest

from monitor.core.events import CheckpointSaved, ErrorLogged, JobFinished, JobStopped, StepsSkipped
from tests.parse.samples import NAMED
from tests.support.logs import read, write

HEAD = write("step ${step}0 loss $loss", steps=5).decode()
PREFIX = "[2026-03-04 05:06:07,123] [INFO] [scaler.py:190:update] "
ZERO = "[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 8192"
FUSED = "Overflow detected. Skipping step. Attempted loss scale: 8192.0, reducing to 4096.0"


def skips(log):
    return sum(event.count for event in read(log).events(StepsSkipped))


@pytest.mark.parametrize(
    ("message", "scale"),
    [
        (PREFIX + ZERO + ", reducing to 4096", 4096),
        (PREFIX + ZERO + ", but hysteresis is 2. Reducing hysteresis to 1", 8192),
        (PREFIX + ZERO.replace("deepspeed", "deepscale") + ".0, reducing to 8192.0", 8192),
        (PREFIX + "[deepspeed] OVERFLOW! Rank 0 Skipping step.", None),
        (
            f"{PREFIX}\nGrad overflow on iteration 41\n" * 2
            + f"{PREFIX}Reducing dynamic loss scale from 8192.0 to 4096.0\n" * 2
            + f"{PREFIX}[Rank 0] {FUSED}",
            4096,
        ),
        (
            PREFIX + "[deepspeed] fp16 dynamic loss scale overflow! Skipping step. "
            "Attempted loss scale: 8192.0, reducing to 4096.0",
            4096,
        ),
        ("\r  9%|▊  | 9/99 [00:09<01:30,  1.0it/s]" + PREFIX + ZERO + ", reducing to 4096", 4096),
        (
            "NOTE: gradient overflow detected, ignoring gradient, setting loss scale to: 8.0\n" * 4,
            8,
        ),
        ("AMP: overflow detected, setting scale to to 0.5", 0.5),
        (
            "Gradient overflow.  Skipping step, loss scaler 0 reducing loss scale to 3e-05\n" * 8,
            3e-5,
        ),
        ("Gradient overflow, skipping update", None),
        ("OVERFLOW: actor overflow, skipping both actor and critic steps", None),
        ("".join(f"WARN: rank {rank} grad_norm is not finite: nan\n" for rank in range(4)), None),
    ],
)
def test_each_wording_of_a_skipped_step_counts_once(message, scale):
    log = f"{HEAD}{message}\nstep 60 loss 1.5\n"
    assert skips(log) == 1
    assert read(log).values.get("loss_scale") == (scale and [scale])


@pytest.mark.parametrize(
    "message",
    ["No Grad overflow for 1000 iterations", "Increasing dynamic loss scale from 8.0 to 16.0"],
)
def test_a_healthy_scaler_skips_nothing(message):
    assert skips(HEAD + PREFIX + message + "\n") == 0


def test_two_scalers_that_overflow_in_one_step_skip_one_step():
    head = write(NAMED["deepspeed-chat/old"], steps=5).decode()
    assert skips(f"{head}{ZERO}, reducing to 4096\n{ZERO}0, reducing to 40960\n") == 1


def test_a_scale_stuck_at_its_floor_skips_a_step_with_each_line():
    assert skips(HEAD + (FUSED.replace("8192", "1").replace("4096", "1") + "\n") * 7) == 7


def test_counts_of_skipped_steps_for_an_interval_and_in_all():
    interval = NAMED["megatron"].replace("skipped iterations:   0", "skipped iterations:   2")
    assert skips(write(interval, steps=5)) == 10
    # A resumed job starts with the count of the job before it.
    assert skips(write(NAMED["deepspeed"].replace("skipped=0", "skipped=10$step"), steps=5)) == 4


def test_a_gradient_that_is_not_finite_beside_a_sound_loss_is_a_skip():
    assert skips("{'loss': 1.5, 'grad_norm': nan, 'learning_rate': 0.1, 'epoch': 0.1}\n") == 1


TRACE = 'Traceback (most recent call last):\n  File "train.py", line 9, in main\n    step()\n'
IN_MAIN = {"where": "main (train.py:9)", "stack": "train.py:main"}
SLURM = "slurmstepd: error: *** JOB 991 ON n7 CANCELLED AT 2026-03-04T05:06:07"


@pytest.mark.parametrize(
    ("text", "event"),
    [
        (TRACE + "ValueError: bad shape", ErrorLogged(**IN_MAIN)),
        (
            TRACE + "torch.OutOfMemoryError: CUDA out of memory. Tried",
            ErrorLogged(**IN_MAIN),
        ),
        (TRACE + "KeyboardInterrupt", JobStopped(reason="interrupted")),
        (
            "[Rank 0] Watchdog caught collective operation timeout: WorkNCCL",
            ErrorLogged(cause="nccl_timeout", fatal=True),
        ),
        (SLURM + " DUE TO TIME LIMIT ***", ErrorLogged(cause="time_limit", fatal=True)),
        (SLURM + " DUE TO PREEMPTION ***", JobStopped(reason="preempted")),
        (SLURM + " ***", JobStopped(reason="cancelled")),
        (
            "slurmstepd: error: Detected 1 oom_kill event in StepId=9.0.",
            ErrorLogged(cause="host_memory", fatal=True),
        ),
        (
            "Exception: Current loss scale already at minimum - cannot",
            ErrorLogged(cause="loss_scale_floor", fatal=True),
        ),
        (
            "FloatingPointError: Minimum loss scale reached (0.0001).",
            ErrorLogged(cause="loss_scale_floor", fatal=True),
        ),
        (
            "RuntimeError: Rank 3: Unexpected result nan (message='found NaN')",
            ErrorLogged(cause="nonfinite", fatal=True),
        ),
        (
            "ValueError: The reward returned by the environment contained NaN",
            ErrorLogged(cause="nonfinite", fatal=True),
        ),
        ("Job 'raysubmit_1' failed", ErrorLogged(cause="exit_code", fatal=True)),
        ("Job 'raysubmit_1' succeeded", JobFinished()),
        ("[after training is done] datetime: 2026-03-04 05:06:07", JobFinished()),
        ("2026-03-04 05:06:07 | INFO | train | done training in 52.4 seconds", JobFinished()),
        ("{'train_runtime': 9.1, 'train_loss': 77, 'epoch': 1.0}", JobFinished()),
        ("(Runner pid=9) \"Final validation metrics: {'val/score': 0.7}\"", JobFinished()),
        ("Max number of steps has been reached, stopping training early", JobFinished()),
        ("[titan] 2026-03-04 05:06:07,123 - root - INFO - Training completed", JobFinished()),
        ("Saving model checkpoint to out/checkpoint-50", CheckpointSaved(name="out/checkpoint-50")),
        (
            "local_global_step_folder: ckpt/global_step_50",
            CheckpointSaved(name="ckpt/global_step_50"),
        ),
        (
            "successfully saved checkpoint at iteration 50 to /c",
            CheckpointSaved(name="iteration 50 to /c"),
        ),
        ("[Torch] Checkpoint global_step50 is ready now!", CheckpointSaved(name="global_step50")),
    ],
)
def test_a_message_is_an_event(text, event):
    reading = read(HEAD + text + "\n")
    last = reading.events()[-1]
    if isinstance(event, JobFinished):
        event = replace(event, reason=last.reason)
    assert last == replace(event, step=50, record=5, line=last.line, text=last.text, source="log")
    assert len(reading.values["loss"]) == 5


@pytest.mark.parametrize(
    "text",
    [
        "Exception ignored in: <function close>\n" + TRACE + "OSError: closed",
        "--- Logging error ---\n" + TRACE + "UnicodeEncodeError: no",
        "ValueError: is what the model answered",
        "Early stopping at step 3 due to reaching max kl: 0.04",
        '    raise RuntimeError("Minimum loss scale reached")',
        "If training completed before the evaluation began, the cache is reused",
        "OOM: Ran out of memory with exception: retrying",
    ],
)
def test_talk_of_an_ending_is_no_event(text):
    assert read(HEAD + text + "\n").events() == []
