"""What the report makes of runs, and which records count."""

import os
import socket
import time

import pytest

from monitor.core.model import Cause
from monitor.history.overview import Overview
from monitor.history.records import RunRecord, prune, read_records, write_record
from monitor.jobs.gpu_count import count_gpus
from monitor.reports.report import RunReport
from monitor.serve.health import run_health
from tests.support.incidents import ended, incident

HOUR, NOW = 3600, time.time()
OOM = incident(kind="crash", cause=Cause(kind="gpu_memory", restart="no", host="node3"))


def run(name, status="finished", incidents=(), **fields):
    usual = {"id": name, "records": 9, "run_seconds": 10 * HOUR, "host": "node1"}
    times = {"started_at": NOW - 10 * HOUR, "ended_at": NOW}
    return RunReport(run=name, status=status, incidents=list(incidents), **usual | times | fields)


def test_a_week_has_its_costs_causes_hosts_and_productive_share():
    hung = ended(incident(kind="stall"), "superseded")
    runs = [
        run("a", "crashed", [OOM], lost_seconds=2 * HOUR, gpus=8),
        run("b", "crashed", [OOM], lost_seconds=5 * HOUR),
        run("c", "finished", [hung], lost_seconds=HOUR, gpus=2),
        run("d", "finished", [ended(incident())]),
    ]
    week = Overview(runs, 7 * 24 * HOUR)
    assert week.title == "Last 7 days: 4 runs (2 failed, 2 finished)"
    assert week.totals() == [
        "Lost: 8.0 h and 18 GPU hours; the GPU count of 1 run is unknown.",
        "Productive: 80.0% of 40.0 h.",
        "Failures by cause: gpu_memory (2), stall",
        "Failures by host: node3 (2), node1",
    ]
    assert Overview(runs, 24 * HOUR).totals() == week.totals()[:1]
    assert week.lines(1)[-2:] == ["Also failed: b", "Finished: c (restarted after stall), d"]


@pytest.mark.parametrize(
    ("alert", "ended_at", "advice"),
    [
        (OOM, 9, "A restart will not help until something is changed."),
        (incident(kind="nonfinite"), 9, "Find the cause before you restart it."),
        (incident(kind="stall"), None, "Stop it first; restart it."),
    ],
)
def test_the_next_step_fits_the_failure(alert, ended_at, advice):
    (told,) = Overview([run("a", "crashed", [alert], ended_at=ended_at)], HOUR).failed
    assert told.next_step.startswith(advice)


def test_the_command_resumes_if_it_is_known_how():
    how = {"command": ["python", "a.py"], "resume_with": ["--resume={checkpoint}"]}
    runs = [run("a", "crashed", [OOM], checkpoint=path, **how) for path in ("my out/40", None)]
    commands = [each.command for each in Overview(runs, HOUR).failed]
    assert commands == ["python a.py '--resume=my out/40'", "python a.py"]


def failed(**fields):
    one = run("a", "crashed", [OOM], command=["python", "a.py"], **fields)
    return Overview([one], HOUR).failed[0]


def test_a_start_in_the_second_of_the_death_counts_unless_it_is_its_own():
    how = {"command": ["python", "a.py"], "ended_at": NOW}
    again = run("b", started_at=NOW, **how)
    assert Overview([run("a", "crashed", [OOM], **how), again], HOUR).failed[0].relaunched_at == NOW
    assert failed(started_at=NOW).relaunched_at is None


def test_a_command_that_does_not_name_the_checkpoint_says_so():
    assert "Redirect its output" in failed().next_step
    assert "Redirect" not in failed(run_options=[]).next_step
    assert "does not name" in failed(checkpoint="out/40").next_step
    assert (
        "does not name" not in failed(checkpoint="out/40", resume_with=["{checkpoint}"]).next_step
    )
    assert failed(resume_with=["--resume"]).command == "python a.py --resume"


def test_a_checkpoint_is_not_offered_once_this_machine_can_tell_that_it_is_gone(tmp_path):
    (path := tmp_path / "40").touch()
    how = {"checkpoint": str(path), "resume_with": ["{checkpoint}"], "host": socket.gethostname()}
    assert failed(**how).command.endswith("/40")
    path.unlink()
    assert failed(**how).command == "python a.py"
    assert "no longer exists" in failed(**how).next_step
    for unseen in ({"host": "another-node"}, {"folder": str(tmp_path / "in-a-container")}):
        assert failed(**how | unseen).command.endswith("/40")


