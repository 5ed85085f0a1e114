"""From bytes to incidents, with the forecaster on."""

import json
import random
import zlib

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from monitor.core.model import RunIdentity
from monitor.core.snapshot import SnapshotError, version
from monitor.forecast import Forecaster
from monitor.pipeline.pipeline import Pipeline, Profile
from monitor.reports.report import Report
from monitor.simulate.trainers import TRAINERS
from monitor.simulate.training import KINDS
from tests.support.corpus import read_log
from tests.support.detection import DEFAULTS
from tests.support.logs import PARSER_CONFIG
from tests.support.runs import steps

PROFILE = Profile(PARSER_CONFIG, DEFAULTS, Forecaster.load())
FAILURES = [(name, failure) for name, shows in TRAINERS.items() for failure in shows]


def outcome(pieces, restart=False):
    """The changes and the report. With `restart`, each piece goes to a restored pipeline."""
    pipeline, changes = Pipeline(RunIdentity("run"), PROFILE), []
    for piece in pieces:
        changes += pipeline.feed("log", piece)
        if restart:
            pipeline = Pipeline.restore(pipeline.snapshot(PROFILE), PROFILE)
    changes += pipeline.end()
    return repr(changes), Report([pipeline.report(True)]).to_json()["runs"][0]


@pytest.mark.parametrize(("trainer", "failure"), FAILURES)
@settings(max_examples=4, phases=[Phase.generate])
@given(shares=st.lists(st.floats(0, 1), min_size=1, max_size=12), restart=st.booleans())
def test_how_the_bytes_are_chunked_changes_nothing(trainer, failure, shares, restart):
    text = b"".join(steps(trainer, 600, failure=failure, onset=150, until=260))
    cuts = sorted(int(share * len(text)) for share in shares)
    pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    changes, report = outcome([text])
    assert KINDS.get(failure, failure) in report["incident_counts"]
    assert outcome(pieces, restart) == (changes, report)


def test_a_sample_is_judged_when_its_line_ends():
    pipeline = Pipeline(RunIdentity("run"), PROFILE)
    assert not pipeline.feed("log", b"step 1 loss 2\nstep 2 loss nan\nstep 3 loss nan")
    (change,) = pipeline.feed("log", b"\n")
    assert (change.incident.kind, change.incident.line) == ("nonfinite", 3)


def forged(written_by, tree, shapes=()):
    return zlib.compress(json.dumps([written_by, shapes, ["list", tree]]).encode()) + zlib.compress(
        b""
    )


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved[:-1],
        lambda saved: saved[: len(saved) // 2],
        lambda saved: saved[:50] + b"xx" + saved[52:],
        lambda saved: b"",
        lambda saved: zlib.compress(b'{"version": "0", "state": []}'),
        lambda saved: forged(version(), ["os.system", "x"]),
        lambda saved: forged(version(), [0, "x"], [["os.system", "y"]]),
        lambda saved: forged(version(), None),
    ],
)
def test_a_snapshot_that_is_not_ours_is_refused(damage):
    saved = Pipeline(RunIdentity("run"), PROFILE).snapshot(PROFILE)
    with pytest.raises(SnapshotError):
        Pipeline.restore(damage(saved), PROFILE)


def test_a_snapshot_of_other_code_is_refused(monkeypatch):
    saved = Pipeline(RunIdentity("run"), PROFILE).snapshot(PROFILE)
    monkeypatch.setattr("monitor.core.snapshot.version", lambda: "another")
    with pytest.raises(SnapshotError, match="written by another version"):
        Pipeline.restore(saved, PROFILE)


def test_advice_is_for_the_trainer_as_it_was_known_at_the_incident():
    failure = b"".join(b"step %d loss %s\n" % (n, b"2" if n < 9 else b"nan") for n in range(1, 12))
    banner = b"Current loss scale already at minimum\n"
    later = b"[deepspeed] OVERFLOW! Rank 0 Skipping step. Attempted loss scale: 4, reducing to 2\n"
    assert outcome([failure + later * 20 + banner]) == outcome([failure, later * 20, banner])
    (nan, *_), report = outcome([failure + later])[1]["incidents"], outcome([failure])[1]
    assert nan["advice"] == report["incidents"][0]["advice"]


@pytest.mark.parametrize("folder", ["cases", "cases-2", "corpus"])
def test_how_real_logs_are_chunked_changes_nothing(shared, folder):
    logs = (read_log(shared, path.name) for path in sorted((shared / folder).glob("*/")))
    chance, compared = random.Random(0), 0
    for text in (log for log in logs if len(log) < 60_000):
        cuts = sorted(chance.sample(range(len(text)), min(len(text), 40)))
        pieces = [text[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        assert outcome(pieces) == outcome([text])
        compared += 1
    assert compared > 5


@pytest.mark.parametrize(("loss_in", "kinds"), [("metrics.csv", []), ("train.log", ["nonfinite"])])
def test_a_loss_is_left_out_only_if_its_own_file_goes_on_without_it(loss_in, kinds):
    pipeline = Pipeline(RunIdentity("run"), Profile(PARSER_CONFIG, DEFAULTS))
    rows = [(step, 3 + step % 7 / 100, 1 + step % 5 / 10) for step in range(1, 43)]
    if loss_in == "metrics.csv":
        table = "".join(f"{step},{loss},{norm}\n" for step, loss, norm in rows[:30])
        pipeline.feed(loss_in, f"step,loss,grad_norm\n{table}".encode())
    for step, loss, norm in rows:
        shown = f"total loss: {loss} | " if step <= 30 or loss_in == "metrics.csv" else ""
        pipeline.feed("train.log", f"step: {step} | {shown}grad_norm: {norm}\n".encode())
    assert [each.kind for each in pipeline.incidents if each.is_alert] == kinds
