"""What an alert holds, and how incidents begin, group and end."""

import pytest

from monitor.core.events import (
    AttemptStarted,
    CheckpointSaved,
    ErrorLogged,
    InputEnded,
    JobFinished,
    StepsSkipped,
)
from monitor.detect import Rules
from monitor.detect.detectors import DETECTORS
from monitor.detect.incidents.store import MOST_KEPT
from tests.support.detection import DEFAULTS, NAN, FakeRun, noisy

GOOD, BAD = noisy([0.8] * 100, 0.02), [0.0] * 10


def test_an_alert_is_enough_to_act_on():
    run = FakeRun(trainer="verl")
    for step, reward in enumerate(GOOD + BAD, 1):
        text = f"step {step} reward {reward} api_key=hunter2222 prompt: 'what is two and two'"
        run.feed([run.sample({"reward": reward}, text)])
        if step in (40, 80, 102):
            run.event(CheckpointSaved(name=f"ckpt/step_{step}"))
    alert = run.only("reward_collapse")
    assert (alert.onset_step, alert.after, alert.checkpoint) == (101, 0.0, "ckpt/step_80")
    assert alert.summary.endswith("to 0 since step 101")
    assert alert.recent[0] > 0.7
    assert alert.recent[-1] == 0
    assert alert.excerpt[-1] == f"step {alert.step} reward 0.0 api_key=[redacted] prompt: [text]"
    assert any("rollout_probs_diff_mean" in tip for tip in alert.advice)


def test_a_checkpoint_with_no_name_is_known_by_its_step():
    run = FakeRun().log(reward=GOOD[:50]).event(CheckpointSaved()).log(reward=GOOD[50:] + BAD)
    assert run.only("reward_collapse").checkpoint == "the one saved at step 50"


def test_a_checkpoint_that_a_crash_may_have_cut_short_comes_with_a_caution():
    run = FakeRun().steps(10).event(CheckpointSaved(name="last.pt")).event(ErrorLogged(fatal=True))
    assert run.only("crash").checkpoint.startswith("last.pt (no step followed it")


@pytest.mark.parametrize("kind", DETECTORS)
def test_every_kind_has_advice(kind):
    assert len(DEFAULTS.advice[kind]) >= 2


def test_advice_fits_the_trainer_and_the_precision():
    def advice(trainer, fp16):
        run = FakeRun(trainer=trainer).log(loss=[1.0] * 20)
        if fp16:
            run.event(StepsSkipped()).steps(5)
        return " ".join(run.log(loss=[NAN] * 2).only("nonfinite").advice)

    assert "bf16" in advice("megatron", fp16=True)
    assert "bf16" not in advice("megatron", fp16=False)
    assert "logging_nan_inf_filter" in advice("transformers", fp16=False)
    assert "logging_nan_inf_filter" not in advice("megatron", fp16=False)


def test_the_symptoms_of_one_event_point_at_its_first_alert():
    run = (
        FakeRun()
        .log(loss=[0.1] * 100 + [NAN] * 10, reward=GOOD + BAD)
        .event(ErrorLogged(fatal=True))
    )
    first, *rest = run.alerts
    assert (first.kind, first.symptom_of) == ("nonfinite", None)
    assert [(alert.kind, alert.symptom_of) for alert in rest] == [
        ("reward_collapse", first.id),
        ("crash", first.id),
    ]


def test_a_much_later_failure_is_news_in_itself():
    run = FakeRun().log(loss=[0.1] * 100 + [NAN] * 500).event(ErrorLogged(fatal=True))
    assert [alert.symptom_of for alert in run.alerts] == [None, None]


def test_a_new_attempt_supersedes_and_starts_afresh():
    run = (
        FakeRun()
        .log(reward=GOOD + BAD)
        .event(AttemptStarted())
        .log(reward=noisy([0.1] * 100, 0.02))
    )
    assert run.only("reward_collapse").end_reason == "superseded"


def test_a_better_key_restarts_its_signal():
    assert not FakeRun().log(reward=GOOD).start("reward").log(reward=[0.01] * 100).incidents


def test_missing_data_is_no_recovery():
    run = FakeRun().log(reward=GOOD + BAD).steps(500).event(JobFinished()).event(InputEnded())
    assert run.only("reward_collapse").active


def test_ids_depend_on_the_run_and_the_instance_and_nothing_else():
    def opened(**identity):
        return FakeRun(**identity).log(reward=GOOD + BAD).alerts[0].id

    assert opened() == opened(labels={"team": "rl"})
    assert len({opened(), opened(name="other"), opened(labels={"instance": "node7"})}) == 3


def test_a_reload_keeps_baselines():
    run = FakeRun().log(reward=GOOD)
    run.evaluator.reconfigure(Rules.load(overlay={"reward_collapse": {"min_drop": 0.05}}), None)
    run.log(reward=[0.65] * 10).only("reward_collapse")


def test_switching_a_detector_off_expires_its_incident():
    run = FakeRun().log(reward=GOOD + BAD)
    run.evaluator.reconfigure(Rules.load(overlay={"reward_collapse": {"enabled": False}}), None)
    assert run.only("reward_collapse").end_reason == "expired"


def test_old_incidents_are_dropped_but_stay_counted():
    run = FakeRun().log(loss=([1.0] * 40 + [NAN] * 2) * 80)
    assert len(run.incidents) == MOST_KEPT
    assert run.evaluator.counts == {"nonfinite": 80}
