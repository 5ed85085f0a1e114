import pytest

from tests.support.detection import FakeRun, jittered, noisy, ramp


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


def test_entropy_that_falls_as_the_policy_learns_is_no_news():
    entropy = ramp(1.2, 0.02, 200) + [0.02] * 400
    assert not FakeRun().log(entropy=entropy, reward=ramp(0.2, 0.9, 200) + [0.9] * 400).incidents
    assert kinds(FakeRun().log(entropy=entropy, reward=noisy([0.2] * 600, 0.03))) == [
        "entropy_collapse"
    ]


def test_a_note_can_be_made_an_alert():
    run = FakeRun(entropy_collapse={"severity": "warning"})
    run.log(entropy=ramp(1.2, 0.02, 200), reward=ramp(0.2, 0.9, 200))
    assert run.only("entropy_collapse").severity == "warning"


def evaluated(values, every=10):
    return [each for value in values for each in [None] * (every - 1) + [value]]


def kinds(run):
    return [incident.kind for incident in run.incidents]


def test_entropy_that_returns_to_where_it_began_has_not_exploded():
    assert not FakeRun().log(entropy=ramp(2, 0.4, 100) + ramp(0.4, 2.5, 100)).incidents


@pytest.mark.parametrize(("end", "expected"), [(0.2, ["overfitting"]), (1.0, [])])
def test_overfitting_needs_training_to_improve(end, expected):
    run = FakeRun().start("loss", supervised=True)
    evaluations = evaluated(ramp(2, 1.1, 10) + ramp(1.1, 2, 20))
    run.log(loss=ramp(2, 1, 100) + ramp(1, end, 200), eval_loss=evaluations)
    assert kinds(run) == expected
    assert all(100 <= note.onset_step <= 150 for note in run.incidents)


def test_overfitting_by_reward():
    evaluations = evaluated(ramp(0.3, 0.6, 10) + ramp(0.6, 0.3, 20))
    (note,) = FakeRun().log(reward=ramp(0.3, 0.9, 300), eval_reward=evaluations).incidents
    assert note.summary.startswith("Evaluation reward fell")
    assert "training reward rose" in note.summary


def test_a_loss_that_never_moves_is_a_note_until_it_does():
    run = FakeRun().start("loss", supervised=True).log(loss=jittered([2.3] * 300, 0.005))
    assert kinds(run) == ["not_learning"]
    assert run.log(loss=ramp(2.3, 1, 100)).incidents[0].end_reason == "recovered"


def test_a_flat_loss_is_no_news_after_learning_on_resuming_or_in_a_warm_up():
    flat = jittered([2.3] * 300, 0.005)
    learned, resumed, warming = (FakeRun().start("loss", supervised=True) for _ in range(3))
    resumed.step = 5000
    assert not learned.log(loss=ramp(9, 2.3, 10) + flat).incidents
    assert not resumed.log(loss=flat).incidents
    assert not warming.log(loss=flat, learning_rate=ramp(0, 1e-6, 300)).incidents


@pytest.mark.parametrize("seed", range(5))
def test_a_lucky_evaluation_is_no_level_to_fall_from(seed):
    run = FakeRun().log(reward=ramp(0.3, 0.9, 500), eval_reward=noisy([0.4] * 500, 0.12, seed))
    assert not run.incidents