def test_a_job_that_was_resumed_as_offered_is_not_offered_again():
    told = failed(checkpoint="out/40", resume_with=["{checkpoint}"], ended_at=NOW - HOUR)
    again = run("b", command=told.command.split(), started_at=NOW - 60)
    assert Overview([told.run, again], HOUR).failed[0].command == ""


def test_a_job_that_hung_on_its_restart_has_failed_of_that():
    restarted, hung = incident(kind="crash", severity="warning"), incident(kind="stall")
    (told,) = Overview([run("a", "crashed", [restarted, ended(hung, "expired")])], HOUR).failed
    assert told.failure.kind == "stall"


def test_a_command_that_was_started_again_is_not_to_be_restarted():
    failed = run("a", "crashed", [OOM], command=["python", "a.py"], ended_at=NOW - HOUR)
    assert Overview([failed], HOUR).failed[0].command == "python a.py"
    again = run("b", "running", command=failed.command, started_at=NOW - 60, ended_at=None)
    (told,) = Overview([failed, again], HOUR).failed
    assert (told.command, told.next_step[:20]) == ("", "It was started again")


@pytest.mark.parametrize(
    ("status", "alert", "outcome", "level"),
    [
        ("stopped", ended(incident(kind="stall"), "expired"), "failed", "failed"),
        ("finished", incident(kind="nonfinite"), "failed", "critical"),
        ("finished", incident(severity="warning"), "with an alert", "warning"),
        ("ended", incident(kind="stall", severity="warning"), "not known", "warning"),
        ("stopped", incident(kind="stall", severity="warning"), "failed", "warning"),
        ("finished", ended(incident(), "false_alarm"), "finished", "past alerts"),
        ("crashed", None, "not known", "failed"),
        ("ended", None, "not known", "no ending"),
    ],
)
def test_a_run_that_ended_badly_is_never_ok(status, alert, outcome, level):
    one = run("a", status, filter(None, [alert]))
    assert Overview([one], HOUR).by_outcome[outcome] == [one]
    assert run_health(one).level == level


def record(name, files, hours_ago=0, is_own_job=False):
    at = NOW - hours_ago * HOUR
    told = run(name, started_at=at - HOUR, ended_at=at)
    return RunRecord(run=told, at=at, files=files, is_own_job=is_own_job, state_dir=None)


def test_a_job_that_two_have_watched_counts_once_and_each_night_of_one_log_counts(tmp_path):
    for each in (
        record("by run", ["/a.log"], is_own_job=True),
        record("by another run", ["/a.log"], is_own_job=True),
        record("by watch", ["/a.log"]),
        record("yesterday", ["/a.log"], hours_ago=24),
        record("joined", ["/b.log", "/b.csv"]),
        record("before it joined", ["/b.csv"], hours_ago=0.5),
    ):
        write_record(tmp_path, each)
    kept = {each.run.run for each in read_records([tmp_path], 0)}
    assert kept == {"by run", "by another run", "yesterday", "joined"}


def test_a_record_is_private_and_is_kept_for_30_days(tmp_path):
    for days in (29, 31):
        write_record(tmp_path, record(str(days), [], hours_ago=24 * days))
    prune([tmp_path])
    assert os.listdir(tmp_path) == ["29.json"]
    assert (tmp_path / "29.json").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("command", "variables", "count"),
    [
        ("torchrun --nnodes=1:4 --nproc-per-node 8 a.py", {}, 32),
        ("torchrun --nproc_per_node=gpu a.py", {}, None),
        ("accelerate launch --num_processes 16 a.py", {}, 16),
        ("deepspeed --num_gpus=2 a.py", {}, 2),
        ("python a.py", {"WORLD_SIZE": "4"}, 4),
        ("srun python a.py", {"SLURM_GPUS_ON_NODE": "4", "SLURM_JOB_NUM_NODES": "3"}, 12),
        ("python a.py", {}, None),
    ],
)
def test_gpus_are_counted_by_slurm_or_the_launcher(command, variables, count):
    assert count_gpus(command.split(), variables) == count
