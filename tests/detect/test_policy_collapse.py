import pytest

from tests.support.detection import FakeRun, coins, jittered, noisy, ramp

LEARNING = {
    "entropy": ramp(1.5, 0.5, 60),
    "grad_norm": jittered([0.5] * 60, 0.2),
    "reward": noisy(ramp(0.2, 0.8, 60), 0.02),
    "reward_std": [0.3] * 60,
}


def then(steps, start=LEARNING, **levels):
    curves = {signal: start[signal] + [level] * steps for signal, level in levels.items()}
    return FakeRun().log(**curves)


def collapses(run):
    return [each for each in run.incidents if each.kind == "policy_collapse"]


@pytest.mark.parametrize(("update", "by"), [("grad_norm", 66), ("reward_std", 76)])
def test_a_policy_that_is_stuck_below_its_best_is_one_critical_alert(update, by):
    (alert,) = then(60, entropy=0.001, reward=0.6, **{update: 0.0}).incidents
    assert (alert.kind, alert.severity, alert.onset_step) == ("policy_collapse", "critical", 61)
    assert "reward is 0.6, below its best of 0.796" in alert.summary
    assert alert.step <= by


def test_one_that_dies_at_once_has_had_no_best():
    start = {signal: values[:1] for signal, values in LEARNING.items()}
    (alert,) = then(60, start, entropy=0.0, grad_norm=0.0, reward=0.5, reward_std=0.0).incidents
    assert (alert.kind, alert.onset_step, alert.step) == ("policy_collapse", 2, 6)
    assert "learning rate" in alert.advice[0]


@pytest.mark.parametrize(
    "levels",
    [
        pytest.param({"entropy": 0.001, "grad_norm": 0.0, "reward": 1.0}, id="solved"),
        pytest.param({"entropy": 0.001, "grad_norm": 0.4, "reward": 0.6}, id="still updated"),
        pytest.param({"entropy": 0.4, "grad_norm": 0.0, "reward": 0.6}, id="still exploring"),
        pytest.param({"entropy": -0.5, "grad_norm": 0.0, "reward": 0.6}, id="continuous actions"),
    ],
)
def test_each_of_the_three_signs_is_needed(levels):
    assert not collapses(then(400, **levels))


def test_small_batches_often_give_no_update():
    entropy, updated = ramp(1, 0.02, 300) + [0.02] * 2700, coins([0.4] * 3000, seed=1)
    assert not collapses(
        FakeRun().log(entropy=entropy, grad_norm=updated, reward=coins([0.7] * 3000))
    )


def test_it_lasts_until_the_policy_explores_again():
    run = then(600, entropy=0.001, grad_norm=0.0, reward=0.6)
    assert collapses(run)[0].active
    (alert,) = collapses(run.log(entropy=[0.4] * 20, grad_norm=[0.4] * 20))
    assert alert.end_reason == "recovered"
