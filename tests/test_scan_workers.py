"""`scan` of many logs in several processes."""

import os
import signal
import subprocess

import psutil
import pytest

from monitor.errors import UserError
from monitor.scanner import scan_paths, workers
from tests.support.runs import steps
from tests.support.sweeps import lines, rewards

LARGE = 1 << 20


def test_several_processes_give_the_report_of_one(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "_BYTES_PER_PROCESS", 1)
    (tmp_path / "sweep").mkdir()
    for seed, top in enumerate([0.8, 0.8, 0.8, 0.8, 0.2]):
        (tmp_path / f"sweep/seed{seed}.jsonl").write_bytes(
            b"".join(lines(reward=rewards(seed, top)))
        )
    (tmp_path / "nan.log").write_bytes(b"".join(steps("megatron", 60, failure="nonfinite")))
    (tmp_path / "notes.log").write_text("nothing here\n")
    paths = [tmp_path, tmp_path / "missing.log"]
    one, three = (scan_paths(paths, series=True, explain=True, jobs=n) for n in (1, 3))
    assert {"nonfinite", "behind_siblings"} <= {i.kind for run in one.runs for i in run.incidents}
    assert one.errors
    assert one.ignored
    assert three.to_json() == one.to_json()


def test_the_runs_are_shared_out_and_their_progress_is_added_up():
    seen, (ready, go) = [], os.pipe()

    def read(index, on_read):
        on_read(LARGE)
        os.read(ready, 1)
        return index, os.getpid()

    def progress(done, total):
        seen.append((done, total))
        if done == total:
            os.write(go, b"go")

    results = workers.read_each(read, [LARGE, LARGE], 2, progress)
    assert [index for index, _ in results] == [0, 1]
    assert len({os.getpid(), *(pid for _, pid in results)}) == 3
    assert seen[-1] == (2 * LARGE, 2 * LARGE)


def test_small_logs_are_read_in_the_one_process():
    assert workers.read_each(lambda *_: os.getpid(), [1000] * 9, 8, None) == [os.getpid()] * 9


def test_a_killed_worker_is_an_error_that_says_what_to_try():
    with pytest.raises(UserError, match="--jobs 1"):
        workers.read_each(lambda *_: os.kill(os.getpid(), signal.SIGKILL), [LARGE] * 2, 2, None)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_no_worker_outlives_the_command(runvitals, tmp_path, ending):
    for name in "ab":
        (tmp_path / f"{name}.log").write_bytes(b"step 1 loss 2.5\n" * LARGE)
    command = [runvitals, "scan", "--jobs", "2", tmp_path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as scan:
        while scan.poll() is None and len(psutil.Process(scan.pid).children()) < 2:
            psutil.wait_procs([psutil.Process(scan.pid)], 0.02)
        scan.send_signal(ending)
        # The pipes close only when every process that holds them has ended.
        printed, _ = scan.communicate(timeout=60)
    assert scan.returncode in (130, -signal.SIGKILL)
    assert not printed
