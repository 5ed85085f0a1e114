"""One reward function dies while the total looks fine."""

import json

import pytest

from monitor.core.model import RunIdentity
from monitor.core.signals import COMPONENT, member
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.parse.files import scalar
from tests.support.detection import DEFAULTS, NAN, FakeRun, coins, noisy, ramp
from tests.support.logs import PARSER_CONFIG
from tests.support.trackers import history, run_record, wandb_file

CORRECT = noisy(ramp(0.1, 0.7, 45), 0.02)


def logged(values, run=None):
    total = noisy([3.0] * len(values), 0.1)
    return (run or FakeRun()).log(reward=total, **{member(COMPONENT, "correct"): values})


def rows(after):
    for step, correct in enumerate(CORRECT + [after] * 15, 1):
        yield {
            "step": step,
            "loss": 0.01 * (step % 7),
            "rewards/correct/mean": correct,
            "rewards/correct/std": correct and 0.2,
            "rewards/format/mean": 1.0,
            "reward": 3 + 0.01 * (step % 5),
        }


def lines(row_as_text):
    return lambda rows: "".join(row_as_text(row) + "\n" for row in rows).encode()


def table(rows):
    cells = lines(lambda row: ",".join("" if it is None else str(it) for it in row.values()))
    return ",".join(rows[0]).encode() + b"\n" + cells(rows)


def event_file(rows):
    values = ((key, row["step"], it) for row in rows for key, it in list(row.items())[1:])
    return b"".join(scalar(f"train/{key}", step, it) for key, step, it in values if it is not None)


def nested(row):
    correct = row["rewards/correct/mean"]
    rewards = f"  correct: {correct}\n" * (correct is not None) + f"  overall: {row['reward']}"
    return f"Step {row['step']}\ncritic:\n  score:\n    mean: {row['reward']}\nreward:\n{rewards}"


FORMS = {
    "dicts": lines(str),
    "pairs": lines(lambda row: " - ".join(f"{key}:{it}" for key, it in row.items())),
    "nested": lines(nested),
    "json": lines(json.dumps),
    "csv": table,
    "tensorboard": event_file,
    "wandb": lambda rows: wandb_file(run_record(), *map(history, rows)),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("after", [0.0, None, NAN])
def test_a_dead_function_is_named_in_any_kind_of_file(form, after):
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    pipeline.feed("log", FORMS[form](list(rows(after))))
    pipeline.end()
    (alert,) = pipeline.incidents
    assert (alert.kind, alert.severity, alert.signal) == ("reward_collapse", "critical", "reward")
    assert (alert.labels, alert.onset_step) == ({"component": "correct"}, 46)
    assert alert.summary.startswith("Reward function correct ")
    assert alert.step <= 52
    assert (alert.key in pipeline.latest_values()) == (after is not None)
    assert any("correct" in key for key in pipeline.report(points=True).other_curves)


def test_a_file_that_lags_behind_another_has_lost_nothing():
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    alive = list(rows(0.7))
    pipeline.feed("events", event_file(alive[:20]))
    pipeline.feed("log", "".join(f"step {n} reward 3.{n % 3}\n" for n in range(1, 61)).encode())
    assert not pipeline.incidents


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([0.0] * 100 + [None] * 100, id="always 0"),
        pytest.param(ramp(0, 1, 30) + [1.0] * 300, id="saturates"),
        pytest.param(ramp(-0.5, 0, 50) + [0.0] * 100, id="a penalty that is avoided"),
        pytest.param([0.1 * it for it in coins([0.1] * 200)] + [0.0] * 300, id="was rare"),
        pytest.param(coins([0.6] * 3000), id="0 or 1"),
        pytest.param([it or None for it in coins([0.5] * 3000)], id="for some prompts only"),
        pytest.param(([0.5] + [None] * 9) * 50, id="logged seldom"),
    ],
)
def test_these_are_not_dead(values):
    assert not logged(values).incidents


@pytest.mark.parametrize(
    "values", [CORRECT + noisy([0.01] * 20, 0.002), [0.05] * 45 + [0.0] * 20], ids=["most", "minor"]
)
def test_a_partial_or_minor_loss_is_a_warning(values):
    assert logged(values).only("reward_collapse").severity == "warning"


@pytest.mark.parametrize(("fall", "latest"), [(1, 61), (40, 72)])
def test_the_onset_is_after_the_peak(fall, latest):
    values = [0.05] * 40 + ramp(0.05, 0.7, 20) + ramp(0.7, 0, fall) + [0.0] * 60
    assert 61 <= logged(values).only("reward_collapse").onset_step <= latest


@pytest.mark.parametrize("after", [0.0, None])
def test_it_recovers_and_follows_the_settings_of_its_kind(after):
    values = CORRECT + [after] * 20 + [0.7] * 20
    assert logged(values).only("reward_collapse").end_reason == "recovered"
    assert not logged(values, FakeRun(reward_collapse={"enabled": False})).incidents


def test_the_loss_of_all_reward_is_told_once():
    values = CORRECT + [0.0] * 30
    run = FakeRun().log(reward=values, **{member(COMPONENT, "correct"): values})
    assert not run.only("reward_collapse").labels


def test_the_name_is_news_even_after_an_alert_of_the_total():
    correct = noisy([0.8] * 100, 0.01) + [0.0] * 30
    total = noisy([1.0] * 96, 0.01) + [0.2] * 34
    first, named = FakeRun().log(reward=total, **{member(COMPONENT, "correct"): correct}).alerts
    assert (first.labels, named.labels, named.symptom_of) == ({}, {"component": "correct"}, None)


def test_a_dead_function_is_never_a_solved_task():
    run = FakeRun().log(
        reward=ramp(1, 2, 100) + [2.0] * 30,
        reward_std=[0.3] * 100 + [0.0] * 30,
        response_length=[50.0] * 130,
        **{member(COMPONENT, "correct"): [0.5] * 20 + [None] * 110},
    )
    assert [each.kind for each in run.incidents] == ["reward_collapse", "no_learning_signal"]
    assert "solved" not in run.incidents[1].summary
