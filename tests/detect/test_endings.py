"""What silence means, by what is known of the job."""

import signal

import pytest

from monitor.detect import Rules
from monitor.events import ErrorLogged, JobAlive, JobExited, JobGone
from tests.support.job import HOUR, MINUTE, TRACEBACK, Job

BAR = "\r 20%|██  | {}/100 [00:10<02:00, 2.{}it/s]"
CRASH, STALL, DOUBT = [("crash", "critical")], [("stall", "critical")], [("stall", "warning")]


def outcome(job):
    job.wait(2 * HOUR)
    return job.status, [(alert.kind, alert.severity) for alert in job.alerts]


@pytest.mark.parametrize(
    ("total", "last_words", "seen", "status", "sent"),
    [
        (20, "", [JobAlive(), JobGone()], "finished", []),
        (None, "Training finished.\n", [], "finished", []),
        (90, "", [JobExited(status=0)], "finished", []),
        (90, "", [JobExited(status=-signal.SIGINT)], "stopped", []),
        (90, "", [JobExited(status=128 + signal.SIGTERM)], "stopped", []),
        (None, "", [JobExited(status=3)], "crashed", CRASH),
        (None, "", [JobExited(status=-signal.SIGHUP)], "crashed", CRASH),
        (90, TRACEBACK + "KeyError: 1\n", [JobExited(status=0)], "crashed", CRASH),
        (90, "", [JobAlive(), JobGone()], "crashed", CRASH),
        (90, "Running the evaluation\n", [JobAlive(), JobGone()], "crashed", CRASH),
        (90, "that was enough for today\n", [JobAlive(), JobGone()], "ended", []),
        (None, "", [JobAlive(), JobGone()], "ended", []),
        (None, "", [JobAlive()], "stalled", STALL),
        (90, "", [], "stalled", STALL),
        (None, "", [], "stalled", DOUBT),
    ],
)
def test_what_silence_means(total, last_words, seen, status, sent):
    job = Job(total).train(20).write(last_words)
    for event in seen:
        job.observe(event)
    if sent == CRASH:
        assert job.story == [("crash", None)], "a crash is told at once"
    assert outcome(job) == (status, sent)
    assert (job.pipeline.report().ending is None) == (status == "stalled")


def draw(job, steps):
    for step in steps:
        job.wait(10).write(BAR.format(step, step))
    return job


@pytest.mark.parametrize(("end", "result"), [("\n", ("finished", [])), ("", ("crashed", CRASH))])
def test_a_bar_that_was_closed_and_one_that_was_cut_off(end, result):
    assert outcome(draw(Job(), range(1, 21)).write(end).observe(JobGone())) == result


def test_a_bar_is_progress_between_rare_loss_lines():
    job = Job().observe(JobAlive())
    for start in range(1, 90, 30):
        for step in range(start, start + 30):
            job.wait(MINUTE).write(BAR.format(step, step))
        job.write(f"{{'loss': 1.{start}, 'learning_rate': 0.1, 'epoch': 0.{start}}}\n")
    assert not job.story
    assert outcome(job) == ("stalled", STALL)


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("Training finished.\n", "finished"),
        ("KeyboardInterrupt\n", "stopped"),
        ("Segmentation fault\n", "crashed"),
    ],
)
def test_values_that_another_file_flushes_late_do_not_undo_an_ending(ending, status):
    rows = [f'{{"step": {step}, "loss": 1.{step}}}\n' for step in range(1, 41)]
    job = Job().write("".join(rows[:20]), "metrics.jsonl").wait(MINUTE).write(ending)
    assert outcome(job.write("".join(rows[20:]), "metrics.jsonl"))[0] == status


def test_another_file_that_goes_on_shows_that_an_error_was_survived():
    job = Job().train(5).write(TRACEBACK + "OSError: upload failed\n", "job.err")
    assert not job.train(30).story


@pytest.mark.parametrize(
    ("line", "total"),
    [
        ("Epoch {e}/3 step {b}/10 loss 1.{b}", 30),
        ("Epoch [{z}/3] [{b}/10] loss 1.{b}", 30),
        ("epoch {e} iter {n}/30 loss 1.{b}", 30),
    ],
)
def test_the_plan_from_epochs(line, total):
    lines = [
        line.format(e=e + 1, z=e, b=b, n=10 * e + b) + "\n" for e in range(3) for b in range(1, 11)
    ]
    job = Job().write("".join(lines[:20]))
    assert job.pipeline.report().total_steps == total
    assert outcome(job) == ("stalled", STALL)
    assert job.write("".join(lines[20:])).status == "finished"


