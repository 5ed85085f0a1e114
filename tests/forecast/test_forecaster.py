import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.forecast import corpus, score
from monitor.forecast import Forecaster
from monitor.forecast.features import LEVELS, windows
from monitor.forecast.train import simulated_curves

MODEL = Forecaster.load()
NOISE = np.random.default_rng(0).normal(size=300)
seeds = st.integers(0, 10_000)


def made_up(seed):
    return simulated_curves.curve(np.random.default_rng(seed))


def test_the_shipped_model_is_small_and_says_what_trained_it():
    assert MODEL.weights.parameters <= 300_000
    assert MODEL.weights.card["device"]


@given(seeds, st.integers(8, 300), st.sampled_from([1e-9, 0.03, 7.0, 1e12]), st.floats(-50, 50))
def test_rescaling_and_shifting_the_input_moves_the_forecast_alike(seed, length, scale, shift):
    history = made_up(seed)[:length]
    shift *= np.median(np.abs(history))
    plain = MODEL.predict(history)
    moved = MODEL.predict((history + shift) * scale) / scale - shift
    assert moved == pytest.approx(plain, abs=1e-4 * np.ptp(plain) + 1e-9 * abs(shift))


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=8, max_size=40))
@pytest.mark.filterwarnings("error")
def test_any_finite_history_gives_finite_ordered_quantiles(history):
    forecast = MODEL.predict(history, 40, (1e-9, 0.1, 0.33, 0.5, 0.9, 0.9999))
    assert np.isfinite(forecast).all()
    assert (np.diff(forecast) >= 0).all()


@given(seeds)
def test_a_window_has_the_same_interval_alone_and_in_any_batch(seed):
    values = made_up(seed)
    ends = np.linspace(8, len(values), 150).astype(int)
    together = MODEL.quantiles(windows(values, ends))
    for row in (0, 77, 149):
        assert (MODEL.quantiles(windows(values, ends[row : row + 1]))[0] == together[row]).all()
        assert MODEL.predict(values[: ends[row]], 16, LEVELS) == pytest.approx(together[row])


def test_noise_gets_the_quantiles_of_its_distribution():
    histories = np.random.default_rng(1).normal(size=(30, 256))
    forecasts = [MODEL.predict(history, 16, (0.05, 0.3, 0.5, 0.8)) for history in histories]
    assert np.mean(forecasts, axis=(0, 1)) == pytest.approx([-1.64, -0.52, 0, 0.84], abs=0.2)


def test_a_trend_carries_on_and_its_interval_widens():
    forecast = MODEL.predict(np.arange(100) + 0.1 * NOISE[:100], horizon=256)
    assert forecast[7, 1] == pytest.approx(107, abs=2)
    assert (np.diff(np.ptp(forecast[[0, 15, 63, 255]], axis=1)) > 0).all()


def test_a_regular_evaluation_is_expected():
    step_time = 10 + 0.1 * NOISE[:103] + 5 * (np.arange(103) % 10 == 0)
    assert MODEL.predict(step_time)[:, 1].argmax() == 7


def test_a_constant_stays_constant():
    assert (MODEL.predict([3] * 16) == 3).all()
    assert (MODEL.predict([*1e6 * NOISE, *[3] * 32]) == 3).all()


def test_horizon_and_quantiles_only_select():
    full = MODEL.predict(NOISE, 100)
    assert full.shape == (100, 3)
    assert MODEL.predict(list(NOISE), np.int64(1), [0.9, 0.1]) == pytest.approx(full[:1, [2, 0]])


def test_values_that_are_not_finite_are_left_out():
    gappy = np.insert(NOISE, [5, 290, 300], [np.nan, np.inf, np.nan])
    assert (MODEL.predict(gappy) == MODEL.predict(NOISE)).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"history": []}, "at least 8 finite values, not 0"),
        ({"history": [1.0, np.nan] * 7}, "at least 8 finite values, not 7"),
        ({"history": np.ones((20, 2))}, "one sequence"),
        ({"horizon": 0}, "from 1 to 256"),
        ({"horizon": 257}, "from 1 to 256"),
        ({"horizon": 2.5}, "whole number"),
        ({"quantiles": ()}, "between 0 and 1"),
        ({"quantiles": (10, 90)}, "between 0 and 1"),
        ({"quantiles": (0, 0.5)}, "between 0 and 1"),
        ({"quantiles": (np.nan,)}, "between 0 and 1"),
    ],
)
def test_a_bad_request_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        MODEL.predict(**{"history": NOISE} | arguments)


def test_the_shipped_weights_fit_the_corpus(shared):
    """They were trained on it, so this guards against a broken model and measures nothing."""
    runs = corpus.read([shared / "corpus", shared / "corpus-2"])
    real = [curve for run in runs for curve in score.curves(run.series)]
    ratio, coverage, _ = score.evaluate(MODEL.predict, real[::2])
    assert ratio < 0.82
    assert 0.76 < coverage < 0.84


def test_folds_share_no_repository_and_leave_no_run_out(shared):
    runs = corpus.read([shared / "corpus", shared / "corpus-2"])
    folds = corpus.folds(runs).values()
    assert sum(map(len, folds)) == len(runs)
    repositories = [{run.repository for run in fold} for fold in folds]
    assert sum(map(len, repositories)) == len(set().union(*repositories))
