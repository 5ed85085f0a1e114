import pytest

from tests.support.detection import FakeRun, jittered, ramp, rolling


def test_a_step_down():
    alert = (
        FakeRun().log(throughput=jittered([100] * 100 + [60] * 20, 0.02)).only("throughput_drop")
    )
    assert (alert.step, alert.onset_step, alert.severity) == (108, 101, "warning")
    assert (alert.before, alert.after) == pytest.approx((100, 60), rel=0.03)


def test_a_creep_does_not_become_the_baseline():
    run = FakeRun().log(step_time=jittered([60] * 50 + ramp(60, 120, 3000), 0.03))
    assert 900 < run.only("throughput_drop").step < 1300


def test_quick_steps_must_be_slow_for_longer():
    run = FakeRun().log(step_time=jittered([0.1] * 100 + [0.3] * 15 + [0.1] * 50, 0.02))
    assert not run.alerts
    run.log(step_time=[0.3] * 24).only("throughput_drop")


def test_one_slowdown_in_two_signals_is_one_alert():
    rates = jittered([100] * 100 + [50] * 100, 0.02)
    run = FakeRun().log(throughput=rates, step_time=[1000 / rate for rate in rates])
    assert run.only("throughput_drop").signal == "throughput"


def test_a_steady_rate_outranks_a_step_time_that_grows_with_the_batch():
    assert not FakeRun().log(step_time=[10] * 100 + [40] * 100, throughput=[150] * 200).incidents


@pytest.mark.parametrize(
    "rates",
    [
        pytest.param([5, 20] + [100] * 100, id="slow first steps"),
        pytest.param([900, 400] + [100] * 100, id="quick first steps"),
        pytest.param(([100] * 19 + [10]) * 30, id="evaluations"),
        pytest.param(([100] * 50 + [40] * 4) * 10, id="asynchronous saves"),
        pytest.param(ramp(20, 100, 200), id="batch-size ramp"),
        pytest.param([100] * 100 + [0] * 100, id="rounded to nothing"),
    ],
)
def test_healthy_speeds_are_quiet(rates):
    assert not FakeRun().log(throughput=jittered(rates, 0.03)).alerts


def test_the_trail_of_a_pause_in_an_averaged_speed_is_quiet():
    rates = [100.0] * 100 + [100 * n / (n + 20) for n in range(1, 300)]
    assert not FakeRun().start("throughput", smoothed=True).log(throughput=rates).alerts


def test_an_averaged_speed_that_stays_low():
    rates = rolling(jittered([100] * 100 + [50] * 30, 0.05), 5)
    FakeRun().start("throughput", smoothed=True).log(throughput=rates).only("throughput_drop")


@pytest.mark.parametrize(("after", "severity"), [(6.5, "info"), (4.5, "warning")])
def test_a_speed_from_a_clock_must_fall_further(after, severity):
    run = FakeRun().start("throughput", derived=True)
    run.log(throughput=jittered([10] * 100 + [after] * 60, 0.05))
    assert [incident.severity for incident in run.incidents] == [severity]


@pytest.mark.parametrize(("noise", "notes"), [(0.003, ["throughput_drop"]), (0.05, [])])
def test_five_percent_is_a_note_only_on_a_very_steady_run(noise, notes):
    run = FakeRun().log(throughput=jittered([149] * 150 + [141] * 100, noise))
    assert [incident.kind for incident in run.incidents] == notes
    assert not run.alerts


def test_a_note_escalates_to_an_alert():
    run = FakeRun().log(throughput=jittered([149] * 150 + [141] * 100 + [70] * 40, 0.003))
    assert [what for what, _ in run.changes] == ["opened", "escalated"]
    assert run.only("throughput_drop").step > 250


@pytest.mark.parametrize("before", range(100, 108))
def test_the_good_steps_before_an_alert_are_no_recovery(before):
    run = FakeRun().log(throughput=jittered([100] * before + [50] * 500, 0.02))
    assert run.only("throughput_drop").active
    run.log(throughput=jittered([100] * 64, 0.02))
    assert run.only("throughput_drop").end_reason == "recovered"


def test_a_speed_that_sinks_through_the_whole_run():
    run = FakeRun().start("throughput", derived=True)
    run.log(throughput=jittered(ramp(1100, 650, 300), 0.005))
    assert run.only("throughput_drop").onset_step < 100


def test_a_speed_from_a_clock_that_halves():
    run = FakeRun().start("throughput", derived=True)
    run.log(throughput=jittered([10] * 100 + [5] * 60, 0.03)).only("throughput_drop")
