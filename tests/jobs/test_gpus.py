"""The real nvidia-ml-py, in the real probe, on a stand-in for the driver's library."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from monitor.jobs.inspection import inspect_job
from monitor.jobs.probe import ProbeRequest
from tests.support.receivers import Webhook

HOST = socket.gethostname()
LOST, HANGS = 15, -1


@pytest.fixture(scope="module")
def library(program, tmp_path_factory):
    folder, source = tmp_path_factory.mktemp("nvml"), Path(__file__).with_name("nvml.c")
    command = [program("gcc"), "-shared", "-fPIC", "-o", folder / "libnvidia-ml.so.1", source]
    subprocess.run(command, check=True)
    return folder


@pytest.fixture
def gpus(library, tmp_path, monkeypatch):
    """Sets them up, each as a line of nvml.c's file."""
    monkeypatch.setenv("LD_LIBRARY_PATH", f"{library}:{os.getenv('LD_LIBRARY_PATH', '')}")
    monkeypatch.setenv("FAKE_GPUS", str(tmp_path / "gpus"))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    return lambda *lines: (tmp_path / "gpus").write_text("\n".join(lines))


def seen(*pids):
    return [
        line.replace(f" on {HOST}", "")
        for line in inspect_job(ProbeRequest(pids, {}, True), "").gpus
    ]


def test_idle_throttled_and_faulty_gpus_of_the_job_are_named_and_no_others(gpus, shell):
    job = shell("exec cat").pid
    ours = [f"{job} 100 0x4 0 0", f"{job} 0 0x1 4 0", f"{job} 99 0x48 0 0", f"0 0 0 0 {LOST}"]
    gpus(*ours, f"{os.getpid()} 0 0x40 145 0", "0 0 0 0 0")
    assert seen(job) == [
        "GPU 1 has had uncorrectable memory errors",
        "GPU 2 is throttled by heat",
        "GPU 3 has fallen off the bus",
        "Idle: GPU 1. Busy or spinning: 2 of 3",
    ]


def test_sound_gpus_in_a_container_whose_ids_are_the_hosts(gpus, shell):
    gpus("9999998 97 0x4 0 0", "9999999 100 0 0 0")
    assert seen(shell("exec cat").pid) == [
        "No fault or throttling is reported on 2 GPUs",
        "The job's GPU utilisation is 97 to 100%",
    ]


def test_with_no_driver_nothing_is_said(shell):
    if Path("/proc/driver/nvidia").exists():
        pytest.skip("this machine has a driver")
    assert seen(shell("exec cat").pid) == []


@pytest.mark.parametrize(
    ("gpu", "said"),
    [
        ("0 0 0 230 0", f"GPU 1 on {HOST} needs a reset or a reboot"),
        (f"0 0 0 0 {HANGS}", f"The GPU driver on {HOST} does not answer"),
    ],
)
def test_a_crash_tells_of_the_gpus_that_the_job_could_use(gpus, runvitals, tmp_path, gpu, said):
    gpus("0 0 0 4 0", gpu)
    with Webhook() as hook:
        command = [runvitals, "run", "--listen=off", "--webhook", hook.url, "--", sys.executable]
        env = os.environ | {"CUDA_VISIBLE_DEVICES": "1"}
        subprocess.run([*command, "-c", "1 / 0"], cwd=tmp_path, env=env, capture_output=True)
        (alert,) = hook.alerts()
    assert said in alert["annotations"]["description"]
    assert "GPU 0" not in alert["annotations"]["description"]


def test_the_gpus_of_a_job_are_counted_while_it_trains(gpus, runvitals, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    gpus("9999998 97 0 0 0", "9999999 100 0 0 0", "0 0 0 0 0")
    counted = "grep -qs '\"gpus\": 2' runvitals-history/*.json"
    job = (
        f"for n in $(seq 600); do echo step $n loss 2.$n; {counted} && exit; sleep .1; done; false"
    )
    command = [runvitals, "run", "--listen", "off", "--", "sh", "-c", job]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True).returncode == 0
