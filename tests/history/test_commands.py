"""`report`, `status` and `alerts` as a user runs them, once jobs and daemons are gone."""

import json
import os
import re
import shlex
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.daemon import Watch
from tests.support.receivers import Webhook
from tests.support.runs import FATAL

JOB = """
import os, sys, time
for n in range(1, 61):
    print(f"step {n}/60 loss {2 + 3 / n:.4f}")
    if n == 30:
        os.makedirs("out/ckpt-30", exist_ok=True)
        print("Saved checkpoint to out/ckpt-30")
    if n == 40 and sys.argv[1] == "crash":
        raise RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB")
    if n == 40 and sys.argv[1] == "hang":
        time.sleep(100)
"""
STEPS = "".join(f"step {n}/100 loss {2 + 3 / n:.4f}\n" for n in range(1, 41))


@pytest.fixture
def home(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("RUNVITALS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("COLUMNS", "120")
    return tmp_path / "home"


@pytest.fixture
def ask(runvitals, home):
    def run(*arguments):
        done = subprocess.run([runvitals, *map(str, arguments)], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done
        return json.loads(done.stdout) if "--json" in arguments else done.stdout

    return run


def test_three_jobs_that_have_exited_are_shown_with_no_flags(runvitals, ask, tmp_path):
    (folder := tmp_path / "my\nwork's!").mkdir()
    (folder / "train.py").write_text(JOB)
    (folder / "rules.yaml").write_text("detectors: {stall: {min_seconds: 1, factor: 1}}")
    odd = "it's $(touch pwned) !"

    def start(mode, *flags):
        command = [runvitals, "run", "--listen", "off", *flags, "--", sys.executable, "train.py"]
        streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*command, mode, odd], cwd=folder, **streams)

    with (
        start("fine") as fine,
        start("crash", "--label", "gpus=8") as crash,
        start("hang", "--rules", "rules.yaml") as hang,
    ):
        next(line for line in hang.stderr if "FIRING stall" in line)
        hang.send_signal(signal.SIGINT)
        for job in (fine, crash, hang):
            job.communicate(timeout=90)

    runs = {run["command"][2]: run for run in ask("report", "--json")["runs"]}
    statuses = {mode: run["status"] for mode, run in runs.items()}
    assert statuses == {"fine": "finished", "crash": "crashed", "hang": "stopped"}
    assert (runs["crash"]["gpus"], runs["hang"]["gpus"]) == (8, None)
    assert runs["crash"]["checkpoint"].endswith("work's!/out/ckpt-30")
    assert runs["fine"]["lost_seconds"] == 0
    assert runs["hang"]["lost_seconds"] >= 1

    report = ask("report")
    assert report.startswith("Last 24 h: 3 runs (2 failed, 1 finished)\nLost: ")
    for part in ("the GPU count of 1 run is unknown", "train: gpu_memory, crashed", "train: stall"):
        assert part in report
    assert f"Checkpoint: {shlex.quote(runs['crash']['checkpoint'])}" in report
    (paste,) = (line for line in report.splitlines() if "train.py crash" in line)
    (folder / "train.py").write_text("import sys; print(sys.argv[2], end='')")
    assert " && runvitals run --listen off --label gpus=8 -- " in paste

    assert ask("status").splitlines()[-1] == "3 runs: 1 critical, 1 failed, 1 ok."
    alerts = ask("alerts", "--json")["incidents"]
    assert sorted(each["kind"] for each in alerts) == ["crash", "stall"]
    assert "No reminder follows" in ask("ack", alerts[0]["id"][:8])

    path = f"{os.path.dirname(runvitals)}:{os.environ['PATH']}"
    assert (
        subprocess.check_output(["bash", "-c", paste], env=os.environ | {"PATH": path})
        == odd.encode()
    )
    assert "It was started again" in ask("report")


def test_a_checkpoint_that_was_deleted_is_not_in_the_json(runvitals, ask, tmp_path):
    command = [runvitals, "run", "--listen", "off", "--", sys.executable, "-u", "-c", JOB, "crash"]
    subprocess.run(command, cwd=tmp_path, capture_output=True)
    Path(ask("report", "--json")["runs"][0]["checkpoint"]).rmdir()
    assert ask("report", "--json")["runs"][0]["checkpoint"] is None


def test_the_command_to_paste_has_no_receivers_url(runvitals, ask, home, tmp_path):
    with Webhook() as hook:
        url = f"http://127.0.0.1:{hook.port}/plain-words"
        options = ["--listen", "off", f"--slack={url}", "--webhook", url, "--label", "token=abc"]
        subprocess.run([runvitals, "run", *options, "false"], cwd=tmp_path, capture_output=True)
    hidden = "'--slack=[redacted]' --webhook '[redacted]' --label 'token=[redacted]'"
    assert f"runvitals run --listen off {hidden} -- false" in ask("report")
    assert not any(b"plain-words" in it.read_bytes() for it in home.rglob("*") if it.is_file())


def test_arguments_to_resume_with_are_judged_as_the_words_that_they_are(runvitals, home, tmp_path):
    options = ["--listen", "off", "--restart", "1", "--resume-with", '"--token" "plain-words"']
    subprocess.run([runvitals, "run", *options, "true"], cwd=tmp_path, capture_output=True)
    stored = b"".join(it.read_bytes() for it in home.rglob("*") if it.is_file())
    assert b"--resume-with" in stored
    assert b"plain-words" not in stored


def test_a_run_outlasts_its_log_and_its_daemon_and_is_not_said_to_run(runvitals, ask, tmp_path):
    (logs := tmp_path / "logs").mkdir()
    (logs / "dead.log").write_bytes(STEPS.encode() + FATAL)
    (logs / "live.log").write_text(STEPS)
    with Watch(runvitals, tmp_path, "logs").start() as daemon:
        daemon.wait(lambda: "FIRING crash" in daemon.output)
        daemon.wait(lambda: "(1 failed, 1 running)" in ask("report"))
        assert "(1 failed, 1 running)" in ask("report", "--url", daemon.url)
        assert len(ask("status", "--json")["runs"]) == 2
    for log in logs.iterdir():
        log.unlink()

    assert "(1 failed, 1 not known)" in ask("report", "--state-dir", daemon.state)
    assert "0 runs" in ask("report", "--state-dir", logs)
    table = ask("status")
    assert "unwatched" in table
    assert "running" not in table
    (dead,) = ask("status", "dead", "--json")["runs"]
    assert [step for step, _ in dead["signals"]["loss"]["points"]] == list(range(1, 41))
    assert [each["run"] for each in ask("alerts", "--json")["incidents"]] == ["dead"]
    command = [runvitals, "ack", dead["incidents"][0]["id"]]
    assert b"watched dead has ended" in subprocess.run(command, capture_output=True).stderr
    (daemon.state / "state.db").unlink()
    assert [each["run"] for each in ask("alerts", "--json")["incidents"]] == ["dead"]


def test_several_daemons_need_no_choice_and_share_no_id(runvitals, ask, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "train.log").write_text(STEPS + "step 41/100 loss nan\n" * 9)
        with open(tmp_path / name / "train.log", "a") as log:
            log.writelines(f"step {n}/100 loss nan\n" for n in range(42, 60))
    with (
        Watch(runvitals, tmp_path / "a", "train.log").start() as first,
        Watch(runvitals, tmp_path / "b", "train.log").start() as second,
    ):
        for daemon in (first, second):
            daemon.wait(lambda daemon=daemon: "FIRING nonfinite" in daemon.output)
        assert "2 runs: 2 critical" in ask("status")
        one, other = (each["id"] for each in ask("alerts", "--json")["incidents"])
        assert one != other
        assert "Acknowledged nonfinite" in ask("ack", other[:8])
        answers = {it["id"]: it["acknowledged"] for it in ask("alerts", "--json")["incidents"]}
        assert answers == {one: False, other: True}
        unknown = subprocess.run([runvitals, "ack", "0" * 16], capture_output=True)
        assert b"no alert has the id" in unknown.stderr


@pytest.mark.parametrize("commit", ["4faae4e", "5027cec"])
def test_a_releases_alerts_are_read_from_its_state_which_stays_as_it_is(ask, home, commit):
    script = (Path(__file__).parents[1] / f"daemon/released/{commit}.sql").read_text()
    script = re.sub(r'("(?:at|started_at)": )[\d.]+', rf"\g<1>{time.time() - 60}", script)
    (folder := home / "runvitals/node7-0123456789ab").mkdir(parents=True)
    with closing(sqlite3.connect(folder / "state.db")) as db:
        db.executescript(script)
        table = "history" if commit == "4faae4e" else "cases"
        rows = [json.loads(text) for _, text in db.execute(f"SELECT * FROM outbox_{table}")]
    before = (folder / "state.db").read_bytes()
    ids = {row["incident"]["id"] if "incident" in row else row["id"] for row in rows}
    alerts = ask("alerts", "--json")["incidents"]
    assert {each["id"] for each in alerts} == ids != set()
    assert (folder / "state.db").read_bytes() == before


def test_a_damaged_record_is_named_and_hides_no_other(runvitals, home, tmp_path):
    command = [runvitals, "run", "--listen", "off", "--", "true"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    (home / "runvitals-history/0.json").write_text('{"run": ')
    done = subprocess.run([runvitals, "report"], capture_output=True, text=True)
    assert "1 run (1 finished)" in done.stdout
    assert done.stderr.endswith("0.json: it is damaged\n")
