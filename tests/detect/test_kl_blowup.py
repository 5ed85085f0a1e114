import pytest

from tests.support.detection import FakeRun, jittered, ramp, settling

PLATEAU = settling(0.0, 0.04, 120, 15)


def runaway(start, count, rate=1.25):
    return [start * rate**n for n in range(count)]


def test_a_runaway_opens_as_a_warning_and_escalates():
    run = FakeRun().log(kl=jittered(PLATEAU + runaway(0.04, 40), 0.1))
    alert = run.only("kl_blowup")
    assert 120 < alert.onset_step < alert.step < 135
    assert [(what, incident.severity) for what, incident in run.changes] == [
        ("opened", "warning"),
        ("escalated", "critical"),
    ]


def test_a_runaway_below_zero_gets_its_own_advice():
    values = jittered([2.0] * 60 + runaway(-2, 30), 0.1)
    alert = FakeRun().log(kl=values).only("kl_blowup")
    assert alert.after < 0
    assert "generation settings" in alert.advice[0]


def test_huge_from_the_first_step():
    assert FakeRun().log(kl=[3000.0] * 3).only("kl_blowup").before is None


def test_a_blowup_within_the_first_ten_steps():
    assert FakeRun().log(kl=[0.001] * 6 + [80.0] * 4).only("kl_blowup").onset_step == 7


@pytest.mark.parametrize("signal", ["kl", "approx_kl"])
def test_a_leap_from_a_very_low_level(signal):
    values = jittered([0.004] * 100 + [0.6] * 6, 0.1)
    assert FakeRun().log(**{signal: values}).only("kl_blowup").signal == signal


@pytest.mark.parametrize(
    "values",
    [
        pytest.param([1e-5 * n**2 for n in range(600)], id="quadratic drift"),
        pytest.param([0, 0, 1e-5, 1e-4, 1e-3, *ramp(0.003, 0.3, 80)], id="rising from zero"),
        pytest.param(settling(0, 12, 400, 40), id="summed over a sequence"),
        pytest.param([*PLATEAU, 5000, *[0.04] * 30, 900, 70, *[0.04] * 30], id="spikes"),
        pytest.param([0.01, -0.02, 0.03, -0.01] * 50, id="slightly negative"),
        pytest.param([1e-4] * 100 + [0.02] * 100, id="a large ratio of nothing"),
    ],
)
def test_healthy_kl_is_quiet(values):
    assert not FakeRun().log(kl=jittered(values, 0.2)).alerts


def test_a_high_plateau_is_no_recovery():
    run = FakeRun().log(kl=jittered(PLATEAU + [5.0] * 1000, 0.1))
    assert run.only("kl_blowup").active
    assert run.log(kl=[0.04] * 40).only("kl_blowup").end_reason == "recovered"


def test_a_young_run_may_drift_fast_but_not_jump():
    drift = [0.002 * n**2 for n in range(1, 13)]
    assert not FakeRun().log(kl=drift).alerts
    assert FakeRun().log(kl=drift[:6] + [1.5] * 4).only("kl_blowup").onset_step == 7


@pytest.mark.parametrize("steps", [5, 200])
def test_a_sampler_that_runs_away_from_its_trainer(steps):
    runaway = [0.002 * 200 ** (n / steps) for n in range(1, steps + 1)]
    gaps = jittered([0.002] * 100 + runaway + [0.4] * 5, 0.2)
    alert = FakeRun().log(rollout_mismatch=gaps).only("kl_blowup")
    assert alert.summary.startswith("Rollout mismatch rose from 0.002")
    assert 95 <= alert.onset_step <= 101 + steps / 2
    assert "sampler" in alert.advice[0]


@pytest.mark.parametrize(("start", "end"), [(0.0005, 0.02), (0.05, 0.2)])
def test_a_mismatch_may_be_small_or_grow_a_little(start, end):
    assert not FakeRun().log(rollout_mismatch=jittered(ramp(start, end, 500), 0.2)).incidents
