"""What silence means, by what is known of the job."""

import signal

import pytest

from monitor.core.events import JobAlive, JobExited, JobGone, TrackerEnded
from monitor.detect import Rules
from tests.support.job import HOUR, MINUTE, TRACEBACK, Job

BAR = "\r 20%|██  | {}/100 [00:10<02:00, 2.{}it/s]"
CRASH, STALL, DOUBT = [("crash", "critical")], [("stall", "critical")], [("stall", "warning")]


def outcome(job):
    job.wait(2 * HOUR)
    return job.status, [(alert.kind, alert.severity) for alert in job.alerts]


ALIVE, GONE, WELL = JobAlive(), JobGone(), JobExited(status=0)
KILLED, TERMINATED = JobExited(status=137), JobExited(status=143)
CLOSED, FAILED = TrackerEnded(status="closed"), TrackerEnded(status="failed")
ERROR, CTRL_C = TRACEBACK + "KeyError: 1\n", TRACEBACK + "KeyboardInterrupt\n"
OOM = "slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0.\n"
EXIT_1 = "srun: error: n1: task 0: Exited with exit code 1\n"
SIGTERM = "W0101 api.py:7] Received 15 death signal, shutting down workers\n"
SAVING = "Saving final model to out/\n"
LATE = [("crash", "warning")]


def slurm(what, why=""):
    return f"slurmstepd: error: *** {what} 7 ON n1 CANCELLED AT 2026-01-01T00:00:00{why} ***\n"


SCANCEL, PREEMPTED = slurm("STEP") + slurm("JOB"), slurm("JOB", " DUE TO PREEMPTION")
#: After 20 steps of so many: what is written or seen, the status, and what is sent.
ENDINGS = {
    "a failing status": (None, [JobExited(status=3)], "crashed", CRASH),
    "a hang-up": (None, [JobExited(status=-signal.SIGHUP)], "crashed", CRASH),
    "killed in the final save": (20, [ALIVE, SAVING, KILLED], "crashed", CRASH),
    "out of time in the final save": (20, [slurm("JOB", " DUE TO TIME LIMIT")], "crashed", CRASH),
    "a wrapper's 0 after an error": (90, [ERROR, WELL], "crashed", CRASH),
    "the same with no plan": (None, [ERROR, WELL], "crashed", CRASH),
    "a closing line after an error": (None, [ERROR, "Training finished\n"], "crashed", CRASH),
    "a tracker's end after an error": (90, [ERROR, CLOSED], "crashed", CRASH),
    "a tracker's end before an error": (None, [CLOSED, ERROR], "crashed", CRASH),
    "a tracker's end and a failing status": (90, [CLOSED, JobExited(status=1)], "crashed", CRASH),
    "a tracker's Ctrl-C and a failing status": (
        90,
        [TrackerEnded(status="interrupted"), JobExited(status=255)],
        "crashed",
        CRASH,
    ),
    "a teardown after an error": (90, [ERROR, SCANCEL], "crashed", CRASH),
    "a teardown before an error": (90, [slurm("STEP"), ERROR], "crashed", CRASH),
    "a teardown for a task that failed": (90, [slurm("STEP"), EXIT_1], "crashed", CRASH),
    "a teardown before an OOM kill": (90, [SCANCEL, OOM], "crashed", CRASH),
    "a SIGTERM after an error": (90, [ERROR, SIGTERM], "crashed", CRASH),
    "a lost node": (90, ["srun: error: Node failure on n2\n", SCANCEL], "crashed", CRASH),
    "one rank dies": (
        90,
        [ALIVE, JobExited(status=-9, survivors="trainer")],
        "crashed",
        CRASH + STALL,
    ),
    "alive": (None, [ALIVE], "stalled", STALL),
    "alive after Ctrl-C": (90, [ALIVE, CTRL_C], "stalled", STALL),
    "alive after a tracker's end": (90, [ALIVE, CLOSED], "stalled", STALL),
    "alive in the final save": (20, [ALIVE, SAVING], "stalled", DOUBT),
    "alive after early stopping": (90, [ALIVE, "Early stopping\n"], "stalled", DOUBT),
    "Ctrl-C": (90, [JobExited(status=-signal.SIGINT)], "stopped", []),
    "Ctrl-C and its fallout": (90, [CTRL_C, ERROR, JobExited(status=1)], "stopped", []),
    "Ctrl-C that a tracker calls a failure": (90, [FAILED, CTRL_C], "stopped", []),
    "scancel": (90, [SCANCEL, SIGTERM, EXIT_1, KILLED], "stopped", []),
    "SIGTERM": (90, [TERMINATED], "stopped", DOUBT),
    "SIGTERM by srun's word": (90, [EXIT_1.replace("code 1", "code 143")], "stopped", DOUBT),
    "SIGTERM, handled": (90, [SIGTERM, WELL], "stopped", DOUBT),
    "preemption": (90, [SCANCEL, PREEMPTED, EXIT_1], "stopped", DOUBT),
    "status 0": (90, [WELL], "finished", []),
    "status 0 and a tracker's failure": (90, [FAILED, WELL], "finished", []),
    "the last planned step": (20, [ALIVE, GONE], "finished", []),
    "a closing line": (None, ["Training finished.\n"], "finished", []),
    "a tracker's end": (None, [CLOSED], "finished", []),
    "a tracker's failure": (None, [FAILED], "crashed", CRASH),
    "an error after the last step": (20, [ERROR], "crashed", LATE),
    "the same, and the job goes on": (20, [ERROR, "Saved checkpoint to out/20\n"], "finished", []),
    "the same, and status 0": (20, [ALIVE, ERROR, WELL], "finished", []),
    "steps left, and gone": (90, [ALIVE, "that was enough\n", GONE], "crashed", CRASH),
    "steps left": (90, [], "stalled", STALL),
    "gone": (None, [ALIVE, GONE], "ended", DOUBT),
    "nothing": (None, [], "stalled", DOUBT),
}


