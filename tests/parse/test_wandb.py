"""W&B's run files."""

import math

import pytest

from monitor import scan
from monitor.core.events import JobStopped, TrackerEnded
from tests.support.logs import read
from tests.support.trackers import (
    BLOCK,
    exit_record,
    field,
    history,
    printed,
    run_record,
    wandb_file,
)


def rows(count, **steps):
    """Each of `steps` gives a counter's value from the number of the row."""
    return [
        history({"_step": n, "loss": 2 / (n + 1)} | {key: at(n) for key, at in steps.items()})
        for n in range(count)
    ]


@pytest.mark.parametrize(
    ("counters", "steps"),
    [
        ({}, [0, 1, 2, 3]),
        ({"train/global_step": lambda n: 10 * n + 10}, [10, 20, 30, 40]),
        ({"step": lambda n: 7, "trainer/global_step": lambda n: 5 * n}, [0, 5, 10, 15]),
        ({"eval_step": lambda n: 50 * n}, [0, 1, 2, 3]),
        ({"step": lambda n: 10 + 10 * (n % 2)}, [10, 20, 30, 40]),
    ],
)
def test_the_trainers_own_step_comes_before_the_count_of_calls(counters, steps):
    result = read(wandb_file(*rows(4, **counters)))
    assert (result.steps(), result.reader.attempts) == (steps, 1)


@pytest.mark.parametrize(
    "record",
    [
        history({"loss": math.nan}),
        history({"loss": "NaN"}),
        history({"train": {"loss": math.nan}}),
        field(2, field(1, field(2, "train") + field(2, "loss") + field(16, "NaN"))),
        field(2, field(1, field(1, "loss") + b"\x31" + bytes(6) + b"\xf8\x7f")),
    ],
)
def test_each_spelling_of_a_value_is_read(record):
    (value,) = read(wandb_file(record)).values["loss"]
    assert math.isnan(value)


@pytest.mark.parametrize(
    ("ending", "status", "text"),
    [
        ([exit_record(0)], "closed", ""),
        ([exit_record(255)], "interrupted", ""),
        ([printed("KeyboardInterrupt\n"), exit_record(1)], "interrupted", ""),
        ([exit_record(3)], "failed", "W&B recorded the exit code 3"),
        ([printed("  f()\nKeyErr"), printed("or: 1\n"), exit_record(1)], "failed", "KeyError: 1"),
    ],
)
def test_the_ending_is_told(ending, status, text):
    events = read(wandb_file(*rows(3), *ending)).events(TrackerEnded)
    assert [(event.status, event.text) for event in events] == [(status, text)]


def test_preemption_is_told():
    (stop,) = read(wandb_file(*rows(3), field(23, b""))).events(JobStopped)
    assert stop.reason == "preempted"


def test_the_console_is_no_second_copy_of_the_values():
    lines = [printed(f"step {n} loss 9.0\n", stdout=n % 2) for n in range(9)]
    assert read(wandb_file(*rows(2), *lines)).values["loss"] == [2, 1]


def test_a_record_may_span_blocks_and_half_of_one_is_waited_for():
    log = wandb_file(history({"_step": 0, "loss": 3, "note": "x" * 3 * BLOCK}), *rows(2)[1:])
    assert read(log).values["loss"] == [3, 1]
    cut = read(log[:-3])
    assert (cut.values["loss"], cut.reader.skipped) == ([3], {})


def test_damage_costs_only_the_rest_of_its_block():
    log = bytearray(wandb_file(*rows(3000)))
    log[BLOCK - 200] ^= 1
    result = read(bytes(log))
    assert result.reader.skipped == {"bad_record": 1}
    assert 2990 < result.reader.records < 3000
    assert result.steps()[-1] == 2999


def test_a_resumed_run_is_one_run_with_its_name_and_group_and_nothing_else(tmp_path):
    for day, part in (("01", rows(9)[:5]), ("02", rows(9)[5:])):
        folder = tmp_path / f"wandb/run-202601{day}_120000-abc123"
        (folder / "files").mkdir(parents=True)
        (folder / "files/output.log").write_text("step 1 loss 2.0\nstep 2 loss 1.0\n")
        (folder / "run-abc123.wandb").write_bytes(wandb_file(run_record(group="lr"), *part))
    (tmp_path / "wandb/latest-run").symlink_to(folder.name)
    report = scan(tmp_path)
    assert [(run.run, run.labels["group"], run.records) for run in report.runs] == [
        ("calm-sea-7", "lr", 9)
    ]
    assert report.errors == []
    assert all("/wandb/" in line for line in report.ignored)


def test_a_real_file_has_its_labelled_signals(real_log, tmp_path):
    (path := tmp_path / "run.wandb").write_bytes(real_log("wandb-cs336-grpo-1"))
    (run,) = scan(path).runs
    counts = {name: run.signals[name].count for name in ("loss", "reward", "entropy", "grad_norm")}
    assert counts == {"loss": 300, "reward": 50, "entropy": 300, "grad_norm": 300}
    assert run.status == "finished"
