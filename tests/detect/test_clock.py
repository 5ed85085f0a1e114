"""What only the clock can raise, through the whole pipeline, with the time handed in."""

import pytest

from monitor.core.events import ClockTicked
from tests.support.detection import FakeRun
from tests.support.job import HOUR, MINUTE, TRACEBACK, Job


@pytest.mark.parametrize("chatter", ["", "job is running on 8 nodes\n"])
def test_a_hang_pages_well_before_the_nccl_timeout(chatter):
    job = Job().train(20).wait(9 * MINUTE, chatter)
    assert not job.story
    job.wait(2 * MINUTE, chatter)
    assert (job.story, job.status) == ([("stall", None)], "stalled")
    assert ("still growing" in job.alerts[0].summary) == bool(chatter)
    assert (job.train(1).story, job.status) == ([("stall", "recovered")], "running")


def test_slow_steps_set_the_pace():
    job = Job().train(6, seconds=25 * MINUTE).wait(HOUR)
    assert not job.story
    assert job.wait(20 * MINUTE).story == [("stall", None)]


def test_an_evaluation_is_part_of_the_pace():
    job = Job().train(20).wait(8 * MINUTE).train(500).wait(20 * MINUTE).train(5)
    assert not job.story


def test_a_hang_does_not_become_the_pace():
    job = Job().train(20).wait(10 * HOUR).train(20).wait(31 * MINUTE)
    assert job.story == [("stall", "recovered"), ("stall", None)]


@pytest.mark.parametrize(
    ("signal", "value", "derived"), [("step_time", HOUR, False), ("throughput", 1 / HOUR, True)]
)
def test_the_log_tells_the_pace_of_a_run_that_we_have_only_just_met(signal, value, derived):
    run = FakeRun().start(signal, derived=derived)
    run.now = 0.0
    run.log(**{signal: [value] * 10}).now = 2.5 * HOUR
    assert not run.event(ClockTicked()).alerts
    run.now = 3.5 * HOUR
    run.event(ClockTicked()).only("stall")


def test_a_finished_run_never_stalls_or_goes_blind():
    job = Job(total=20).train(20).wait(HOUR).unreadable("the file is gone").wait(HOUR)
    assert (job.story, job.status) == ([], "finished")


def test_ctrl_c_is_neither_a_crash_nor_a_stall():
    job = Job().train(20).write(TRACEBACK + "KeyboardInterrupt\n").wait(HOUR)
    assert (job.story, job.status) == ([], "stopped")


def test_a_traceback_that_no_step_follows_is_one_crash():
    job = Job().train(20).write(TRACEBACK + "KeyError: 'labels'\n").wait(50)
    assert not job.story
    assert (job.wait(20).story, job.status) == ([("crash", None)], "crashed")
    (crash,) = job.wait(HOUR).alerts
    assert crash.summary == (
        "The job died of an exception (KeyError: 'labels') in <module> (train.py:9) after step 20"
    )
    assert crash.excerpt[-1] == "KeyError: 'labels'"


@pytest.mark.parametrize("seconds", [10, 5 * MINUTE])
def test_a_traceback_that_training_survives(seconds):
    job = Job().train(5, seconds).write(TRACEBACK + "ConnectionError: upload failed\n")
    job.train(5, seconds).pipeline.end(job.now)
    assert not job.story


@pytest.mark.parametrize(
    ("text", "says", "at_once"),
    [
        (TRACEBACK + "torch.OutOfMemoryError: CUDA out of memory.\n", "GPU memory", False),
        ("[Rank 3] Watchdog caught collective operation timeout: WorkNCCL()\n", "NCCL", True),
        (
            "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-05T10:00:00 "
            "DUE TO TIME LIMIT ***\n",
            "time limit",
            True,
        ),
    ],
)
def test_a_crash_names_its_cause_once_for_all_ranks(text, says, at_once):
    job = Job().train(20).write(text * 8)
    assert bool(job.alerts) == at_once
    (crash,) = job.wait(HOUR).alerts
    assert (crash.kind, crash.severity) == ("crash", "critical")
    assert says in crash.summary


@pytest.mark.parametrize(
    ("steps", "job_over", "story"), [(20, True, [("crash", None)]), (20, False, []), (50, True, [])]
)
def test_a_job_that_ends_short_without_a_word(steps, job_over, story):
    job = Job(total=50).train(steps)
    job.pipeline.end(job.now, job_over)
    assert job.story == story


def test_a_path_that_matches_nothing():
    job = Job().unreadable("no file matches logs/*.out").wait(4 * MINUTE)
    assert not job.story
    assert "no file matches logs/*.out" in job.wait(2 * MINUTE).alerts[0].summary
    assert job.unreadable("").story == [("blind", "recovered")]


def test_an_unreadable_file_is_blindness_and_not_a_stall():
    assert Job().train(20).unreadable("permission denied").wait(HOUR).story == [("blind", None)]


def test_a_moment_without_permission_is_nothing():
    job = Job().train(20).unreadable("permission denied").wait(MINUTE).unreadable("")
    assert not job.train(100).story


def test_lines_flow_and_nothing_is_recognised():
    job = Job().wait(6 * MINUTE, "working on it\n")
    assert job.story == [("blind", None)]
    assert job.train(5).story == [("blind", "recovered")]


def test_a_job_that_has_said_little_may_be_starting_but_not_for_ever():
    job = Job().write("loading the data\n").wait(25 * MINUTE)
    assert not job.story
    (alert,) = job.wait(10 * MINUTE).alerts
    assert (alert.kind, alert.severity, job.status) == ("stall", "warning", "stalled")
    assert job.train(1).story == [("stall", "recovered")]