def play(job, happenings):
    for each in happenings:
        job.write(each) if isinstance(each, str) else job.observe(each)
    return job


@pytest.mark.parametrize("name", ENDINGS)
def test_how_a_job_ended(name):
    total, happenings, status, sent = ENDINGS[name]
    job = play(Job(total).train(20), happenings)
    assert outcome(job) == (status, sent)
    assert (job.pipeline.report().ending is None) == (status == "stalled")


@pytest.mark.parametrize("happenings", [[KILLED], [OOM], [ERROR, GONE], [ALIVE, GONE]])
def test_a_death_that_is_certain_is_told_at_once(happenings):
    (crash,) = play(Job(90).train(20), happenings).alerts
    assert crash.certain


def test_a_crash_becomes_certain_under_the_same_id():
    job = Job(90).observe(ALIVE).train(20).write(ERROR).wait(2 * MINUTE)
    (before,) = job.alerts
    (change,) = job.pipeline.observe(JobExited(status=1), job.now)
    assert (before.certain, change.incident.certain, change.incident.id) == (False, True, before.id)


def test_a_hang_after_an_error_is_its_symptom_so_that_muting_the_crash_hides_no_stall():
    crash, stall = Job(90).observe(ALIVE).train(20).write(ERROR).wait(HOUR).alerts
    assert (stall.kind, stall.symptom_of) == ("stall", crash.id)


def test_a_stop_hides_no_error_that_comes_long_after_it():
    job = Job(90).train(20).write(CTRL_C).wait(HOUR).write(ERROR)
    assert outcome(job) == ("crashed", CRASH)


def test_a_preempted_job_gets_three_waits_to_come_back():
    job = Job(90).train(20).write(PREEMPTED)
    assert not job.wait(29 * MINUTE).story
    assert "preempted" in job.wait(2 * MINUTE).alerts[0].summary
    assert job.train(3).story == [("stall", "recovered")]


@pytest.mark.parametrize("launch", ["Resuming from checkpoint-20\n", ALIVE])
@pytest.mark.parametrize("end", [PREEMPTED, SCANCEL, OOM])
def test_a_job_that_is_started_again_and_hangs_before_its_first_step(end, launch):
    job = play(Job(90).train(20), [end, GONE]).wait(MINUTE)
    before = job.story
    assert play(job, [launch]).wait(25 * MINUTE).story == before
    assert outcome(job) == ("stalled", CRASH * (end == OOM) + STALL)


@pytest.mark.parametrize("death", [OOM, ERROR + EXIT_1])
def test_each_death_of_a_crash_loop_is_told(death):
    job = Job(90).train(20).write(death)
    for _ in range(6):
        job.write("Resuming from checkpoint-20\n" + death)
    assert job.story == [("crash", "superseded")] * 6 + [("crash", None)]


@pytest.mark.parametrize(("death", "alerts"), [(ERROR, 5), ("", 1)])
def test_a_crash_loop_with_steps_stays_open_until_it_gets_further(death, alerts):
    job = Job(90).train(10)
    for _ in range(5):
        job.train(10, seconds=0).write(death).step = 10
    job.train(9, seconds=0)
    assert job.story == [("crash", "superseded")] * (alerts - 1) + [("crash", None)]
    assert job.train(3).story[-1] == ("crash", "recovered")


RESUMING = "Resuming from checkpoint-20\n"


@pytest.mark.parametrize("steps", [0, 20])
def test_a_loop_of_errors_that_is_quicker_than_the_wait(steps):
    job = Job(90).train(steps)
    for _ in range(5):
        job.wait(10).write(RESUMING).wait(10).write(ERROR)
    assert job.wait(10).story[-1:] == [("crash", None)]


@pytest.mark.parametrize(("first", "story"), [(20, [("crash", None)]), (0, [])])
def test_silent_deaths_at_different_steps_are_a_loop_unless_each_began_anew(first, story):
    job = Job(900).train(20)
    for steps in (14, 12, 13, 11, 10):
        job.step = first
        job.train(steps)
    assert job.story == story


