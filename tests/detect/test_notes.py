import pytest

from tests.support.detection import FakeRun, jittered, ramp


@pytest.mark.parametrize("signal", ["loss", "grad_norm", "kl"])
def test_a_spike_is_a_note_that_is_already_over(signal):
    values = jittered([2.0] * 50 + [90.0] + [2.0] * 50, 0.05)
    (note,) = FakeRun().start(signal, supervised=True).log(**{signal: values}).incidents
    assert (note.kind, note.severity, note.onset_step, note.active) == ("spike", "info", 51, False)


def test_a_spiky_run_gets_few_notes():
    assert len(FakeRun().log(grad_norm=([1.0] * 49 + [50.0]) * 20).incidents) <= 5


def test_ordinary_noise_and_a_policy_loss_get_none():
    run = FakeRun().log(grad_norm=jittered([1.0] * 500, 0.5), loss=([0.1] * 99 + [50.0]) * 5)
    assert not run.incidents


def test_entropy_that_all_but_vanishes():
    (note,) = FakeRun().log(entropy=ramp(1.2, 0.02, 200)).incidents
    assert (note.kind, note.severity) == ("entropy_collapse", "info")


def test_entropy_may_fall_a_good_way():
    assert not FakeRun().log(entropy=ramp(1.2, 0.3, 200)).incidents


def test_a_note_can_be_made_an_alert():
    run = FakeRun(entropy_collapse={"severity": "warning"}).log(entropy=ramp(1.2, 0.02, 200))
    assert run.only("entropy_collapse").severity == "warning"
