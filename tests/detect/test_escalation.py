"""A fall is first a warning, and must earn its page."""

import pytest

from monitor.core.events import CheckpointSaved, StepsSkipped
from monitor.detect import Rules
from tests.support.detection import FakeRun, jittered, noisy, ramp, settling

#: By signal: 300 healthy values, a bad level, and one at which nothing is left.
CURVES = {
    "reward": (settling(0.1, 0.8, 300, 30), 0.2, 0.0),
    "loss": (settling(10, 2, 300, 30), 4.0, 30.0),
}
every_signal = pytest.mark.parametrize("signal", CURVES)


def fallen(signal, count, level=None, **others):
    healthy, bad, _ = CURVES[signal]
    values = jittered(healthy + [bad if level is None else level] * count, 0.02)
    return FakeRun().start(signal, supervised=True).log(**{signal: values}, **others)


def severities(run, signal):
    return [it.severity for what, it in run.changes if it.signal == signal and what != "ended"]


@every_signal
def test_a_fall_that_passes_never_pages(signal):
    run = fallen(signal, 60).log(**{signal: jittered(CURVES[signal][0][-100:], 0.02)})
    assert severities(run, signal) == ["warning"]
    assert run.alerts[0].end_reason == "recovered"


@every_signal
def test_a_fall_pages_once_it_has_lasted_and_says_where_it_stands(signal):
    assert severities(fallen(signal, 100), signal) == ["warning"]
    run = fallen(signal, 160)
    assert severities(run, signal) == ["warning", "critical"]
    (alert,) = run.alerts
    assert alert.onset_step == 301
    assert float(alert.summary.partition(", and is now ")[2]) == pytest.approx(alert.after, 0.05)


@every_signal
def test_slow_steps_make_it_last_sooner_but_not_before_twenty_values(signal):
    assert severities(fallen(signal, 15, step_time=[3600] * 315), signal) == ["warning"]
    assert severities(fallen(signal, 40, step_time=[600] * 340), signal)[-1] == "critical"


@every_signal
def test_it_must_outlast_a_fall_that_passed(signal):
    healthy, bad, _ = CURVES[signal]
    run = fallen(signal, 100).log(**{signal: jittered(healthy[-100:], 0.02)})
    run.log(**{signal: jittered([bad] * 60, 0.02)}, step_time=[600] * 60)
    assert severities(run, signal) == ["warning", "warning"]
    run.log(**{signal: jittered([bad] * 120, 0.02)}, step_time=[600] * 120)
    assert run.alerts[-1].severity == "critical"


@every_signal
def test_a_total_fall_pages_at_once(signal):
    assert severities(fallen(signal, 6, CURVES[signal][2]), signal) == ["critical"]


@every_signal
@pytest.mark.parametrize(
    ("witness", "factor", "name"),
    [
        ("kl", 5, "KL"),
        ("entropy", 0.2, "entropy"),
        ("response_length", 4, "response length"),
        ("grad_norm", 10, "gradient norm"),
    ],
)
def test_a_second_signal_pages_at_once_and_is_named(signal, witness, factor, name):
    steady = fallen(signal, 12, **{witness: jittered([1.0] * 312, 0.1)})
    assert severities(steady, signal) == ["warning"]
    run = fallen(signal, 12, **{witness: jittered([1.0] * 300 + [factor] * 12, 0.1)})
    (alert,) = (it for it in run.alerts if it.signal == signal)
    assert alert.severity == "critical"
    assert f"; {name} went from " in alert.summary


@pytest.mark.parametrize(("level", "severity"), [(4.2, "warning"), (6.0, "critical")])
def test_a_loss_that_triples_to_worse_than_its_start_is_total(level, severity):
    losses = jittered(settling(3, 2, 300, 30) + [level] * 8, 0.02)
    run = FakeRun().start("loss", supervised=True).log(loss=losses)
    assert severities(run, "loss") == [severity]


def test_a_reward_that_scatters_around_zero_has_fallen_totally():
    run = FakeRun().log(reward=noisy(ramp(0, 0.9, 80) + [0.9] * 120 + [0] * 6, 0.02))
    assert severities(run, "reward") == ["critical"]


def test_skipped_steps_confirm_a_rise():
    run = fallen("loss", 12)
    for _ in range(4):
        run.event(StepsSkipped()).log(loss=[4.0])
    assert run.only("loss_divergence").summary.endswith("; steps are being skipped for overflow")


def test_a_custom_threshold_names_the_checkpoint_before_the_rise(tmp_path):
    file = tmp_path / "rules.yaml"
    file.write_text("custom: [{name: long, signal: response_length, above: 900, for_steps: 3}]")
    run, lengths = FakeRun(Rules.load(file)), jittered([300] * 95 + ramp(300, 1000, 65), 0.01)
    for step in range(20, 161, 20):
        run.log(response_length=lengths[step - 20 : step]).event(CheckpointSaved(name=f"c{step}"))
    alert = run.only("custom")
    assert 90 <= alert.onset_step <= 100
    assert alert.checkpoint == "c80"
    assert f"; it began to rise at step {alert.onset_step}" in alert.summary


@pytest.mark.parametrize("stride", [1, 50])
def test_a_loss_that_is_exactly_constant_is_not_learning(stride):
    run = FakeRun(stride=stride).start("loss", supervised=True).log(loss=[10.3735] * 300)
    assert [it.kind for it in run.incidents] == ["not_learning"]
