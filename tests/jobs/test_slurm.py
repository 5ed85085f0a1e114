"""What a cluster of one node cannot show, with scripts in the place of Slurm's commands."""

import json
import os

import pytest

from monitor.jobs import slurm
from monitor.jobs.news import JobNews, weigh
from monitor.jobs.slurm import SlurmJob
from tests.support.daemon import Watch
from tests.support.receivers import Webhook

CRASH = "step 1 loss 2.0\nstep 2 loss 1.9\nstep 3 loss nan\nstep 4 loss nan\nstep 5 loss nan\n"


def record(number, state, output, end="Unknown", reason="None", restarts=0):
    return (
        f"JobId={number} JobName=my job\n   UserId=ada(7) GroupId=ada(7)\n"
        f"   JobState={state} Reason={reason}\n   Restarts={restarts} ExitCode=0:0\n"
        f"   StartTime=1 EndTime={end}\n   BatchHost=gpu1\n   WorkDir=/runs\n"
        f"   Comment=JobState=FAILED\n   StdOut={output}\n\n"
    )


@pytest.fixture
def command(tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.defpath}")

    def write(name, script):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)

    write("sacct", "exit 1")
    return write


def test_a_files_name_is_filled_in():
    [(job, outputs)] = slurm.parse_jobs(record(12, "RUNNING", "%u/%x-%N-%4j.out"))
    assert (job[:2], outputs) == (("12", "RUNNING"), {"/runs/ada/my job-gpu1-0012.out"})


@pytest.mark.parametrize(
    ("states", "chosen"),
    [
        (["FAILED", "PENDING"], "1"),
        (["FAILED", "RUNNING"], "2"),
        (["FAILED", "COMPLETED"], "2"),
        (["PENDING"], None),
    ],
)
def test_of_jobs_that_share_a_file_the_last_to_run_counts(command, states, chosen):
    jobs = [record(n, state, "/runs/a.log", 100 + n) for n, state in enumerate(states, 1)]
    command("scontrol", f"echo '{''.join(jobs)}'")
    job = slurm.ask({"/runs/a.log"}, ()).job_of(["/runs/a.log"], "")
    assert (job and job.id) == chosen


@pytest.mark.parametrize("controller", ["echo No jobs in the system", "exit 1"])
def test_accounting_tells_what_the_controller_does_not(command, controller):
    command("scontrol", controller)
    command("sacct", "echo '5|OUT_OF_MEMORY|0:125|100'; echo '6|CANCELLED by 7|0:0|Unknown'")
    assert slurm.ask((), {"5", "6"}).by_id == {
        "5": SlurmJob("5", "OUT_OF_MEMORY", -125, 100),
        "6": SlurmJob("6", "CANCELLED"),
    }


@pytest.mark.parametrize(
    ("accounting", "node", "state"),
    [
        ("7|NODE_FAIL|0:0|100", "IDLE", "REQUEUED_NODE_FAIL"),
        ("7|PREEMPTED|0:0|100", "DOWN", "PENDING"),
        ("", "DOWN*", "REQUEUED_NODE_FAIL"),
        ("", "IDLE", "PENDING"),
    ],
)
def test_a_requeue_for_a_lost_node_is_told_from_others(command, accounting, node, state):
    queued = record(7, "PENDING", "a.log", restarts=1)
    command("scontrol", f"case $2 in node) echo 'State={node}';; *) echo '{queued}';; esac")
    command("sacct", f"echo '{accounting}'; echo '7|PENDING|0:0|Unknown'")
    first = slurm.ask((), {"7"}, {"7": SlurmJob("7", "RUNNING", nodes="gpu1")}).by_id
    command("sacct", "exit 1")
    assert [first["7"].state, slurm.ask((), {"7"}, first).by_id["7"].state] == [state, state]


