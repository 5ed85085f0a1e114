from monitor.core.events import AttemptStarted, StepsSkipped
from tests.support.detection import NAN, FakeRun


def skip(run, count, scale):
    """`count` skipped steps that each halve the scale, down to 1. Gives the last scale."""
    for _ in range(count):
        scale = max(scale / 2, 1.0)
        run.steps(1).event(StepsSkipped(scale=scale, text="OVERFLOW! Skipping step."))
    return scale


def test_a_cascade_after_clean_steps():
    run = FakeRun().steps(100)
    skip(run, 8, 65536)
    alert = run.only("overflow_streak")
    assert (alert.onset_step, alert.step, alert.severity) == (101, 108, "warning")
    assert "8 steps were skipped" in alert.summary
    skip(run, 10, 256)
    assert run.only("overflow_streak").severity == "critical"


def test_the_start_up_search_may_be_longer_than_a_fatal_streak():
    run = FakeRun().log(loss_scale=[2.0**32])
    skip(run, 20, 2.0**32)
    assert not run.steps(100).incidents


def test_a_run_that_never_starts():
    run = FakeRun()
    skip(run, 30, 65536)
    assert "Every step so far has overflowed" in run.only("overflow_streak").advice[0]


def test_routine_skips_after_the_scale_grows():
    run = FakeRun()
    for _ in range(50):
        skip(run.log(loss_scale=[65536.0] * 20), 2, 131072)
    assert not run.incidents


def test_a_slow_slide_among_good_steps():
    run, scale = FakeRun().log(loss_scale=[16384.0] * 50), 16384.0
    for _ in range(13):
        scale = skip(run.steps(40), 1, scale)
    assert "loss scale fell from 16,384" in run.only("overflow_streak").summary


def test_stuck_at_the_floor():
    run = FakeRun().steps(20)
    skip(run, 500, 1.0)
    alert = run.only("overflow_streak")
    assert (alert.severity, alert.active) == ("critical", True)


def test_skips_are_read_off_the_scale_when_nothing_announces_them():
    run = FakeRun().log(loss_scale=[65536.0] * 50 + [65536 / 2**n for n in range(1, 10)])
    assert run.only("overflow_streak").onset_step == 51


def test_a_constant_scale_of_one_is_not_a_floor():
    assert not FakeRun().log(loss_scale=[1.0] * 500).incidents


def test_skips_that_show_only_as_nan_gradient_norms():
    run = FakeRun(stride=10).log(grad_norm=[1.0] * 20)
    for _ in range(6):
        run.steps(1).event(StepsSkipped(from_grad_norm=True))
        run.feed([run.sample({"grad_norm": NAN})._replace(record=run.record - 1)])
        run.record, run.step = run.record - 1, run.step - 10
    assert run.only("overflow_streak").signal == "grad_norm"


def test_a_few_skips_in_a_long_logging_interval():
    run = FakeRun(stride=200).steps(5)
    for _ in range(20):
        run.event(StepsSkipped(count=6)).steps(1)
    assert not run.incidents


def test_recovery_takes_clean_steps():
    run = FakeRun().steps(100)
    skip(run, 8, 65536)
    assert run.steps(20).only("overflow_streak").active
    assert run.steps(40).only("overflow_streak").end_reason == "recovered"


def test_the_onset_is_not_a_step_of_the_attempt_before():
    run = FakeRun().steps(200).event(AttemptStarted()).event(StepsSkipped()).steps(1)
    for power in range(15, -1, -1):
        run.event(StepsSkipped(scale=2.0**power))
    assert run.only("overflow_streak").onset_step == 1
