"""Responses that vanish, that run to the cap, or that all get the same reward."""

import pytest

from tests.support.detection import FakeRun, coins, jittered, noisy, ramp

LENGTHS = jittered([400.0] * 60, 0.05)


@pytest.mark.parametrize(("reward", "gamed"), [(0.9, True), (0.4, False)])
def test_vanishing_responses_say_whether_reward_rose(reward, gamed):
    rewards = noisy([0.4] * 60 + [reward] * 20, 0.03)
    alert = FakeRun().log(response_length=LENGTHS + [4.0] * 20, reward=rewards)
    alert = alert.only("length_collapse")
    assert ("gamed" in alert.summary) == ("reward function" in alert.advice[0]) == gamed


@pytest.mark.parametrize(("start", "end"), [(2000, 100), (22, 8)])
def test_responses_may_become_concise(start, end):
    assert not FakeRun().log(response_length=ramp(start, end, 50) + [end] * 50).incidents


def test_a_length_that_goes_flat_at_its_highest_is_the_cap():
    run = FakeRun().log(response_length=LENGTHS + ramp(400, 1024, 10) + [1024.0] * 10)
    assert "sits at 1,024" in run.only("length_cap").summary


def test_lengths_that_grow_and_level_off_are_no_cap():
    lengths = jittered(ramp(400, 3000, 100) + [3000.0] * 300, 0.005)
    assert not FakeRun().log(response_length=lengths).incidents


def test_a_run_that_began_near_the_cap_did_not_come_to_it():
    assert not FakeRun().log(truncated_ratio=[0.45] * 20 + [1.0] * 50).incidents
    assert not FakeRun().log(response_length=[18.0] * 20 + [20.0] * 50).incidents


def grpo(rewards, spreads=None):
    curves = {"reward": rewards, "response_length": jittered([400.0] * len(rewards), 0.05)}
    return FakeRun().log(**curves, **({"reward_std": spreads} if spreads else {}))


@pytest.mark.parametrize("floor", [0.0, -1.0])
@pytest.mark.parametrize("spreads", [None, [0.0] * 30])
def test_no_signal_from_the_start(floor, spreads):
    alert = grpo([floor] * 30, spreads).only("no_learning_signal")
    assert (alert.onset_step, alert.step) == (1, 20)
    assert "by hand" in alert.advice[0]


def test_a_short_flat_start_is_nothing():
    assert not grpo([0.0] * 15 + ramp(0, 0.5, 50), [0.0] * 15 + [0.3] * 50).incidents


@pytest.mark.parametrize("learning", [0, 50])
def test_a_solved_task_is_only_a_note(learning):
    run = grpo(ramp(0.2, 1, learning) + [1.0] * 100, [0.3] * learning + [0.0] * 100)
    (note,) = run.incidents
    assert (note.kind, note.severity) == ("no_learning_signal", "info")


def test_a_reward_below_its_best_is_never_called_solved():
    rewards = ramp(0.2, 1, 50) + ramp(1, 0.9, 20) + noisy([0.88] * 400, 0.005) + [0.9] * 30
    (note,) = grpo(rewards, [0.3] * 470 + [0.0] * 30).incidents
    assert "stuck at 0.9" in note.summary
    assert "solved" not in note.summary
    assert "harder prompts" not in " ".join(note.advice)


def test_small_groups_on_a_hard_task_are_often_flat():
    wins = [0.0] * 9 + [1.0] + coins([0.1] * 3000)
    run = grpo([0.25 * win for win in wins], [0.5 * win for win in wins])
    assert "no_learning_signal" not in run.evaluator.counts


def test_a_control_task_may_wait_long_for_its_first_reward():
    assert not FakeRun().log(reward=[-200.0] * 300, reward_std=[0.0] * 300).incidents


def test_one_failure_is_one_message():
    run = FakeRun().log(
        reward=noisy([0.8] * 60, 0.03) + [0.0] * 60,
        reward_std=[0.3] * 60 + [0.0] * 60,
        response_length=LENGTHS + [1024.0] * 60,
    )
    kinds = {alert.kind for alert in run.alerts}
    assert kinds == {"reward_collapse", "length_cap", "no_learning_signal"}
    assert sum(alert.symptom_of is None for alert in run.alerts) == 1