@pytest.mark.parametrize(
    ("total", "first", "between"),
    [(None, 0, []), (20, 0, [WELL, ALIVE]), (90, 20, [CTRL_C, RESUMING]), (90, 20, [WELL, ALIVE])],
)
def test_folds_and_launches_that_their_user_ends_are_no_loop(total, first, between):
    job = Job(total).observe(ALIVE)
    for _ in range(5):
        job.step = first
        play(job.train(20), between)
    assert not job.story


@pytest.mark.parametrize(
    ("end", "sent"), [([PREEMPTED], CRASH), ([TERMINATED], CRASH), ([], STALL), ([SCANCEL], [])]
)
def test_a_job_that_is_started_again_and_again_and_never_steps(end, sent):
    job = Job(900).observe(ALIVE).train(20)
    for _ in range(8):
        play(job, end).wait(MINUTE).observe(JobAlive(age=3)).wait(4 * MINUTE)
    assert [(alert.kind, alert.severity) for alert in job.alerts] == sent


@pytest.mark.parametrize("steps", [0, 20])
@pytest.mark.parametrize(("age", "deaths"), [(HOUR, 1), (3, 2)])
def test_a_process_that_is_seen_late_is_a_new_launch_only_if_it_is_young(steps, age, deaths):
    timeout = "[rank0] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=7)\n"
    job = Job(90).train(steps).write(timeout).wait(20).observe(JobAlive(age=age)).write(timeout)
    assert outcome(job) == ("crashed", CRASH * deaths)


@pytest.mark.parametrize(("batches", "story"), [(30, []), (90, [("crash", "recovered")])])
def test_an_evaluation_after_an_error_delays_the_crash_to_ten_waits(batches, story):
    job = Job(90).observe(ALIVE).train(20).write(ERROR)
    for batch in range(1, batches):
        job.wait(10).write(f"Eval batch {batch}/{batches}\n")
    assert job.train(5).story == story


@pytest.mark.parametrize(
    "line",
    [
        "Eval batch {}/500 eval_loss 2.1\n",
        "Test: [{:3}/500] eta: 0:00:10 loss: 2.1\n",
        "\rEvaluating: 10%|#  | {}/500 [00:01<00:40, 1.00it/s]",
        "Uploaded {} of 500 shards\n",
    ],
)
def test_a_count_towards_a_total_is_progress(line):
    job = Job().observe(ALIVE).train(20)
    for count in range(1, 120):
        job.wait(MINUTE).write(line.format(count))
    assert not job.story
    assert outcome(job) == ("stalled", STALL)


@pytest.mark.parametrize(
    ("names", "stalls"), [("arc boolq mmlu piqa race", False), ("left right " * 3, True)]
)
def test_loops_of_equal_length_are_progress_once_under_each_name(names, stalls):
    job = Job().observe(ALIVE).train(20)
    for name in names.split():
        for count in range(1, 41):
            job.wait(MINUTE).write(f"Playing {name}: {count}/40\n")
    assert [alert.kind for alert in job.alerts] == ["stall"] * stalls


@pytest.mark.parametrize("line", ["[actor 2] episode {n} reward 1.{lap}\n", "rollout {lap}/4\n"])
def test_other_counters_delay_a_stall_to_three_waits(line):
    job = Job().observe(ALIVE).train(20)
    for n in range(1, 200):
        job.wait(20).write(line.format(n=n, lap=n % 4 + 1))
        assert n > 85 or not job.story
    assert job.story == [("stall", None)]


def draw(job, steps):
    for step in steps:
        job.wait(10).write(BAR.format(step, step))
    return job


def test_a_last_line_is_no_evidence():
    assert outcome(draw(Job(), range(1, 21)).write("\n").observe(GONE)) == ("crashed", CRASH)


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


def short_stall(job, min_seconds=12):
    rules = Rules.load(overlay={"stall": {"min_seconds": min_seconds}})
    job.pipeline.evaluator.reconfigure(rules, None)
    return job


def test_an_error_is_told_no_later_than_a_stall_would_be():
    job = short_stall(Job(90)).train(20).write(TRACEBACK + "KeyError: 1\n")
    assert not job.wait(10).story
    assert job.wait(40).story == [("crash", None)]


@pytest.mark.parametrize("seen", [[], [ALIVE, GONE]])
def test_an_end_after_a_nan_is_its_symptom(seen):
    job = play(Job(90).train(20).write("step 21/90 | loss nan\nstep 22/90 | loss nan\n"), seen)
    nan, end = job.wait(HOUR).alerts
    assert (nan.kind, end.symptom_of) == ("nonfinite", nan.id)


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("No improvement for 3 epochs, stopping", "finished"),
        ("No improvement for 3 epochs", "stalled"),
    ],
)
def test_last_words_short_of_the_plan(line, status):
    assert outcome(Job(90).train(20).write(line + "\n"))[0] == status
