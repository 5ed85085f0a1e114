"""What a log's own words tell of its ending."""

import pytest

from monitor.core.events import JobAlive, JobGone
from tests.support.job import HOUR, TRACEBACK, Job

EARLY = [
    "Early stopping",
    "Early stopping at epoch 12",
    "Early stopping at epoch 12/100",
    "Epoch 12: early stopping",
    "Early stopping triggered after 10 epochs with no improvement.",
    "No improvement for 5 evaluations, stopping early",
    "EarlyStopping: Training stopped early as no improvement observed in last 100 epochs.",
    "stopping_early: out of time at step:20/90",
    "Patience exhausted",
    "Stopping since valid_loss has not improved in the last 5 epochs.",
    "Reached the maximum number of steps",
    "max_steps reached",
    "2026-01-01 01:02:03 INFO Total training time: 1:02:03 (0.5 s / it)",
    "I0101 01:02:03.4 55 solver.cpp:3] Optimization Done.",
    "3 epochs completed in 0.2 hours.",
    "Saving final model to out/final",
    "wandb: Synced 5 W&B file(s), 0 media file(s)",
]
WEAK = ["Training time 1:02:03", "*** Best metric: 81.2 (epoch 7)", "Test accuracy: 0.9", "Done!"]


@pytest.mark.parametrize("line", EARLY + WEAK)
def test_a_closing_line(line):
    assert Job(None).train(20, 0).write(line + "\n").status == "finished"
    short = Job(90).train(20, 0).write(line + "\n")
    assert short.status == ("finished" if line in EARLY else "running")


@pytest.mark.parametrize(
    "line",
    [
        "EarlyStopping counter: 3 out of 7",
        "Early stopping patience: 3/10",
        "early_stop: 3",
        "early_stopping=True",
        "No improvement. Early stopping in 4 epochs",
        "Early stopping not triggered",
        "Early stopping at step 3 due to reaching max kl: 0.04",
        "Will stop training if the loss does not improve",
        "New best accuracy: 0.9",
        "Epoch 3 completed in 20 s",
        "Estimated total training time: 3 h",
        "Finished training epoch 3",
    ],
)
def test_a_line_of_a_job_that_goes_on(line):
    assert Job(None).train(20, 0).write(line + "\n").status == "running"


@pytest.mark.parametrize("line", ["Early stopping\n", "Best acc: 0.9\n", "Training finished\n"])
def test_words_that_steps_have_followed_are_not_believed_again(line):
    job = Job(None).train(20).write(line).train(20).write(line).wait(2 * HOUR)
    assert job.status == "stalled"


def test_each_launch_in_one_log_has_its_own_closing_line():
    job = Job(None).train(20).write("Training finished\n")
    job.step = 0
    assert job.train(20).status == "running"
    assert job.write("Training finished\n").wait(2 * HOUR).status == "finished"


@pytest.mark.parametrize("order", [1, -1])
def test_a_doubtful_ending_hides_no_error(order):
    text = "".join([TRACEBACK + "KeyError: 1\n", "wandb: Find logs at: wandb/logs\n"][::order])
    (crash,) = Job().train(20).write(text).wait(120).alerts
    assert (crash.kind, crash.severity) == ("crash", "critical")


@pytest.mark.parametrize("line", EARLY + WEAK)
def test_no_line_finishes_a_living_process(line):
    job = Job(None).observe(JobAlive()).train(20).write(line + "\n")
    assert job.status == "running"
    assert job.observe(JobGone()).status == "finished"


def statuses(head, lines):
    job = Job().write(head)
    return [at for at, line in enumerate(lines, 1) if job.write(line + "\n").status == "finished"]


@pytest.mark.parametrize(
    ("head", "finished_at"),
    [
        ("max_steps: 30\n", [30]),
        ("  Total optimization steps = 30\n", [30]),
        ("Namespace(lr=0.1, epochs=3, max_steps=-1)\n", [29, 30]),
        ("warmup_epochs: 3\nlr_decay_steps: 30\n", []),
        ("max_steps: 1000\n", []),
    ],
)
def test_a_plan_in_the_settings(head, finished_at):
    lines = [f"epoch {n // 10 + 1} step {n + 1} loss 1.{n}" for n in range(30)]
    assert statuses(head, lines) == finished_at


def test_an_unused_setting_does_not_make_silence_critical():
    job = Job(None).write("max_steps: 1000\n").train(20).wait(2 * HOUR)
    assert [alert.severity for alert in job.alerts] == ["warning"]


@pytest.mark.parametrize(("span", "finished_at"), [(30, [30]), (10, [])])
def test_an_eta_of_zero_for_the_run_and_for_each_epoch(span, finished_at):
    lines = [
        f"epoch {n // 10 + 1} step {n + 1} eta: 0:{span - 1 - n % span:02}:00 loss 1.{n}"
        for n in range(30)
    ]
    assert statuses("", lines) == finished_at
