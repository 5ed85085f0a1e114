"""MLflow's two stores and W&B's files, under `scan` and `watch`."""

import math
import os
import sqlite3
from contextlib import closing

import pytest

from monitor import scan
from monitor.core import snapshot
from monitor.sources.trackers.sources import read_all, row_source
from tests.support.trackers import (
    DatabaseStore,
    FileStore,
    exit_record,
    history,
    run_record,
    wandb_file,
)


@pytest.fixture(params=[FileStore, DatabaseStore])
def store(request, harness):
    return request.param(harness.folder / "logs")


@pytest.fixture
def database(harness):
    return DatabaseStore(harness.folder / "logs")


def values(first, last, loss=1.0):
    pairs = (("train/loss", loss), ("train/grad_norm", 0.5))
    return [(key, step, value) for step in range(first, last + 1) for key, value in pairs]


def begin(store, name="a", steps=20):
    run = store.start(name)
    store.log(run, values(1, steps))
    return run


def test_scan_gives_each_run_with_its_name_group_and_ending(store):
    for name, status in [("a", "FINISHED"), ("b", "FAILED"), ("c", "KILLED"), ("a", "RUNNING")]:
        store.end(begin(store, name), status)
    store.start("parent")
    for path in (store.path, store.path.parent, f"{store.path.parent}/*"):
        report = scan(path)
        assert {run.run: run.status for run in report.runs} == {
            "a": "finished",
            "b": "crashed",
            "c": "stopped",
            "a-00000004": "running",
        }
        assert {(run.labels["group"], run.records) for run in report.runs} == {("sweep", 20)}
        assert report.errors == []
        assert all(line.endswith(": it holds no value yet") for line in report.ignored)


def test_values_without_a_step_are_counted(store):
    store.log(store.start("a"), [("loss", 0, 1 / n) for n in range(1, 6)])
    assert scan(store.path).runs[0].signals["loss"].count == 5


def test_files_of_keys_are_merged_in_order_of_time(tmp_path):
    store = FileStore(tmp_path)
    run = begin(store, steps=4000)
    store.log(run, [("reward", step, 1.0) for step in range(0, 4000, 500)])
    batches = list(read_all(row_source(f"{store.path}/1/{run}/meta.yaml")))
    times = [scalar.time for rows in batches for scalar in rows.items]
    assert (len(batches) > 1, len(times), times) == (True, 8008, sorted(times))


def test_a_long_run_is_read_whole_before_its_ending(harness, store):
    store.end(begin(store, steps=3000), "FINISHED")
    run = harness.start().cycle().runs()["a"]
    assert (run.records, run.attempts, run.status, run.lag_bytes) == (3000, 1, "finished", 0)


def test_a_run_with_no_step_yet_is_not_taken_for_a_file_of_settings(harness, store):
    store.log(store.start("a"), [("parameters", 0, 7.0)])
    assert harness.start().cycle().runs()["a"].input_problem.reason == "no steps"


def test_runs_are_followed_as_they_appear(harness, store):
    first = begin(store)
    harness.start()
    second = begin(store, "b")
    store.log(second, values(21, 25, math.nan))
    store.end(first, "FINISHED")
    assert harness.cycle().sent() == [("b", "nonfinite", "firing")]
    runs = {name: (run.records, run.status) for name, run in harness.runs().items()}
    assert runs == {"a": (20, "finished"), "b": (25, "running")}


@pytest.mark.parametrize("upgraded", [False, True])
def test_nothing_is_read_or_sent_twice_after_a_restart(harness, store, monkeypatch, upgraded):
    harness.start()
    run = begin(store)
    store.log(run, values(21, 25, math.nan))
    assert harness.cycle().sent() == [("a", "nonfinite", "firing")]
    harness.kill()
    store.log(run, values(26, 30, math.nan))
    if upgraded:
        monkeypatch.setattr(snapshot, "version", lambda: "another")
    report = harness.start().cycle().runs()["a"]
    assert (report.records, report.attempts) == (30, 1)
    assert harness.sent() == [("a", "nonfinite", "firing")]


def test_a_run_that_failed_long_ago_is_not_sent(harness, store):
    store.end(begin(store), "FAILED")
    store.end(store.start("b"), "FAILED")
    for path in (harness.folder / "logs").rglob("*"):
        os.utime(path, (1.7e9, 1.7e9))
    harness.configure(retention_seconds=10**9)
    assert [run.status for run in harness.start().runs().values()] == ["crashed"] * 2
    assert harness.cycle().sent() == []


def test_half_a_line_is_waited_for_and_a_damaged_one_is_counted(harness):
    store = FileStore(harness.folder / "logs")
    run = begin(store)
    store.append(run, "metrics/train/loss", "\0\0 junk\n1700000021000 0.5 2")
    assert harness.start().runs()["a"].last_step == 20
    store.append(run, "metrics/train/loss", "1\n")
    report = harness.cycle().runs()["a"]
    assert (report.last_step, report.skipped_input) == (21, {"bad_record": 1})


def test_a_busy_store_is_read_later(harness, database):
    run = begin(database)
    harness.start()
    database.log(run, values(21, 30))
    with closing(sqlite3.connect(database.path, timeout=0)) as trainer:
        trainer.execute("BEGIN EXCLUSIVE")
        assert harness.cycle().runs()["a"].records == 20
    assert harness.cycle().runs()["a"].records == 30
    assert harness.sent() == []


@pytest.mark.parametrize("journal", ["DELETE", "WAL"])
def test_the_store_is_left_as_it_was(harness, database, journal):
    database.execute(f"PRAGMA journal_mode = {journal}")
    run = begin(database)
    harness.start()
    database.log(run, values(21, 30))
    before = database.path.read_bytes()
    assert harness.cycle().runs()["a"].records == 30
    assert (os.listdir(database.path.parent), database.path.read_bytes()) == (["mlflow.db"], before)


def test_rows_that_are_numbered_anew_are_not_missed(harness, database):
    old, run = begin(database, "old"), begin(database)
    harness.start()
    database.execute("DELETE FROM metrics WHERE run_uuid = ?", (old,))
    database.execute("UPDATE metrics SET rowid = rowid - 40")
    database.log(run, values(21, 30))
    report = harness.cycle().runs()["a"]
    assert (report.records, report.attempts) == (30, 1)


def test_a_damaged_store_is_named_and_other_databases_are_left_alone(database):
    begin(database)
    with closing(sqlite3.connect(database.path.with_name("optuna.db"))) as other:
        other.execute("CREATE TABLE trials (id)")
    assert scan(database.path.parent).errors == []
    database.path.write_bytes(database.path.read_bytes()[:5000])
    (error,) = scan(database.path.parent).errors
    assert error.endswith("mlflow.db: database disk image is malformed")


def test_a_wandb_run_is_taken_up_once_it_has_its_name(harness):
    rows = [history({"_step": step, "loss": 1.0}) for step in range(20)]
    log, name = wandb_file(run_record(), *rows, exit_record(1)), "run-20260101_120000-x/run-x.wandb"
    harness.start().write(name, log[:12])
    assert "x" not in harness.cycle().runs()
    harness.write(name, log[12:])
    assert harness.cycle().sent() == [("calm-sea-7", "crash", "firing")]
