"""The installed daemon and real processes. All the jobs run at once, since each takes seconds."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
from datetime import datetime
from pathlib import Path

import pytest

from tests.support.daemon import Watch
from tests.support.receivers import Webhook

TRAIN = f"{sys.executable} -S -u {Path(__file__).with_name('trainer.py')}"
#: The trainer's arguments are the seconds for which it logs, and how it then ends.
JOBS = {
    "killed": f"exec {TRAIN} 5 kill > killed.log",
    "tee": f"{TRAIN} 5 kill | tee tee.log > /dev/null",
    "unplanned": f"exec {TRAIN} 5 exit --no-plan > unplanned.log",
    "shell-first": f"exec > shell-first.log; sleep 3; {TRAIN} 60 exit &",
    "shell-last": f"exec > shell-last.log; {TRAIN} 8 exit; sleep 120; true",
    "shell-hides": f"exec > shell-hides.log; {TRAIN} 8 fail --no-plan; sleep 120; true",
    "terminated": f"(sleep 6; kill $$) & exec {TRAIN} 60 exit > terminated.log",
    "each-write": f"exec {TRAIN} 5 kill --append each-write.log",
    "trial": f"exec {TRAIN} 7 hang --no-plan --hold trial.log",
    "closed-short": f"exec {TRAIN} 7 hang --hold closed-short.log",
    "relayed": f"{TRAIN} 5 exit | tail -n +1 -f > relayed.log",
    "read": f"touch read.log; tail -f read.log > /dev/null & exec {TRAIN} 5 kill >> read.log",
    "rotated": f"(sleep 4; mv rotated.log ../old) & exec {TRAIN} 60 exit > rotated.log",
    "again": f"{TRAIN} 5 kill > again.log; until [ -e ../go ]; do sleep 0.1; done; "
    f"exec {TRAIN} 5 kill >> again.log",
    "survives": f"exec {TRAIN} 120 exit > survives.log",
    "meanwhile": f"exec {TRAIN} 120 exit > meanwhile.log",
}


@pytest.fixture
def jobs(tmp_path):
    (tmp_path / "logs").mkdir()
    started = {}

    def start(*names):
        for name in names:
            started[name] = subprocess.Popen(
                ["bash", "-c", JOBS[name]],
                cwd=tmp_path / "logs",
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        return started

    yield start
    for process in started.values():
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def crashes(hook):
    firing = [each["labels"] for each in hook.alerts() if each["status"] == "firing"]
    return sorted(each["run"] for each in firing if each["kind"] == "crash")


def statuses(daemon):
    return {name: run["status"] for name, run in daemon.runs().items()}


def test_only_the_end_of_the_job_itself_is_a_crash_also_across_restarts(runvitals, tmp_path, jobs):
    (tmp_path / "off").mkdir()
    (tmp_path / "off/config.yaml").write_text(json.dumps({"processes": False}))
    with (
        Webhook() as hook,
        Watch(runvitals, tmp_path, "logs", "--webhook", hook.url) as daemon,
        Watch(runvitals, tmp_path / "off", "../logs", "--config", "config.yaml") as off,
    ):
        off.start()
        daemon.start()
        (tmp_path / "unseen").touch()
        processes = jobs(*JOBS)
        dead = ["again", "killed", "read", "shell-hides", "tee"]
        watched = {*dead, "unplanned", "trial", "closed-short", "shell-last", "meanwhile"}
        daemon.wait(
            lambda: watched <= {name for name, it in daemon.runs().items() if it["command"]}
        )
        (tmp_path / "unseen").unlink()
        daemon.wait(lambda: len(crashes(hook)) >= 5 and statuses(daemon)["unplanned"] != "running")
        (tmp_path / "go").touch()
        daemon.wait(lambda: statuses(daemon)["trial"] == "finished")
        daemon.wait(lambda: crashes(hook).count("again") == 2)
        assert crashes(hook) == ["again", *dead]
        assert set(statuses(off).values()) == {"running"}
        off.stop()

        daemon.stop()
        processes["meanwhile"].kill()
        daemon.start()
        daemon.wait(lambda: "meanwhile" in crashes(hook))
        time.sleep(1)
        assert crashes(hook) == sorted(["again", "meanwhile", *dead])
        expected = dict.fromkeys(JOBS, "running") | dict.fromkeys([*dead, "meanwhile"], "crashed")
        expected |= dict.fromkeys(["unplanned", "trial"], "finished") | {"terminated": "stopped"}
        assert statuses(daemon) == expected


def test_a_job_that_died_while_nothing_watched_it_has_not_hung(runvitals, tmp_path, shell):
    rules = tmp_path / "rules.yaml"
    rules.write_text("{}")
    job, arguments = shell(f"exec {TRAIN} 120 exit > a.log"), ("a.log", "--rules", rules)
    with Webhook() as hook, Watch(runvitals, tmp_path, *arguments, "--webhook", hook.url) as daemon:
        daemon.start().wait(lambda: daemon.runs()["a"]["command"])
        seen = daemon.records("a")
        daemon.wait(lambda: daemon.records("a") > seen + 10)
        daemon.stop()
        job.kill()
        job.wait()
        died_at = time.time()
        rules.write_text("{detectors: {stall: {min_seconds: 0.1, factor: 1}}}")
        time.sleep(1)
        daemon.start().wait(hook.alerts)
        assert [each["labels"]["kind"] for each in hook.alerts()] == ["crash"]
        ended_at = datetime.fromisoformat(daemon.runs()["a"]["ended_at"]).timestamp()
        assert ended_at < died_at + 1


def test_a_job_that_hangs_is_told_of_however_old_its_log_is(runvitals, tmp_path, shell):
    (tmp_path / "rules.yaml").write_text("{version: 1, detectors: {stall: {min_seconds: 1}}}")
    for name in ("held", "left"):
        (tmp_path / f"{name}.log").write_text("".join(f"step {n}/90 loss 2\n" for n in range(9)))
        os.utime(tmp_path / f"{name}.log", (time.time() - 3 * 86400,) * 2)
    shell(f"exec {TRAIN} 0 hang >> held.log")
    arguments = ("*.log", "--rules", "rules.yaml", "--webhook")
    with Webhook() as hook, Watch(runvitals, tmp_path, *arguments, hook.url) as daemon:
        (alert,) = daemon.start().wait(hook.alerts)
    assert (alert["labels"]["run"], alert["labels"]["kind"]) == ("held", "stall")
