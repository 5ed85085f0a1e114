import pytest

from tests.support.detection import FakeRun, coins, noisy, ramp, rolling, settling

LEARNED = settling(0.1, 0.8, 200, 30)


def judged(values, **traits):
    return FakeRun().start("reward", **traits).log(reward=values)


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1000, 0), (0.001, 0), (5, -5), (2, -1)])
def test_a_cliff_is_caught_at_once_in_any_units(scale, shift):
    values = [scale * value + shift for value in noisy(LEARNED + [0.05] * 30, 0.04)]
    alert = judged(values).only("reward_collapse")
    assert alert.onset_step == 201
    assert alert.step <= 205
    assert alert.before == pytest.approx(0.8 * scale + shift, abs=0.08 * scale)
    assert alert.after == pytest.approx(0.05 * scale + shift, abs=0.08 * scale)


def test_a_slow_decline_does_not_become_the_baseline():
    alert = judged(noisy([0.8] * 50 + ramp(0.8, 0.1, 1500), 0.05)).only("reward_collapse")
    assert 400 < alert.step < 900


def test_a_collapse_within_the_first_ten_steps():
    assert judged(noisy([0.9] * 6 + [0.02] * 4, 0.02)).only("reward_collapse").onset_step == 7


def test_an_early_dip_does_not_hide_a_later_collapse():
    values = noisy([0.9, 0.9, 0.2, 0.3] + [0.8] * 12, 0.03) + [0.0] * 8
    assert judged(values).only("reward_collapse").onset_step == 17


@pytest.mark.parametrize("seed", range(5))
def test_rewards_of_0_or_1_that_stop_coming(seed):
    alert = judged(coins([0.7] * 300 + [0.0] * 60, seed)).only("reward_collapse")
    assert 300 < alert.step < 330


def test_a_rolling_mean_that_collapses():
    values = rolling(noisy(settling(10, 200, 600, 80) + [10] * 200, 30), 100)
    assert 600 < judged(values, smoothed=True).only("reward_collapse").step < 700


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda s: coins([0.05] * 2000, s), id="rare wins"),
        pytest.param(lambda s: coins([0.5] * 2000, s), id="even odds"),
        pytest.param(lambda s: coins([0.95] * 2000, s), id="rare losses"),
        pytest.param(lambda s: noisy([0.0] * 2000, 1, s), id="noise around zero"),
        pytest.param(lambda s: noisy([-6.0] * 2000, 8, s), id="small batches"),
        pytest.param(lambda s: [0.0] * 300 + coins(ramp(0, 0.8, 500), s), id="flat start"),
        pytest.param(lambda s: noisy([*LEARNED, 0, 0, *[0.8] * 50], 0.04, s), id="two bad batches"),
        pytest.param(lambda s: noisy(LEARNED + [0.65] * 200, 0.04, s), id="a small setback"),
    ],
)
def test_healthy_rewards_are_quiet(make, seed):
    assert not judged(make(seed)).alerts


def test_it_recovers_only_on_evidence_and_can_fire_again():
    run = judged(noisy(LEARNED + [0.05] * 1000 + [0.8] * 3 + [0.05] * 50, 0.04))
    assert run.only("reward_collapse").active
    run.log(reward=noisy([0.8] * 60 + [0.05] * 20, 0.04, seed=1))
    first, second = run.alerts
    assert (first.end_reason, second.active) == ("recovered", True)
    assert first.id != second.id


def test_the_onset_is_not_in_the_climb_before_the_peak():
    for seed in range(5):
        values = noisy(ramp(-3.3, -1.2, 70) + [-1.3] * 30 + ramp(-1.3, -4, 25), 0.25, seed)
        assert 90 <= judged(values).only("reward_collapse").onset_step <= 110


@pytest.mark.parametrize("seed", range(3))
def test_a_slow_fall_that_hides_in_the_noise(seed):
    values = noisy(ramp(10, 20, 600) + ramp(20, 10, 1200) + [10] * 400, 6, seed)
    assert 400 < judged(values).only("reward_collapse").onset_step < 1300


def test_a_gain_that_is_lost_on_top_of_a_large_constant():
    values = noisy(ramp(350, 480, 100) + [480] * 40 + [355] * 40, 5)
    assert judged(values).only("reward_collapse").onset_step == 141


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([-149.6] * 50 + [-150.0] * 50, id="tiny"),
        pytest.param(noisy(settling(-900, -1, 200, 20) + [-9] * 50, 0.2), id="tiny for its range"),
        pytest.param(noisy([-7] * 3 + [-12] * 40, 0.5), id="the first wobble"),
    ],
)
def test_falls_that_are_no_alert(values):
    assert not judged(values).alerts
