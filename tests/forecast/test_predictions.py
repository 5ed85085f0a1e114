"""Early warnings, through the whole pipeline."""

import json
import re
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.core.events import SeriesStarted
from monitor.core.model import RunIdentity, Sample, SeriesTraits
from monitor.detect import RuleEvaluator, Rules
from monitor.detect.prediction import early_warning
from monitor.detect.prediction.intervals import FORECAST, Intervals
from monitor.forecast import Forecaster
from monitor.parse import ParserConfig
from monitor.pipeline.pipeline import Pipeline, Profile

MODEL, PARSER_CONFIG, RUN = Forecaster.load(), ParserConfig.load(), RunIdentity("run")
ON, OFF = (Profile(PARSER_CONFIG, Rules.load(), model) for model in (MODEL, None))


def steady(level, count=60, seed=0):
    return list(level * (1 + 0.04 * np.random.default_rng(seed).normal(size=count)))


CLIFF = steady(0.8) + steady(0.05, 20)
DIP = [*steady(0.8), 0.1, 0.1, *steady(0.8, 20)]
RUNAWAY = steady(0.02) + list(0.02 * 1.15 ** np.arange(1, 40))


def log(**curves):
    rows = zip(*curves.values(), strict=True)
    entries = ({"step": n, **dict(zip(curves, row, strict=True))} for n, row in enumerate(rows, 1))
    return "".join(json.dumps(entry) + "\n" for entry in entries).encode()


def changes(data, profile=ON):
    return Pipeline(RUN, profile).feed("log", data)


def story(data, profile=ON):
    return [
        (what, it.kind, it.end_reason or it.severity, it.predicted, it.end_step or it.step)
        for what, it in changes(data, profile)
        if it.kind != "spike"
    ]


def test_a_cliff_is_predicted_and_the_detector_escalates_the_same_incident():
    (_, warned), (what, confirmed) = changes(log(reward=CLIFF))
    ((_, unaided),) = changes(log(reward=CLIFF), OFF)
    assert (warned.severity, warned.predicted, warned.onset_step) == ("warning", True, 61)
    assert re.fullmatch(
        r"Early warning: reward dropped from about 0\.[78]\d* to 0\.0\d*, starting at step 61\. "
        r"If this lasts, the model may be losing what it has learned",
        warned.summary,
    )
    assert (what, confirmed.id, confirmed.predicted) == ("escalated", warned.id, False)
    assert (confirmed.severity, confirmed.summary) == ("critical", unaided.summary)
    assert confirmed.step == 62 < unaided.step


@pytest.mark.parametrize("period", [12, 40, 100, 300])
def test_prompts_that_go_from_easy_to_hard_in_each_epoch_get_no_prediction(period):
    count = 5 * period
    reward = (0.9 - 0.7 * (np.arange(count) / period % 1)) * steady(1, count, seed=period)
    assert [it.summary for _, it in changes(log(reward=reward)) if it.predicted] == []


def test_a_fall_far_beyond_a_cycle_is_still_predicted():
    cycle = (0.8 - 0.25 * (np.arange(200) % 40 >= 30)) * steady(1, 200)
    reward = [*cycle, *steady(0.8, 10), *steady(0.02, 10)]
    assert ("reward_collapse", "warning", True, 212) in [it[1:] for it in story(log(reward=reward))]


def test_a_dip_that_passes_is_withdrawn_and_its_like_is_not_predicted_again():
    assert story(log(reward=DIP + DIP)) == [
        ("opened", "reward_collapse", "warning", True, 62),
        ("ended", "reward_collapse", "withdrawn", True, 62 + early_warning.WITHDRAWAL_VALUES),
    ]


def test_a_collapse_after_a_withdrawal_is_a_new_incident():
    *_, (_, withdrawn), (what, real) = changes(log(reward=DIP + CLIFF[60:]))
    assert (what, real.predicted, real.severity) == ("opened", False, "critical")
    assert real.id != withdrawn.id


@pytest.mark.parametrize(
    "reward",
    [
        [*steady(0.8), 0.0, *steady(0.8)],
        [*steady(0.8), 0.0, 0.4, *steady(0.8)],
        steady(0.8) + steady(1.6),
        steady(0.8) + steady(0.65),
        [1.0] * 60 + [0.0] * 2 + [1.0] * 20,
        steady(0.8, 300) + DIP,
        DIP[50:],
    ],
    ids=[
        "one value",
        "on its way back",
        "up",
        "short of the limit",
        "constant",
        "old run",
        "young",
    ],
)
def test_what_is_no_sign(reward):
    assert story(log(reward=reward)) == []


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"enabled": False}, []),
        ({"min_drop": 0.99, "min_gain_lost": 1000}, []),
        ({"severity": "info"}, ["info", "withdrawn"]),
        ({"severity": "critical"}, ["warning", "withdrawn"]),
    ],
)
def test_predictions_follow_the_detectors_settings(keys, said):
    profile = Profile(PARSER_CONFIG, Rules.load(None, {"reward_collapse": keys}), MODEL)
    assert [change[2] for change in story(log(reward=DIP), profile)] == said


