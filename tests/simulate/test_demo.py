"""`runvitals demo`, as a user runs it."""

import os
import re
import socket
import subprocess
import threading

import httpx
import psutil
import pytest

from tests.support.receivers import Slack

HEADLINES = ("Stall", "Throughput drop", "KL blow-up", "Reward collapse", "Overflow streak")


@pytest.fixture
def demo(runvitals, tmp_path):
    """Gives the arguments for `subprocess`. Afterwards, the demo must have left no file behind."""

    def arguments(*options, listen="127.0.0.1:0", **variables):
        return {
            "args": [runvitals, "demo", "--listen", listen, *options],
            "env": os.environ | {"TMPDIR": str(tmp_path), "COLUMNS": "100"} | variables,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "encoding": "utf-8",
        }

    yield arguments
    assert list(tmp_path.iterdir()) == []


def test_five_jobs_fail_one_finishes_and_nobody_real_is_paged(demo, tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with Slack() as slack:
        variables = {"RUNVITALS_SLACK": slack.url, "XDG_STATE_HOME": str(home)}
        done = subprocess.run(**demo("--speed", "20", **variables), timeout=120)
    assert list(home.rglob("*.json")) == []
    assert done.returncode == 0, done.stdout
    assert "These trainers are simulated" in done.stdout
    assert [name for name in HEADLINES if f"{name} (" not in done.stdout] == []
    assert "Rank 1 is in load_batch (train.py:" in done.stdout
    assert "ranks 0, 2 and 3 are in all_reduce" in done.stdout
    assert "Reward function unit_tests fell" in done.stdout
    assert "Resolved: Throughput drop" in done.stdout
    assert "simulated/sft-llama has finished" in done.stdout
    assert "healthy, and no alert; finished" in done.stdout
    assert slack.requests == []


def test_it_can_keep_running_and_takes_its_daemon_with_it(demo):
    with subprocess.Popen(**demo("--speed", "200", "--keep-running")) as process:
        deadline = threading.Timer(120, process.kill)  # Reading its output has no timeout.
        deadline.start()
        try:
            lines = iter(process.stdout)
            page = next(
                found[1] for line in lines if (found := re.match("Status page: (.+)", line))
            )
            stalls = (line for line in lines if "Stall (critical)" in line)
            assert [next(stalls), next(stalls)]
            ranks = psutil.Process(process.pid).children()
            runs = httpx.get(f"{page}/api/v1/runs", trust_env=False, timeout=30).json()["runs"]
        finally:
            process.terminate()
            process.communicate()
            deadline.cancel()
    assert [run["labels"]["simulated"] for run in runs] == ["true"] * 6
    assert len(ranks) >= 4
    assert psutil.wait_procs(ranks, timeout=10)[1] == []
    assert process.returncode == 0
    with pytest.raises(httpx.ConnectError):
        httpx.get(page, trust_env=False)


def test_a_port_in_use_gets_one_clear_line(demo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        done = subprocess.run(**demo(listen=address), timeout=120)
    (line,) = done.stdout.splitlines()
    assert done.returncode == 2
    assert address in line