def test_one_line_for_each_epoch():
    lines = [f"Epoch {epoch}/9 loss 1.{epoch}\n" for epoch in range(1, 10)]
    job = Job().write("".join(lines[:5]))
    assert outcome(job) == ("stalled", STALL)
    assert job.write("".join(lines[5:])).status == "finished"


def test_an_error_that_ends_one_launch_of_several_is_a_crash():
    job = Job().train(20).write(TRACEBACK + "KeyError: 'labels'\n").train(1, seconds=0)
    job.step = 0
    assert job.train(10, seconds=0).story == [("crash", "superseded")]


def test_a_job_that_is_started_again_gets_time_to_reach_its_first_step():
    job = Job(None).observe(JobAlive()).train(20).observe(JobGone()).wait(HOUR)
    assert not job.observe(JobAlive()).wait(5 * MINUTE).story
    assert outcome(job) == ("stalled", STALL)


def short_stall(job, min_seconds=12):
    rules = Rules.load(overlay={"stall": {"min_seconds": min_seconds}})
    job.pipeline.evaluator.reconfigure(rules, None)
    return job


def test_an_error_is_told_no_later_than_a_stall_would_be():
    job = short_stall(Job(90)).train(20).write(TRACEBACK + "KeyError: 1\n")
    assert not job.wait(10).story
    assert job.wait(40).story == [("crash", None)]


def test_a_closed_bar_is_no_stall_while_its_files_may_still_flush():
    job = short_stall(Job(), min_seconds=5)
    for step in range(1, 21):
        job.now += 1
        job.write(BAR.format(step, step))
    assert outcome(job.write("\n")) == ("finished", [])


@pytest.mark.parametrize(
    ("last_words", "result"), [("KeyboardInterrupt\n", ("stopped", [])), ("", ("crashed", CRASH))]
)
def test_a_trackers_failed_status_waits_for_the_logs_last_words(last_words, result):
    job = Job().train(20)
    failed = ErrorLogged(cause="exit_code", fatal=True, text="FAILED", source="mlruns")
    job.pipeline.evaluator.feed([failed], job.now)
    assert len(job.write(last_words).wait(10).alerts) == len(result[1])
    assert outcome(job) == result


@pytest.mark.parametrize("seen", [[], [JobAlive(), JobGone()]])
def test_a_job_that_stops_on_a_nan_gets_one_alert(seen):
    job = Job(90).train(20).write("step 21/90 | loss nan\nstep 22/90 | loss nan\n")
    for event in seen:
        job.observe(event)
    assert outcome(job)[1] == [("nonfinite", "critical")]


KERAS = "Epoch {e}/9\n20/20 - 2s - 90ms/step - loss: 1.0{e} - val_loss: 2.0{e}\n"
LOOP = (
    "\rEpoch {e}/9: 50%|█ | 15/30 [00:01<00:01, 15.4it/s, loss=1.0{e}]"
    "\rEpoch {e}/9: 100%|██| 30/30 [00:02<00:00, 15.4it/s, loss=1.0{e}]\n"
    "Epoch {e}/9 train_loss 1.0{e} val_loss 2.0{e}\n"
)


def epochs(text, count, table):
    job = Job()
    for epoch in range(1, count + 1):
        if table:
            header = "epoch,loss,val_loss\n" * (epoch == 1)
            job.write(f"{header}{epoch - 1},1.0{epoch},2.0{epoch}\n", "history.csv")
        job.write(text.format(e=epoch)).wait(10)
    return job


@pytest.mark.parametrize(("text", "table"), [(KERAS, False), (KERAS, True), (LOOP, False)])
def test_a_loop_that_is_left_between_epochs_without_a_word(text, table):
    assert outcome(epochs(text, 5, table).observe(JobGone())) == ("ended", [])
    assert outcome(epochs(text, 5, table)) == ("stalled", DOUBT)
    assert outcome(epochs(text, 5, table).observe(JobAlive())) == ("stalled", STALL)
    killed = epochs(text, 5, table).write("Epoch 6/9\n").observe(JobGone())
    assert outcome(killed) == ("crashed", CRASH)
    assert outcome(epochs(text, 9, table)) == ("finished", [])


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("No improvement for 3 epochs, stopping", "finished"),
        ("No improvement for 3 epochs", "stalled"),
    ],
)
def test_last_words_short_of_the_plan(line, status):
    assert outcome(Job(90).train(20).write(line + "\n"))[0] == status
