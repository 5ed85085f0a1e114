import pytest

from monitor.core.events import SeriesStarted
from monitor.core.model import RunIdentity, SeriesTraits
from monitor.pipeline.pipeline import Pipeline, Profile
from tests.support.detection import DEFAULTS, INF, NAN, FakeRun, jittered
from tests.support.logs import PARSER_CONFIG

SOUND = jittered([0.8] * 50, 0.05)


def supervised():
    return FakeRun().start("loss", supervised=True)


@pytest.mark.parametrize(("bad", "word"), [(NAN, "NaN"), (INF, "infinite"), (-INF, "infinite")])
def test_a_loss_that_is_not_finite(bad, word):
    alert = supervised().log(loss=SOUND + [bad] * 100).only("nonfinite")
    assert (alert.onset_step, alert.step, alert.severity) == (51, 52, "critical")
    assert word in alert.summary


def test_a_supervised_loss_printed_as_zero():
    alert = supervised().log(loss=SOUND + [0.0] * 4, grad_norm=[1.0] * 54).only("nonfinite")
    assert (alert.onset_step, alert.before) == (51, SOUND[-1])


def test_zero_from_the_start_points_at_the_labels():
    assert "masked" in supervised().log(loss=[0.0] * 10).only("nonfinite").advice[0]


@pytest.mark.parametrize("count", range(46, 51))
def test_a_loss_field_that_vanishes(count):
    run = supervised().log(loss=SOUND[:count] + [None] * 20, grad_norm=[1.0] * (count + 20))
    alert = run.only("nonfinite")
    assert (alert.onset_step, alert.step) == (count + 1, count + 4)


def test_a_nan_gradient_norm_behind_a_finite_loss():
    run = FakeRun().log(loss=[0.0] * 60, grad_norm=SOUND + [NAN] * 10)
    assert run.only("nonfinite").signal == "grad_norm"


def test_the_zero_loss_of_grpo_is_normal():
    assert not FakeRun().log(loss=[0.3] * 20 + [0.0] * 200, grad_norm=[0.0, 0.4] * 110).incidents


@pytest.mark.parametrize(
    "curves",
    [
        pytest.param({"loss": [*SOUND, INF, *SOUND]}, id="one infinite loss"),
        pytest.param({"loss": [NAN] * 3 + SOUND}, id="no loss yet"),
        pytest.param({"grad_norm": [NAN] * 5 + [*SOUND, NAN, *SOUND]}, id="odd NaN norms"),
        pytest.param({"loss": [0.0002] * 50 + [0.0] * 50}, id="rounded to zero"),
        pytest.param({"loss": [0.8, *[None] * 9] * 30, "grad_norm": [1.0] * 300}, id="rare loss"),
        pytest.param({"reward": [NAN] * 100}, id="no episode has ended"),
    ],
)
def test_harmless_cases_are_quiet(curves):
    assert not supervised().log(**curves).alerts


def test_a_few_finite_values_are_no_recovery():
    run = supervised().log(loss=SOUND + ([NAN] * 5 + [0.8] * 10) * 10)
    assert run.only("nonfinite").active
    assert run.log(loss=SOUND).only("nonfinite").end_reason == "recovered"


@pytest.mark.parametrize(
    ("line", "says"),
    [
        ("[rank0]: step {0} loss 1.{0}\n[rank3]: step {0} loss {1}", "Loss (rank 3) has been NaN"),
        ("step {0} policy_loss 0.{0} value_loss {1}", "Value loss has been NaN"),
        ("step {0} loss 1.{0} aux_loss {1}", "Loss (aux_loss) has been NaN"),
        (
            "[rank0]: step {0} loss {1}\n[rank3]: step {0} loss {1} aux_loss {1}",
            "Loss has been NaN",
        ),
    ],
)
def test_a_nan_in_any_loss_is_one_alert_that_names_it(line, says):
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    for step in range(1, 41):
        pipeline.feed(
            "log", (line.format(step, f"2.{step}" if step < 30 else "nan") + "\n").encode()
        )
    (alert,) = (incident for incident in pipeline.incidents if incident.is_alert)
    assert alert.summary.startswith(f"{says} since step 30")


@pytest.mark.parametrize(("signal", "before"), [("grad_norm", [1.0] * 5), ("loss", [])])
def test_nans_from_before_a_key_was_chosen_may_have_been_skipped_steps(signal, before):
    history = tuple(enumerate([*before, *[NAN] * 12, *[1.0] * 5], 1))
    started = SeriesStarted(signal=signal, traits=SeriesTraits(signal), history=history)
    assert not FakeRun().steps(len(history)).event(started).incidents


def test_a_sound_loss_is_no_recovery_of_another_value():
    run = FakeRun().log(loss=[0.1] * 200, value_loss=[0.5] * 20 + [NAN] * 5 + [None] * 175)
    assert run.only("nonfinite").active
    assert not run.log(value_loss=[0.5] * 30).only("nonfinite").active
