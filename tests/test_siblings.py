"""Which runs get a note, through `monitor.scan`."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import monitor
from monitor.core.model import SeriesTraits
from monitor.core.run_summary import BinnedMeans, bin_of, first_step
from monitor.detect.series import Series
from tests.support.sweeps import lines, rewards


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def scan(folder, logs, **config):
    for name, data in logs.items():
        (folder / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "logs" / name).write_bytes(b"".join(data))
    (folder / "config.yaml").write_text(json.dumps(config))
    return monitor.scan([] if "runs" in config else "logs", config="config.yaml")


def behind(report):
    """The notes, by the run's path."""
    return {
        run.path.rpartition("logs/")[2]: it
        for run in report.runs
        for it in run.incidents
        if it.kind == "behind_siblings"
    }


def sweep(last, name="{}.log", good=3):
    logs = {name.format(seed): lines(reward=rewards(seed)) for seed in range(good)}
    return logs | {name.format("last"): last}


SLOW = lines(reward=rewards(9, top=0.35))


@pytest.mark.parametrize("name", ["{}.log", "{}/train.log", "{}/out/train.log"])
def test_the_run_that_is_behind_gets_a_note_with_advice(tmp_path, name):
    report = scan(tmp_path, sweep(SLOW, name))
    ((path, note),) = behind(report).items()
    assert path == name.format("last")
    assert (note.severity, note.signal, note.step, note.active) == ("info", "reward", 300, True)
    assert (note.before, note.after) == pytest.approx((0.8, 0.35), abs=0.03)
    assert "its 3 sibling runs are around 0." in note.summary
    assert note.onset_step < 60
    assert note.advice
    assert not report.alerts
    assert all("behind_siblings" in run.armed for run in report.runs)


@pytest.mark.parametrize(("good", "noted"), [(1, 0), (2, 1)])
def test_it_takes_three_runs(tmp_path, good, noted):
    assert len(behind(scan(tmp_path, sweep(SLOW, good=good)))) == noted


@pytest.mark.parametrize(
    "last",
    [
        pytest.param(lines(reward=rewards(9, count=40)), id="only younger"),
        pytest.param(lines(reward=rewards(9, top=1.5)), id="ahead"),
        pytest.param(lines(reward=rewards(9, top=0.76)), id="a little behind"),
        pytest.param(lines(reward=rewards(9, top=0.65, noise=0.6)), id="within its noise"),
        pytest.param(lines(reward=rewards(9, top=0.35) - 5), id="far off from the start"),
        pytest.param(lines(score=rewards(9, top=0.35)), id="another key"),
        pytest.param(lines(reward=rewards(9, top=0.35), bleu=range(300)), id="other keys too"),
    ],
)
def test_what_is_not_behind(tmp_path, last):
    assert not behind(scan(tmp_path, sweep(last)))


def test_a_gap_within_the_spread_of_the_others_is_no_note(tmp_path):
    tops = enumerate([0.4, 0.55, 0.7, 0.85, 1.0])
    assert not behind(scan(tmp_path, {f"{n}.log": lines(reward=rewards(n, t)) for n, t in tops}))


def test_two_bad_runs_do_not_hide_each_other(tmp_path):
    logs = sweep(SLOW) | {"other.log": lines(reward=rewards(8, top=0.3))}
    assert behind(scan(tmp_path, logs)).keys() == {"last.log", "other.log"}


def test_runs_are_compared_at_equal_steps_however_often_they_log(tmp_path):
    logs = {f"{n}.log": lines(reward=rewards(n, count=30_000))[n::7] for n in range(2)}
    logs["last.log"] = lines(reward=rewards(9, top=0.35, count=600))[::10]
    (note,) = behind(scan(tmp_path, logs)).values()
    assert 500 < int(note.summary.split("by step ")[1].split(",")[0]) < 600