def test_a_restart_ends_a_prediction_and_its_interval():
    pipeline = Pipeline(RUN, ON)
    pipeline.feed("log", log(reward=DIP[:62]) + b"Killed\n" + log(reward=DIP[:7]))
    assert [it.end_reason for it in pipeline.incidents if it.predicted] == ["superseded"]
    assert pipeline.report().signals["reward"].forecast is None


def test_a_better_key_withdraws_a_prediction():
    evaluator = RuleEvaluator(RUN, ON.rules, MODEL)
    evaluator.feed([Sample(n, n, n, {"reward": value}) for n, value in enumerate(DIP[:62], 1)])
    evaluator.feed(
        [
            SeriesStarted(signal="reward", traits=SeriesTraits("better")),
            Sample(63, 63, 63, {"reward": 5.0}),
        ]
    )
    assert [(it.predicted, it.active) for it in evaluator.incidents] == [(True, False)]


def test_switching_the_forecaster_off_ends_its_predictions():
    pipeline = Pipeline(RUN, ON)
    pipeline.feed("log", log(reward=DIP[:62]))
    pipeline.evaluator.reconfigure(OFF.rules, None)
    assert [it.end_reason for it in pipeline.incidents] == ["expired"]


def test_the_interval_is_the_models_forecast_at_every_eighth_value():
    reward = steady(0.8, 45)
    pipeline = Pipeline(RUN, ON)
    pipeline.feed("log", log(reward=reward))
    step, *levels = pipeline.report().signals["reward"].forecast
    assert step == 40
    assert np.transpose(levels) == pytest.approx(MODEL.predict(reward[:40]))


EVENTFUL = log(
    reward=[*DIP, *steady(0.8, 188), float("nan"), *CLIFF[-30:]],
    kl=steady(0.02, 202) + RUNAWAY,
    grad_norm=[*steady(1, 150), 9, 9, *steady(1, 149)],
)


@settings(max_examples=15)
@given(st.lists(st.integers(0, len(EVENTFUL)), max_size=6), st.booleans())
def test_neither_chunks_nor_snapshots_change_a_prediction_or_an_interval(cuts, restore):
    whole, pieces, reported = Pipeline(RUN, ON), Pipeline(RUN, ON), []
    expected = whole.feed("log", EVENTFUL)
    edges = [0, *sorted(cuts), len(EVENTFUL)]
    for start, end in pairwise(edges):
        reported += pieces.feed("log", EVENTFUL[start:end])
        if restore:
            pieces = Pipeline.restore(pieces.snapshot(ON), ON)
    assert sum(it.predicted for what, it in expected if what == "opened") >= 1
    assert reported == expected
    assert pieces.intervals.by_signal() == whole.intervals.by_signal()


NOISES = {
    "bell": lambda rng, count: 0.6 + 0.1 * rng.normal(size=count),
    "heavy tails": lambda rng, count: 1 + 0.1 * rng.standard_t(3, count),
    "0 or 1": lambda rng, count: rng.binomial(1, 0.7, count),
    "a few tries": lambda rng, count: rng.binomial(8, 0.8, count) / 8,
}


@pytest.mark.parametrize("noise", NOISES)
def test_a_long_healthy_run_gets_no_prediction_and_few_forecasts(noise, monkeypatch):
    calls, quantiles = [], MODEL.quantiles
    monkeypatch.setattr(MODEL, "quantiles", lambda batch: calls.append(1) or quantiles(batch))
    rng, count = np.random.default_rng(0), 100_000
    pairs = zip(NOISES[noise](rng, count), 0.05 * rng.lognormal(0, 0.5, count), strict=True)
    samples = [
        Sample(n, n, n, {"reward": float(reward), "kl": float(kl)})
        for n, (reward, kl) in enumerate(pairs, 1)
    ]
    reported = RuleEvaluator(RUN, ON.rules, MODEL).feed(samples)
    assert [it for _, it in reported if it.predicted and it.is_alert] == []
    assert len(calls) < count / 500


@given(
    st.lists(st.floats(), min_size=2, max_size=6),
    st.sampled_from(FORECAST),
)
@pytest.mark.filterwarnings("error")
def test_wild_values_give_finite_intervals(wild, signal):
    evaluator = RuleEvaluator(RUN, ON.rules, MODEL)
    values = map(float, steady(1, 40) + wild * 8)
    samples = [Sample(n, n, n, {"reward": 1.0, signal: v}) for n, v in enumerate(values, 1)]
    evaluator.feed(
        [SeriesStarted(signal=signal, traits=SeriesTraits(signal, supervised=True)), *samples]
    )
    assert np.isfinite(Intervals(evaluator.run).by_signal()[signal][1:]).all()
