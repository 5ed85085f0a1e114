"""What is kept of a run's values."""

import json
import math
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.core.model import RunIdentity
from monitor.core.series import Curve, MarkedSteps
from monitor.pipeline.charts import Retention
from monitor.pipeline.pipeline import Pipeline, Profile
from monitor.scanner import scan_paths
from tests.support.detection import DEFAULTS
from tests.support.logs import PARSER_CONFIG


def filled(values, batch, limit=24, marks=()):
    """Each value's step is its place."""
    curve = Curve()
    for at in range(0, len(values), batch):
        part = values[at : at + batch]
        curve.extend(1, range(at, at + len(part)), part)
        curve.thin(limit, marks)
    return curve


def watched(lines, retention=None, batch=40):
    pipeline = Pipeline(
        RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS), *[retention] * bool(retention)
    )
    for at in range(0, len(lines), batch):
        pipeline.feed("log", "".join(f"{line}\n" for line in lines[at : at + batch]).encode())
    return pipeline.report(points=True)


def row(step, **values):
    usual = {"loss": 2 + math.sin(step) / 50, "grad_norm": 1 + math.cos(step) / 9}
    return json.dumps({"step": step} | usual | values)


VALUES = st.lists(st.sampled_from([*map(float, range(-9, 9)), math.nan, math.inf]), max_size=400)


@given(VALUES, st.integers(1, 90), st.integers(0, 400))
def test_a_curve_is_bounded_keeps_the_extremes_and_ignores_batches(values, batch, marked):
    curve = filled(values, batch, marks=[MarkedSteps(1, marked, marked, True)])
    finite = [value for value in values if math.isfinite(value)]
    assert (curve.count, curve.count_nonfinite()) == (len(values), len(values) - len(finite))
    assert len(curve.values) <= 40
    assert list(curve.places()) == list(curve.steps) == sorted(set(curve.steps))
    assert repr([values[step] for step in curve.steps]) == repr(list(curve.values))
    assert {min(finite), max(finite)} <= set(curve.values) if finite else not finite
    whole = {*range(marked - 2, marked + 3), *range(len(values) - 8, len(values))}
    assert whole & set(range(len(values))) <= set(curve.steps)
    assert repr(curve.outline(24)) == repr(filled(values, 1).outline(24))


@pytest.mark.parametrize("bad", [math.nan, math.inf, -math.inf])
def test_a_value_that_is_not_finite_hides_no_spike_or_dip_beside_it(bad):
    values = [1.0] * 100_000
    values[12_345:12_348] = 50.0, bad, -50.0
    points = dict(filled(values, 5000).outline(24))
    assert repr([points[step] for step in range(12_345, 12_348)]) == repr([50.0, bad, -50.0])


def test_a_live_run_keeps_every_step_around_an_old_incident_and_of_late_in_70_kb():
    def signals(step):
        wave = math.sin(step) / 50
        loss = math.nan if 1737 <= step < 1745 else 2 + wave
        return row(step, loss=loss, kl=1 + wave, entropy=3 + wave, reward=1 + wave, tokens=step % 7)

    run = watched([signals(step) for step in range(1, 6001)])
    assert [each.onset_step for each in run.incidents] == [1737]
    curves = [each.curve for each in run.signals.values()]
    assert len(curves) == 5
    for curve in curves:
        assert {*range(1637, 1838), *range(5831, 6001)} <= set(curve.steps)
    assert {*range(1710, 1765)} <= set(run.other_curves["tokens"].steps)
    arrays = [each for curve in curves for each in (curve.steps, curve.values, curve.places())]
    assert sum(map(sys.getsizeof, arrays)) < 70_000
    # A sparkline takes points to be spread evenly.
    assert sum(step > 5400 for step, _ in run.signals["kl"].points) < 50


@pytest.mark.parametrize("batch", [40, 4000])
@pytest.mark.parametrize(("key", "shift"), [("loss", 0.2), ("reward", -0.2)])
def test_a_turn_for_the_worse_is_kept_whole_without_an_alert(key, shift, batch):
    def noisy(step):
        return row(step, **{key: 2 + shift * (step > 2500) + math.sin(step * step) / 4})

    run = watched([noisy(step) for step in range(1, 4001)], batch=batch)
    assert not any(each.is_alert for each in run.incidents)
    steps = set(run.signals[key].curve.steps)
    assert steps > {*range(2401, 2601)}
    assert len(steps & {*range(2000)}) < 200


def test_a_curve_knows_its_attempts_and_keeps_an_incident_of_an_earlier_one():
    first = [row(step, loss=math.nan) if step >= 900 else row(step) for step in range(1, 910)]
    curve = watched([*first, *map(row, range(801, 3000))]).signals["grad_norm"].curve
    assert curve.attempts == [(1, 0), (2, 909)]
    assert set(range(860, 910)) <= set(curve.places())


def test_other_keys_are_kept_from_their_first_value_on_whichever_line_they_are():
    lines = []
    for step in range(1, 41):
        lines += [f"step {step} loss {9 / step:.3f} mfu 0.{step + 10}"]
        lines += [f"{{'eval_accuracy': 0.{step}, 'eval_runtime': 3.5}}"] * (step % 10 == 0)
    curves = watched(lines, batch=1).other_curves
    assert curves["mfu"].outline(None)[:2] == [(1, 0.11), (2, 0.12)]
    assert curves["eval_accuracy"].outline(None) == [(10, 0.1), (20, 0.2), (30, 0.3), (40, 0.4)]
    assert not curves.keys() & {"step", "loss"}
    assert watched(lines, Retention(other_points=0)).other_curves == {}


def test_a_key_in_two_files_has_each_step_once():
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    for start in range(1, 60, 10):
        text = "".join(row(step, mfu=step) + "\n" for step in range(start, start + 10)).encode()
        for name in ("a.jsonl", "b.jsonl"):
            pipeline.feed(name, text)
    assert list(pipeline.report(True).other_curves["mfu"].steps) == list(range(1, 61))


def test_keys_that_come_once_leave_room_for_a_later_one_that_stays():
    lines = [row(step, **{f"sample_{step}": 1.5}) for step in range(1, 600)]
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    for line in (*lines, *(row(step, mfu=0.4) for step in range(600, 900))):
        pipeline.feed("log", f"{line}\n".encode())
    others = pipeline.charts.others
    assert len(others) <= 256
    assert others["mfu"].count > 200


def test_a_key_that_a_rule_watches_is_kept_under_the_rules_spelling(tmp_path):
    (tmp_path / "a.jsonl").write_text("".join(row(n, GPU_Mem=n) + "\n" for n in range(1, 30)))
    rule = {"name": "full", "key": "gpu_mem", "above": 20}
    (tmp_path / "rules.yaml").write_text(json.dumps({"version": 1, "custom": [rule]}))
    (run,) = scan_paths(tmp_path / "a.jsonl", rules=tmp_path / "rules.yaml", charts=True).runs
    assert [each.signal for each in run.incidents] == ["gpu_mem"]
    assert run.other_curves["gpu_mem"].count == 29