def test_a_run_that_is_forecast_to_catch_up_gets_no_note(tmp_path):
    late = rewards(9, top=0.2, noise=0.01) + np.maximum(np.arange(300) - 120, 0) * 0.0028
    logs = sweep(lines(reward=late))
    assert not behind(scan(tmp_path, logs))
    assert behind(scan(tmp_path, {}, forecaster={"enabled": False}))


def test_a_label_makes_siblings_of_runs_that_lie_apart_and_parts_those_that_lie_together(tmp_path):
    def labelled(*sweeps):
        entries = zip(logs, sweeps, strict=True)
        runs = [{"paths": [f"logs/{name}"], "labels": {"sweep": it}} for name, it in entries]
        return list(behind(scan(tmp_path, logs, runs=runs)))

    logs = sweep(SLOW, "{}/a/b/c/train.log")
    assert not behind(scan(tmp_path, logs))
    assert labelled(*"aaaa") == ["last/a/b/c/train.log"]
    logs = sweep(SLOW)
    assert labelled(*"aaab") == []


def test_evaluation_loss_outranks_training_loss_and_a_policy_loss_is_not_compared(tmp_path):
    def losses(seed, train, held_out):
        return lines(loss=3 - 2 * rewards(seed, train), eval_loss=3 - 2 * rewards(seed, held_out))

    logs = {f"{seed}.log": losses(seed, 0.8, 0.8) for seed in range(3)}
    logs |= {"overfit.log": losses(5, 0.8, 0.4), "regularised.log": losses(6, 0.4, 0.8)}
    notes = behind(scan(tmp_path, logs))
    assert {path: it.signal for path, it in notes.items()} == {"overfit.log": "eval_loss"}

    for key, noted in (("loss", ["3.log"]), ("policy_loss", [])):
        tops = enumerate([0.8, 0.8, 0.8, 0.3])
        logs = {f"{n}.log": lines(**{key: 3 - 2 * rewards(n, top)}) for n, top in tops}
        for old in (tmp_path / "logs").iterdir():
            old.unlink()
        assert list(behind(scan(tmp_path, logs))) == noted


def test_the_rule_can_be_switched_off_or_made_an_alert(tmp_path):
    for keys, alerts in (("enabled: false", []), ("severity: warning", ["warning"])):
        (tmp_path / "rules.yaml").write_text(f"detectors: {{behind_siblings: {{{keys}}}}}")
        report = scan(tmp_path, sweep(SLOW), rules="rules.yaml")
        assert [it.severity for it in behind(report).values()] == alerts


def test_seeds_of_one_setup_are_not_behind_each_other(tmp_path):
    logs = {
        f"{n // 3}/a/b/{n}.log": lines(reward=rewards(n, noise=0.15, count=100)) for n in range(60)
    }
    report = scan(tmp_path, logs)
    assert sum("behind_siblings" in run.armed for run in report.runs) > 50
    assert not behind(report)


@given(st.integers(0, 2**62))
def test_a_step_lies_in_its_bin(step):
    assert first_step(bin_of(step)) <= step < first_step(bin_of(step) + 1)


@given(st.lists(st.lists(st.integers(-5, 200)).map(sorted), max_size=4), st.integers(0, 20))
def test_bins_stay_in_order_whatever_is_done_again_and_however_it_is_cut(attempts, cut):
    whole, pieces = BinnedMeans(), BinnedMeans()
    for steps in attempts:
        values = [float(step % 7) for step in steps]
        whole.extend(steps, values)
        pieces.extend(steps[:cut], values[:cut])
        pieces.extend(steps[cut:], values[cut:])
    assert list(whole.bins) == list(pieces.bins) == sorted(set(whole.bins))
    assert list(whole.means) == pytest.approx(list(pieces.means))


def test_wild_values_are_left_out_of_the_means():
    series = Series("loss", SeriesTraits("loss"), (), 1, charted=False)
    for step, value in enumerate([1.0, np.nan, 2.0, -np.inf, 1e300, 3.0, 4.0]):
        series.add(step, step, "", value)
    series.settle()
    assert list(series.means.curve("loss").means) == [1.0, 2.0, 3.0]
