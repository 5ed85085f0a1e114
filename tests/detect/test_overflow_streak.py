from tests.support.judging import NAN, Trial


def skip(trial, count, scale):
    """`count` skipped steps that each halve the scale, down to 1. Gives the last scale."""
    for _ in range(count):
        scale = max(scale / 2, 1.0)
        trial.steps(1).event("skip", value=scale, text="OVERFLOW! Skipping step.")
    return scale


def test_a_cascade_after_clean_steps():
    trial = Trial().steps(100)
    skip(trial, 8, 65536)
    alert = trial.only("overflow_streak")
    assert (alert.onset_step, alert.step, alert.severity) == (101, 108, "warning")
    assert "8 steps were skipped" in alert.summary
    skip(trial, 10, 256)
    assert trial.only("overflow_streak").severity == "critical"


def test_the_start_up_search_may_be_longer_than_a_fatal_streak():
    trial = Trial().log(loss_scale=[2.0**32])
    skip(trial, 20, 2.0**32)
    assert not trial.steps(100).incidents


def test_a_run_that_never_starts():
    trial = Trial()
    skip(trial, 30, 65536)
    assert "No step has been clean" in trial.only("overflow_streak").advice[0]


def test_routine_skips_after_the_scale_grows():
    trial = Trial()
    for _ in range(50):
        skip(trial.log(loss_scale=[65536.0] * 20), 2, 131072)
    assert not trial.incidents


def test_a_slow_slide_among_good_steps():
    trial, scale = Trial().log(loss_scale=[16384.0] * 50), 16384.0
    for _ in range(13):
        scale = skip(trial.steps(40), 1, scale)
    assert "loss scale fell from 16,384" in trial.only("overflow_streak").summary


def test_stuck_at_the_floor():
    trial = Trial().steps(20)
    skip(trial, 500, 1.0)
    alert = trial.only("overflow_streak")
    assert (alert.severity, alert.active) == ("critical", True)


def test_skips_are_read_off_the_scale_when_nothing_announces_them():
    trial = Trial().log(loss_scale=[65536.0] * 50 + [65536 / 2**n for n in range(1, 10)])
    assert trial.only("overflow_streak").onset_step == 51


def test_a_constant_scale_of_one_is_not_a_floor():
    assert not Trial().log(loss_scale=[1.0] * 500).incidents


def test_skips_that_show_only_as_nan_gradient_norms():
    trial = Trial(stride=10).log(grad_norm=[1.0] * 20)
    for _ in range(6):
        trial.steps(1).event("skip", detail="grad_norm")
        trial.feed([trial.sample({"grad_norm": NAN})._replace(record=trial.record - 1)])
        trial.record, trial.step = trial.record - 1, trial.step - 10
    assert trial.only("overflow_streak").signal == "grad_norm"


def test_a_few_skips_in_a_long_logging_interval():
    trial = Trial(stride=200).steps(5)
    for _ in range(20):
        trial.event("skip", count=6).steps(1)
    assert not trial.incidents


def test_recovery_takes_clean_steps():
    trial = Trial().steps(100)
    skip(trial, 8, 65536)
    assert trial.steps(20).only("overflow_streak").active
    assert trial.steps(40).only("overflow_streak").end_reason == "recovered"
