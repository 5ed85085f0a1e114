"""What holds for every detector of a curve, on seeded random runs."""

import random

import pytest

from monitor.core.events import InputEnded, StepsSkipped
from tests.support.detection import NAN, FakeRun, jittered, ramp

#: By signal: a healthy level, and failed levels from mild to grave.
FAILURES = {
    "loss": (2.0, [3, 5, 20, 300, 5000]),
    "value_loss": (5.0, [1e3, 1e5, 1e9]),
    "reward": (0.8, [0.15, 0.05, 0.0]),
    "kl": (0.03, [0.5, 3, 40, 900]),
    "approx_kl": (0.006, [0.8, 5, 90]),
    "throughput": (100, [60, 40, 10, 1]),
    "step_time": (20, [35, 60, 200, 2000]),
}
every_signal = pytest.mark.parametrize("signal", FAILURES)
seeds = pytest.mark.parametrize("seed", range(4))


def judged(signal, levels, seed=0, noise=0.03):
    run = FakeRun().start(signal, supervised=signal == "loss")
    return run.log(**{signal: jittered(levels, noise, seed)})


@every_signal
@seeds
def test_a_worse_failure_is_never_reported_later(signal, seed):
    (healthy, failed), before = FAILURES[signal], random.Random(seed).randint(40, 300)
    steps = [judged(signal, [healthy] * before + [bad] * 60, seed).alerts[0].step for bad in failed]
    assert steps == sorted(steps, reverse=True)
    assert before < steps[-1] <= before + 4


@pytest.mark.parametrize(("signal", "bad"), [("loss", 2.8), ("throughput", 64)])
@pytest.mark.parametrize(("seconds", "values"), [(20, 8), (3600, 3)])
def test_a_log_that_prints_seldom_needs_fewer_values(signal, bad, seconds, values):
    run = FakeRun().start(signal, supervised=True)
    for n, value in enumerate(jittered([FAILURES[signal][0]] * 60 + [bad] * 20, 0.02)):
        run.now = n * seconds
        run.log(**{signal: [value]})
    assert run.alerts[0].step == 60 + values


@pytest.mark.parametrize("signal", ["loss", "value_loss", "reward", "kl", "approx_kl", "step_time"])
@seeds
def test_a_young_run_can_fail(signal, seed):
    healthy, failed = FAILURES[signal]
    assert judged(signal, [healthy] * 5 + [failed[-1]] * 12, seed).alerts[0].onset_step == 6


@seeds
def test_a_loss_that_rises_from_the_first_step(seed):
    alert = judged("loss", ramp(1.1, 3.1, 40), seed).only("loss_divergence")
    assert alert.onset_step <= 6


def test_a_negative_reward_that_falls_to_its_floor():
    reward = [-0.6, -0.65, -0.7, -0.85, -0.9, -0.93, -0.96, -0.98] + [-1.0] * 12
    FakeRun().log(reward=reward).only("reward_collapse")


@every_signal
@seeds
def test_a_bad_stretch_never_becomes_the_baseline(signal, seed):
    (healthy, failed), chance = FAILURES[signal], random.Random(seed)
    at, length = chance.randint(40, 100), chance.randint(1, 7)
    clean = [healthy] * 160 + [failed[1]] * 40
    burst = [*clean[:at], *[(healthy * failed[0]) ** 0.5] * length, *clean[at + length :]]
    expected = judged(signal, clean, seed).alerts[-1].step
    assert 160 < judged(signal, burst, seed).alerts[-1].step <= expected + 4


@pytest.mark.parametrize("signal", ["loss", "reward", "throughput", "step_time", "kl"])
@seeds
def test_what_keeps_returning_is_few_incidents(signal, seed):
    (healthy, failed), chance, levels = FAILURES[signal], random.Random(seed), []
    for _ in range(30):
        levels += [healthy] * chance.randint(90, 130) + [failed[1]] * chance.randint(30, 50)
    assert 1 <= len(judged(signal, levels, seed).alerts) <= 3


@seeds
def test_a_cycle_in_step_time_is_no_slowdown(seed):
    period = random.Random(seed).randint(30, 70)
    assert not judged("step_time", ramp(0.45, 2.1, period) * 10, seed).alerts


@pytest.mark.parametrize("signal", ["loss", "reward", "throughput", "step_time"])
@pytest.mark.parametrize("length", [1, 40, 150, 1500])
@seeds
def test_the_onset_is_where_the_decline_began(signal, length, seed):
    healthy, failed = FAILURES[signal]
    levels = [healthy] * 300 + ramp(healthy, failed[0], length) + [failed[0]] * 60
    onset = judged(signal, levels, seed, noise=0.02).alerts[0].onset_step
    assert 301 - length / 4 <= onset <= 301 + length / 5


def test_skips_count_by_their_share():
    run, scale = FakeRun().steps(100), 1024
    for gap in (2, 3, 1, 3, 2, 3, 2, 3, 2, 3):
        scale /= 2
        run.steps(gap).event(StepsSkipped(scale=scale))
    assert "skipped for overflow" in run.only("overflow_streak").summary


def test_a_critics_loss_may_grow_with_the_reward():
    losses = jittered([0.01] * 100 + [900] * 40, 0.1)
    assert FakeRun().log(value_loss=losses, reward=[0.1] * 140).alerts
    assert not FakeRun().log(value_loss=losses, reward=[0.1] * 100 + ramp(5, 90, 40)).alerts


@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_run_whose_only_loss_is_nan_is_never_without_an_alert(count):
    FakeRun().log(loss=[NAN] * count).event(InputEnded()).only("nonfinite")


@pytest.mark.parametrize("signal", ["value_loss", "kl", "approx_kl", "entropy"])
def test_any_training_value_that_goes_nan_is_named(signal):
    run = FakeRun().log(loss=[0.1] * 30, **{signal: [0.01] * 20 + [NAN] * 10})
    assert run.only("nonfinite").signal == signal
    assert not FakeRun().log(loss=[0.1] * 30, **{signal: [NAN] * 30}).alerts
