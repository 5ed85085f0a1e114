import pytest

from tests.support.detection import FakeRun, jittered, ramp, settling

TRAINED = settling(10, 3, 300, 40)


def judged(values, supervised=True):
    return FakeRun().start("loss", supervised=supervised).log(loss=jittered(values, 0.02))


def test_a_jump_to_a_high_plateau():
    alert = judged(TRAINED + [6] * 500).only("loss_divergence")
    assert (alert.onset_step, alert.step, alert.active) == (301, 306, True)


def test_a_drift_with_no_spike():
    assert 500 < judged(TRAINED + ramp(3, 6, 1000)).only("loss_divergence").step < 700


def test_a_blowup_at_the_very_start():
    assert judged([11, 11] + [45] * 8).only("loss_divergence").onset_step == 3


@pytest.mark.parametrize(
    "values",
    [
        pytest.param(TRAINED + settling(7, 3, 100, 6), id="a spike that passes"),
        pytest.param(settling(3, 0.001, 400, 20) + [0.004] * 100, id="doubling near zero"),
        pytest.param(ramp(0.0001, 0.01, 200), id="a tiny loss that never fell"),
        pytest.param(ramp(50, -80, 200) + [40] * 50, id="a loss that goes below zero"),
    ],
)
def test_healthy_losses_are_quiet(values):
    assert not judged(values).alerts


def test_a_policy_loss_may_rise():
    run = judged(TRAINED + [60] * 100, supervised=False)
    assert not run.incidents
    assert "loss_divergence" not in run.evaluator.armed()


def test_recovery():
    assert judged(TRAINED + [6] * 50 + [3] * 80).only("loss_divergence").end_reason == "recovered"


def with_term(total, term):
    run = FakeRun().start("loss", supervised=True)
    for whole, part in zip(jittered(total, 0.02), term, strict=True):
        sample = run.sample({"loss": whole})
        parts = {} if part is None else {"loss": part}
        run.feed([sample, sample._replace(values=parts, labels=(("key", "l1_loss"),))])
    return run


@pytest.mark.parametrize("before", [0.0, None])
def test_a_new_term_is_no_divergence_and_hides_no_later_one(before):
    total, term = TRAINED + [4.5] * 200, [before] * 300 + [1.5] * 200
    assert not with_term(total, term).alerts
    later = with_term(total + [9] * 20, term + [1.5] * 20)
    assert later.only("loss_divergence").onset_step == 501


def test_an_old_term_that_grows_is_a_divergence():
    with_term(TRAINED + [4.5] * 50, [0.2] * 300 + [1.7] * 50).only("loss_divergence")


def test_a_small_rise_that_undoes_the_progress():
    judged(ramp(2.4, 2.0, 200) + [2.0] * 100 + ramp(2.0, 2.4, 200)).only("loss_divergence")
