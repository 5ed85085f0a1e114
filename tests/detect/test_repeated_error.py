"""Errors that a job swallows, as its log shows them."""

import pytest

from monitor.core.model import RunIdentity
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.support.detection import DEFAULTS, coins
from tests.support.job import Job
from tests.support.logs import PARSER_CONFIG

GRADER = "WARNING grader failed: ConnectionError('the sandbox returned 503')"
TRACEBACK = 'Traceback (most recent call last):\n  File "judge.py", line 9, in ask\n    get(url)\n'
BEGINS = [False] * 40 + [True] * 20


def incidents(error, comes=BEGINS, values="", each_step=""):
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    for step, has_error in enumerate(comes, 1):
        own = values and values.format(0.0 if has_error else 0.5)
        line = f"step {step} loss 1.{step % 3} reward 3.{step % 3} {own}\n"
        errors = each_step + f"{error}\n".replace("$n", str(step * 37)) * 3 * int(has_error)
        pipeline.feed("log", (errors + line).encode())
    return pipeline.incidents


@pytest.mark.parametrize(
    ("before", "error"),
    [
        ("", GRADER),
        (" 68%|██████▊   | 61/90 [00:02<00:01, 27.35it/s]", GRADER),
        ("", "(Worker pid=12) ERROR:2026-07-16 18:48:02,720:No answer from the judge"),
        ("", "2026-03-04 05:06:07,123 - judge - ERROR - httpx.ConnectError: no route"),
        ("", "WARNING:root:Request to the judge timed out"),
        ("", "Error in compute_score: 'NoneType' object is not subscriptable"),
        ("", "Error code: 429 - rate limit reached"),
        ("", "[rank3]: Failed to load shard"),
        (TRACEBACK, "requests.exceptions.ConnectionError: judge is down"),
    ],
)
def test_an_error_that_begins_to_come_on_most_steps_is_quoted_once(before, error):
    (alert,) = incidents(before + error)
    assert (alert.kind, alert.severity, alert.onset_step) == ("repeated_error", "warning", 41)
    assert alert.summary.endswith(f": {error}")
    assert alert.step < 50


@pytest.mark.parametrize(
    "text",
    [
        "Completion: Error in line 3: the loop failed: it never ends",
        "[sample] ERROR the answer is wrong",
        "I think the test failed: there is an error in the code",
        "ZeroDivisionError: division by zero",
        "{'completion': 'ERROR: the request failed'}",
        "mean error: 0.$n",
        "requests failed: 0, retried: $n",
        "WARNING: the prompt was truncated to $n tokens",
    ],
)
def test_sampled_text_values_and_plain_warnings_are_no_errors(text):
    assert not incidents(text)


@pytest.mark.parametrize("share", [0.1, 0.3, 0.6, 1.0])
def test_an_error_that_was_there_from_the_start_is_no_news(share):
    assert not incidents(GRADER, coins([share] * 1000))


def test_an_old_error_hides_no_new_one_whose_numbers_vary():
    (alert,) = incidents("Timeout in request $n: no answer", each_step="ERROR no tokenizer found\n")
    assert "Timeout in request" in alert.summary


def test_it_ends_when_the_error_has_stopped():
    (alert,) = incidents(GRADER, BEGINS + [False] * 30)
    assert alert.end_reason == "recovered"


def in_two_files(comes, batch, lines=1):
    """Errors are written at once, and steps so many at a time to another file."""
    job, rows = Job(), ""
    for step, has_error in enumerate(comes, 1):
        job.now += 1
        job.write(f"{GRADER}\n" * lines * int(has_error), "job.err")
        rows += f'{{"step": {step}, "loss": 1.{step % 3}}}\n'
        if not step % batch:
            job.write(rows, "metrics.jsonl")
            rows = ""
    return job.alerts


@pytest.mark.parametrize("batch", [1, 2, 5, 20, 100])
@pytest.mark.parametrize("share", [0.8, 1.0])
def test_the_steps_may_come_from_another_file_in_batches(batch, share):
    (alert,) = in_two_files(coins([0.0] * 200 + [share] * 400), batch)
    assert (alert.kind, alert.active) == ("repeated_error", True)
    assert 200 < alert.onset_step < 210


@pytest.mark.parametrize("batch", [1, 5, 20, 100])
@pytest.mark.parametrize("shares", [[1.0] * 600, [0.6] * 600, [0.0] * 200 + [0.1] * 400])
def test_batches_make_no_news_of_an_old_or_a_rare_error(batch, shares):
    assert not in_two_files(coins(shares), batch)


def test_many_lines_on_a_few_steps_are_not_most_steps():
    assert not in_two_files(coins([0.0] * 200 + [0.1] * 400), batch=1, lines=64)


@pytest.mark.parametrize(("share", "kinds"), [(0.2, []), (1.0, ["repeated_error"])])
def test_ranks_that_are_read_in_turns_count_each_step_once(share, kinds):
    pipeline, comes = Job().pipeline, coins([0.0] * 200 + [share] * 200)
    steps = [
        f"{GRADER}\n" * 8 * int(has_error) + f"step {step} loss 1.{step % 3}\n"
        for step, has_error in enumerate(comes, 1)
    ]
    for at in range(0, len(steps), 10):
        for rank in range(8):
            pipeline.feed(f"rank{rank}.log", "".join(steps[at : at + 10]).encode())
    assert [each.kind for each in pipeline.incidents] == kinds


@pytest.mark.parametrize("file", ["log", "job.err"])
def test_a_traceback_that_is_survived_on_each_step_is_no_crash(file):
    job = Job().train(40)
    for _ in range(40):
        job.write(f"{TRACEBACK}ConnectionError: judge is down\n", file).train(1)
    assert job.story == [("repeated_error", None)]


def test_a_new_error_among_those_that_are_survived_is_a_crash():
    job = Job().train(40)
    for error in ("ConnectionError: judge is down",) * 5 + ("KeyError: 'label'",):
        job.write(f"{TRACEBACK}{error}\n").train(1)
    assert job.wait(120).story == [("crash", None)]


def test_a_secret_is_not_quoted():
    (alert,) = incidents("ERROR judge refused: https://judge.test/v1?api_key=hunter2hunter2")
    assert "hunter2" not in repr(alert)


def test_it_goes_with_the_reward_function_that_it_killed():
    dead, error = incidents(GRADER, values="rewards/correct/mean {}")
    assert (dead.labels, error.symptom_of) == ({"component": "correct"}, dead.id)
    assert GRADER in dead.excerpt