@pytest.mark.parametrize(
    ("state", "reason", "held"),
    [
        ("SPECIAL_EXIT", "JobHeldUser", True),
        ("PENDING", "launch_failed_requeued_held", True),
        ("PENDING", "launch failed requeued held", True),
        ("PENDING", "JobHeldAdmin", True),
        ("PENDING", "BeginTime", False),
    ],
)
def test_a_held_job(state, reason, held):
    [(job, _)] = slurm.parse_jobs(record(7, state, "a.log", reason=reason))
    assert (job.state == "HELD") == held


def test_a_job_that_was_held_before_it_was_first_seen_has_written_its_file(command):
    command("scontrol", f"echo '{record(7, 'REQUEUE_HOLD', '/runs/a.log', restarts=1)}'")
    assert slurm.ask({"/runs/a.log"}, ()).job_of(["/runs/a.log"], "").state == "HELD"


@pytest.mark.parametrize(
    ("script", "said", "no_cluster"),
    [
        (None, "No such file or directory", True),
        ("echo 'scontrol: fatal: no configuration source' >&2; exit 1", "fatal: no config", True),
        ("exec /bin/sleep 9", "no answer came in time", False),
        ("exit 1", "it failed", False),
    ],
)
def test_why_the_controller_gave_no_answer(
    command, tmp_path, monkeypatch, script, said, no_cluster
):
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(slurm, "_TIMEOUT_SECONDS", 2)
    if script:
        command("scontrol", script)
    with pytest.raises(slurm.SlurmError, match=f"^scontrol: {said}") as raised:
        slurm.ask((), ())
    assert raised.value.no_cluster == no_cluster


def test_a_script_that_completes_hides_no_failure_of_its_trainer():
    failed = JobNews("exited", "", 3)
    assert weigh(failed, SlurmJob("7", "COMPLETED")) == failed
    assert weigh(failed, SlurmJob("7", "CANCELLED")).state == "CANCELLED"


def test_a_job_whose_log_is_quiet_is_still_asked_about(command, runvitals, tmp_path):
    log = tmp_path / "train.log"
    log.write_text("step 1 loss 2.0\nstep 2 loss 1.9\n")
    command("scontrol", f"echo '{record(9, 'RUNNING', log)}'")
    (tmp_path / "config.yaml").write_text(json.dumps({"slurm_interval_seconds": 1}))
    arguments = ("train.log", "--config", "config.yaml", "--webhook")
    with Webhook() as hook, Watch(runvitals, tmp_path, *arguments, hook.url) as daemon:
        daemon.start().wait(lambda: any("job_id" in it["labels"] for it in daemon.runs().values()))
        command("scontrol", f"echo '{record(9, 'NODE_FAIL', log)}'")
        (alert,) = daemon.wait(hook.alerts)
    assert "lost a node" in alert["annotations"]["summary"]


def test_a_slow_controller_delays_no_alert_and_its_label_splits_none(command, runvitals, tmp_path):
    log = tmp_path / "train.log"
    wait = f"for _ in $(seq 190); do [ -e {tmp_path}/answer ] || sleep 0.1; done"
    command("scontrol", f"{wait}; echo '{record(9, 'RUNNING', log)}'")
    (tmp_path / "config.yaml").write_text(json.dumps({"slurm_interval_seconds": 1}))
    arguments = ("train.log", "--config", "config.yaml", "--webhook")
    with Webhook() as hook, Watch(runvitals, tmp_path, *arguments, hook.url) as daemon:
        daemon.start()
        log.write_text(CRASH)
        daemon.wait(hook.alerts)
        (tmp_path / "answer").touch()
        daemon.wait(lambda: daemon.runs()["train"]["labels"].get("job_id") == "9")
        with log.open("a") as file:
            file.writelines(f"step {step} loss 1.8\n" for step in range(6, 100))
        daemon.wait(lambda: len(hook.alerts()) > 1)
        fired, resolved = hook.alerts()
    assert (fired["status"], resolved["status"]) == ("firing", "resolved")
    assert fired["labels"] == resolved["labels"]
    assert "job_id" not in fired["labels"]
