"""Stacks of real processes by the real py-spy, and how stacks are grouped."""

import json
import os
import subprocess
import sys
import time
from dataclasses import asdict

import psutil
import pytest

from monitor.core.inspection import Inspection
from monitor.jobs.inspection import inspect_job
from monitor.jobs.probe import NodeState, ProbeRequest, ProcessStack
from monitor.jobs.stacks import group_stacks

JOB = """\
import ctypes, multiprocessing, os, time
def ready(name):
    os.mkdir(f"ready-{name}")
def decode(_):
    ready("worker"); time.sleep(100)
def spin(password="hunter2-hunter2"):
    ready("spin"); sum(range(10**15))
def fetch():
    multiprocessing.get_context("fork").Pool(2).apply(decode, [0])
def hide():
    ctypes.CDLL(None).prctl(4, 0); ready("hide"); time.sleep(100)
globals()[os.environ["DO"]]()
"""
LIBRARY, STANDARD = "/venv/lib/python3.12/site-packages/", "/usr/lib/python3.12/"
MAIN = ("<module>", "/home/train.py", 20)
LOAD = [("load_batch", "/home/train.py", 11), MAIN]
BACKWARD = [
    ("_engine_run_backward", LIBRARY + "torch/autograd/graph.py", 1),
    ("backward", LIBRARY + "torch/autograd/__init__.py", 2),
    MAIN,
]
FOR_DATA = [
    ("Queue.get", STANDARD + "multiprocessing/queues.py", 3),
    ("Loader._try_get_data", LIBRARY + "torch/utils/data/dataloader.py", 4),
    MAIN,
]
WORKER = [
    ("_worker_loop", LIBRARY + "torch/utils/data/_utils/worker.py", 5),
    ("BaseProcess._bootstrap", STANDARD + "multiprocessing/process.py", 6),
    MAIN,
]
READ = [("read", LIBRARY + "fsspec/spec.py", 7), ("__getitem__", "/home/data.py", 8)]
AGENT = [("_invoke_run", LIBRARY + "torch/distributed/elastic/agent/server/api.py", 9)]
WRAPPER = [("Popen.wait", STANDARD + "subprocess.py", 10), ("<module>", "/home/launch.py", 1)]
STEP = [("step", "/home/train.py", 15), MAIN]


@pytest.fixture
def start(shell, tmp_path):
    (tmp_path / "job.py").write_text(JOB)

    def start(variables, ready):
        pid = shell(f"{variables} exec {sys.executable} -S job.py").pid
        deadline = time.monotonic() + 60
        while not (tmp_path / f"ready-{ready}").exists():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return pid

    return start


def test_one_rank_leads_to_the_others_and_their_workers_and_to_no_variable(start):
    launch = f"WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT={os.getpid()}"
    writer = start(f"{launch} RANK=0 DO=spin", "spin")
    start(f"{launch} RANK=1 DO=fetch", "worker")
    start(f"{launch}0 RANK=2 DO=hide", "hide")
    found = inspect_job(ProbeRequest([writer], {}, True), "")
    assert [(it.who, it.doing, it.state) for it in found.stacks] == [
        ("a worker of rank 1", "is in decode (job.py:5)", "sleeping"),
        ("rank 0", "is in spin (job.py:7)", "computing"),
        ("rank 1", "waits for a child process in fetch (job.py:9)", "sleeping"),
    ]
    assert "hunter2" not in json.dumps(asdict(found))
    assert (found.problems, psutil.Process(writer).status()) == ((), "running")


def test_a_paused_process_is_read_and_stays_as_it_was(start):
    process = psutil.Process(start("DO=spin", "spin"))
    process.suspend()
    (group,) = inspect_job(ProbeRequest([process.pid], {}, True), "").stacks
    assert (group.who, group.state, process.status()) == ("the job", "paused", "stopped")


def test_a_refusal_says_what_would_permit_it(start, program):
    request = ProbeRequest([start("DO=hide", "hide")], {}, True)
    code = f"from monitor.jobs.inspection import *; print(inspect_job({request}, '').lines)"
    powerless = (
        [] if os.geteuid() else [program("setpriv"), "--bounding-set=-all", "--inh-caps=-all"]
    )
    said = subprocess.check_output([*powerless, sys.executable, "-c", code], text=True)
    assert "(sleeping): it is not permitted. To permit it" in said
    assert "CAP_SYS_PTRACE" in said


@pytest.mark.parametrize(
    ("processes", "place"),
    [
        (
            [
                (1, 0, None, AGENT),
                *((10 + n, 1, n, LOAD if n == 1 else BACKWARD) for n in range(4)),
            ],
            "Rank 1 is in load_batch (train.py:11); ranks 0, 2 and 3 wait in backward",
        ),
        (
            [(10 + n, 1, n, LOAD if n == 70 else STEP) for n in range(100)],
            "Rank 70 is in load_batch (train.py:11); "
            "ranks 0, 1, 2, 3 and 95 more are in step (train.py:15)",
        ),
        (
            [
                *[(10, 1, 0, BACKWARD), (20, 10, 0, WORKER), (11, 1, 1, FOR_DATA)],
                *[(21, 11, 1, WORKER), (22, 11, 1, READ + WORKER)],
            ],
            "A data loader worker of rank 1 is in read (spec.py:7), under __getitem__ (data.py:8); "
            "rank 1 waits for data in <module> (train.py:20)",
        ),
        (
            [(10, 1, 0, BACKWARD), (20, 10, 0, READ + WORKER), (11, 1, 1, LOAD)],
            "Rank 1 is in load_batch (train.py:11); rank 0 waits in backward",
        ),
        (
            [(1, 0, None, WRAPPER), (10, 1, 0, BACKWARD), (11, 1, 1, BACKWARD)],
            "Ranks 0 and 1 wait in backward; "
            "process 1 waits for a child process in <module> (launch.py:1)",
        ),
        (
            [(10, 1, 0, BACKWARD), (11, 1, 0, LOAD)],
            "Process 11 is in load_batch (train.py:11); process 10 waits in backward",
        ),
    ],
)
def test_the_one_that_holds_up_the_others_leads(processes, place):
    stacks = [ProcessStack(*ids, "sleeping", frames, "") for *ids, frames in processes]
    assert Inspection(stacks=group_stacks([NodeState("node", 1, stacks, [])])).place == place


def test_a_second_probe_is_not_taken_for_a_rank(start):
    start("JOB_MARK=7 SLURM_PROCID=0 DO=spin", "spin")
    other = [sys.executable, "-c", "import time; time.sleep(60)", "monitor.jobs.probe"]
    with subprocess.Popen(other, env={"JOB_MARK": "7", "SLURM_PROCID": "0"}) as probe:
        found = inspect_job(ProbeRequest([], {"JOB_MARK": "7"}, True), "")
        probe.kill()
    assert [group.ranks for group in found.stacks] == [(0,)]
