"""`runvitals scan` and `monitor.scan`, as a user runs them."""

import gzip
import json
import os
import pty
import random
import subprocess
import time

import pytest

import monitor
from tests.support.runs import COLLAPSE, HEALTHY, TRACEBACK

GOOD, BAD = b"".join(HEALTHY), b"".join(COLLAPSE)


@pytest.fixture
def scan(runvitals, tmp_path):
    def run(files, *arguments, **options):
        for name, data in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        return subprocess.run([runvitals, "scan", *arguments], cwd=tmp_path, text=True, **streams)

    return run


def test_a_healthy_log_shows_its_keys_and_exits_0(scan):
    text = "".join(f"step {n} train/loss {9 / n} lr 0.1 mood 3\n" for n in range(1, 40)).encode()
    done = scan({"a.log": text}, "a.log")
    assert (done.returncode, done.stderr) == (0, "")
    for part in ("39 records", "train/loss", "█", "unused keys: mood", "No alert in 1 run."):
        assert part in done.stdout


def test_a_key_that_is_shown_with_its_signal_is_not_also_unused(tmp_path):
    for name, key, steps in (("train.log", "loss", 60), ("metrics.jsonl", "train/loss", 200)):
        rows = (json.dumps({"step": n, key: 9 / n, "mood": 3}) for n in range(1, steps))
        (tmp_path / name).write_text("\n".join(rows) + "\n")
    (run,) = monitor.scan(tmp_path).runs
    assert "mood" in run.unused_keys
    assert run.signals["loss"].key not in run.unused_keys


def test_an_alert_says_what_happened_and_exits_1(scan):
    done = scan({"a.log": BAD}, "a.log")
    assert done.returncode == 1
    for part in ("CRITICAL reward_collapse", "since step 10", "recovered at step", "Try: "):
        assert part in done.stdout


def test_bad_files_get_a_line_each_and_stop_no_other(scan):
    files = {
        "empty": b"",
        "noise": random.Random(0).randbytes(50_000),
        "prose": b"Dear diary,\nnothing was trained today.\n",
        "cut": gzip.compress(GOOD)[:20],
        "a.log": BAD,
    }
    done = scan(files, *files, "missing", "--json")
    assert done.returncode == 2
    assert [run["run"] for run in json.loads(done.stdout)["runs"]] == ["a"]
    said = dict(line.split(": ", 2)[1:] for line in done.stderr.splitlines())
    causes = {"empty": "empty", "noise": "binary", "prose": "no training steps", "cut": "gzip"}
    assert said.keys() == {*causes, "missing"}
    assert all(cause in said[name] for name, cause in causes.items())


def test_a_folder_gives_its_runs_and_leaves_the_rest(scan):
    files = {
        "jobs/7.out": GOOD,
        "jobs/7.err": TRACEBACK,
        "jobs/b/train.jsonl.gz": gzip.compress(GOOD),
        "jobs/b/model.safetensors": GOOD,
        "jobs/b/notes.txt": b"try a lower rate\n",
    }
    done = scan(files, "jobs", "--json")
    runs = {run["run"]: run["status"] for run in json.loads(done.stdout)["runs"]}
    assert (done.returncode, runs) == (1, {"7": "crashed", "b/train": "running"})


def test_a_tree_leads_with_a_table_and_an_old_log_is_not_running(scan, tmp_path):
    steps = "".join(f"step {n} loss {9 / n}\n" for n in range(1, 40)).encode()
    scan({"new.log": steps, "old.log": steps, "bad.log": steps + TRACEBACK}, "--help")
    os.utime(tmp_path / "old.log", (time.time() - 9 * 86400,) * 2)
    table, *details, _ = scan({}, ".").stdout.split("\n\n")
    rows = [line.split()[:2] for line in table.splitlines()[1:]]
    assert rows == [["bad", "crashed"], ["old", "ended"], ["new", "running"]]
    assert table.splitlines()[1].endswith("  crash")
    assert [each.split()[0] for each in details] == ["bad"]
    runs = json.loads(scan({}, ".", "--since", "7d", "--json").stdout)["runs"]
    assert [run["run"] for run in runs] == ["bad", "new"]


def test_a_log_that_was_saved_as_a_document_is_read(scan):
    text = "".join(f"step {n} loss {9 / n}\n" for n in range(1, 40)).encode() + TRACEBACK
    (run,) = json.loads(scan({"run.md": text}, "run.md", "--json").stdout)["runs"]
    assert (run["last_step"], run["status"], list(run["signals"])) == (39, "crashed", ["loss"])


def test_advice_on_files_with_no_step_is_given_once(scan):
    files = {"a.log": GOOD} | {f"{name}.log": b"Loading the data set\n" for name in "bcd"}
    text = scan(files, *files).stdout
    assert (text.count("no steps"), text.count("NO STEPS")) == (3, 1)


def test_ignored_files_get_a_line_for_each_reason_and_in_json_one_each(scan, tmp_path):
    files = {f"job/model-{n}.safetensors": b"" for n in range(9)} | {"job/train.log": GOOD}
    (line,) = (each for each in scan(files, "job").stdout.splitlines() if "ignored" in each)
    assert "job/model-2.safetensors and 6 more: " in line
    assert len(monitor.scan(tmp_path / "job").to_json()["ignored"]) == 9


def test_standard_input_with_every_point_as_strict_json(scan):
    done = scan({}, "-", "--json", "--series", input="step 1 loss 2\nstep 2 loss nan\n")
    (run,) = json.loads(done.stdout, parse_constant=pytest.fail)["runs"]
    assert run["signals"]["loss"]["points"] == [[1, 2], [2, "nan"]]


def test_text_from_a_log_is_no_markup_and_no_escape_code(scan):
    error = TRACEBACK + b"ValueError: \x1b]0;title\x07\x9b31m[link=http://a]b\n"
    done = scan({"[red]a\x1b[2J.log": GOOD + error}, ".")
    assert "[red]a" in done.stdout
    assert not {"\x1b", "\x9b", "\x07"} & set(done.stdout + done.stderr)


def test_long_input_shows_progress_on_a_terminal(scan):
    ours, theirs = pty.openpty()
    text = GOOD + b"still working\n" * 700_000
    done = scan({"a.log": text}, "a.log", stderr=theirs, env=os.environ | {"TERM": "xterm"})
    os.close(theirs)
    assert done.returncode == 0
    shown = os.read(ours, 1 << 16)
    assert shown.index(b"Finding logs") < shown.index(b"Reading")
    os.close(ours)


def test_python_gives_what_the_command_does(scan, tmp_path):
    done = scan({"a.log": BAD}, str(tmp_path / "a.log"), "--json")
    report = monitor.scan(tmp_path / "a.log")
    assert report.to_json() == json.loads(done.stdout)
    assert [alert.kind for alert in report.alerts] == ["reward_collapse"]


def test_a_scan_as_json_imports_nothing_that_it_does_not_need(scan):
    done = scan(
        {"a.log": BAD}, "a.log", "--json", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert {"numpy", "scipy.special._ufuncs"} <= imported
    assert not imported & {
        "httpx",
        "jinja2",
        "monitor.notify.receivers",
        "monitor.parse.explanation",
        "numpy.f2py.f2py2e",
        "rich",
        "unittest",
    }
