import json
import os
import shlex
import signal
import sys
import time

import pytest

from monitor.daemon.job_files import JobFiles
from monitor.jobs import exits
from monitor.jobs.news import JobNews
from monitor.jobs.processes import OpenFiles, ProcessScanner, is_gone, pid_scope, scan, still_open
from monitor.jobs.writers import RunFiles, RunWriters

pytestmark = pytest.mark.slow

WAIT = f"{sys.executable} -S -c 'import time; time.sleep(60)'"


def until(condition):
    deadline = time.monotonic() + 20
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def trainers(path):
    return [each for each in scan().writers(str(path)) if not each.process.is_wrapper]


def test_writers_are_told_from_readers_and_consoles_from_other_files(shell, tmp_path):
    (tmp_path / "input").touch()
    job = shell(f"exec {WAIT} > train.log 3>> events 4< input")
    with (tmp_path / "train.log").open("a"):  # We are no writer ourselves.
        [writer] = until(lambda: trainers(tmp_path / "train.log"))
    assert writer.process.pid == job.pid
    index = scan()
    assert [each.console for each in index.writers(str(tmp_path / "events"))] == [False]
    assert (writer.console, index.writers(str(tmp_path / "input"))) == (True, [])
    assert index.parent(writer.process).pid == os.getpid()


def test_the_ranks_of_a_job_are_one_launch_and_two_jobs_are_two(shell, tmp_path):
    for name, port in (("a0", 1), ("a1", 1), ("b0", 2)):
        shell(f"LOCAL_RANK={name[1]} MASTER_PORT={port} {WAIT} > {name}.log; true")
    ranks = [
        until(lambda n=name: trainers(tmp_path / f"{n}.log"))[0] for name in ("a0", "a1", "b0")
    ]
    index = scan()
    first, second, other = (index.launcher(each.process) for each in ranks)
    assert first == second != other


def test_a_driver_that_holds_its_jobs_console_open_does_not_split_the_job(shell, tmp_path):
    job = f"exec {WAIT} 3> metrics.csv"
    driver = (
        f"import subprocess; subprocess.run(['bash', '-c', {job!r}], stdout=open('a.log', 'w'))"
    )
    shell(f"exec {sys.executable} -c {shlex.quote(driver)}")
    paths = [tmp_path / "a.log", tmp_path / "metrics.csv"]
    until(lambda: [len(trainers(path)) for path in paths] == [2, 1])
    files = JobFiles()
    files.see(scan(), {str(path): path.stat().st_ino for path in paths})
    assert len({files._writers[str(path)].id for path in paths}) == 1


def test_jobs_of_one_rank_each_are_two_launches(shell, tmp_path):
    for name in "ab":
        shell(f"LOCAL_RANK=0 WORLD_SIZE=1 MASTER_PORT=1 {WAIT} > {name}.log; true")
    jobs = [until(lambda n=name: trainers(tmp_path / f"{n}.log"))[0] for name in "ab"]
    assert len({scan().launcher(each.process) for each in jobs}) == 2


@pytest.mark.parametrize("between", ["", "| grep loss | sed s/a/b/"])
def test_the_trainer_behind_tee_writes_its_file(shell, tmp_path, between):
    shell(f"{WAIT} {between} | tee train.log > /dev/null")
    [writer] = until(lambda: trainers(tmp_path / "train.log"))
    assert writer.console
    assert still_open(writer)


def test_a_copy_is_no_writer(shell, tmp_path):
    shell("exec dd of=copy.log status=none")
    until((tmp_path / "copy.log").exists)
    assert scan().writers(str(tmp_path / "copy.log")) == []


def test_a_zombie_is_gone_and_so_is_a_process_whose_id_was_used_again(shell, tmp_path):
    job = shell(f"exec {WAIT} > train.log")
    [writer] = until(lambda: trainers(tmp_path / "train.log"))
    assert not is_gone(writer.process)
    assert is_gone(writer.process._replace(started=writer.process.started - 1))
    job.kill()
    until(lambda: is_gone(writer.process))
    assert not still_open(writer)


def test_a_file_in_a_container_is_known_by_its_inode(shell, tmp_path):
    shell(f"exec {WAIT} > train.log")
    [writer] = until(lambda: trainers(tmp_path / "train.log"))
    index = OpenFiles([writer._replace(path="/logs/train.log", inode=7, same_mounts=False)])
    assert index.writers("/mnt/job/train.log", 7)
    assert not index.writers("/logs/train.log", 8)


def test_nothing_is_scanned_until_it_is_asked_for():
    scanner = ProcessScanner()
    scanner.refresh()
    assert scanner.latest.taken_at == 0
    asked = time.monotonic()
    scanner.request()
    scanner.refresh()
    assert scanner.latest.taken_at >= asked


def test_writers_of_another_boot_or_namespace_prove_nothing(shell, tmp_path):
    job = shell(f"exec {WAIT} > train.log")
    [writer] = until(lambda: trainers(tmp_path / "train.log"))
    job.kill()
    job.wait()
    files, scanner = RunFiles([(writer.path, writer.inode)], time.time(), 1), ProcessScanner()

    def state_after_restart(scope):
        saved = {"scope": scope, "saw": [True, True], "writers": [writer]}
        writers = RunWriters(json.loads(json.dumps(saved)))
        return until(lambda: scanner.refresh() or writers.update(files, scanner)).state

    assert state_after_restart(pid_scope()) == "gone"
    assert state_after_restart("another") == ""


def kernel_tells_statuses():
    return tuple(map(int, os.uname().release.split("-")[0].split(".")[:2])) >= (6, 15)


def ending(shell, tmp_path, command, count, steps_left, reaps=True):
    """The news of a job whose `count` trainers all end once they have been seen."""
    (tmp_path / "job.py").write_text(
        "import os, sys, time\n"
        "codes = [int(code) for code in sys.argv[1:]]\n"
        "code = codes[1] if codes[1:] and not os.fork() else codes[0]\n"
        "while not os.path.exists('end'): time.sleep(0.02)\n"
        "os._exit(code) if code >= 0 else os.kill(os.getpid(), -code)\n"
    )
    job = shell("exec > train.log; " + command.replace("JOB", f"{sys.executable} -S job.py"))
    until(lambda: len(trainers(tmp_path / "train.log")) == count)
    files = RunFiles([(str(tmp_path / "train.log"), 0)], time.time(), 1, steps_left)
    writers, scanner = RunWriters({}), ProcessScanner()

    def news():
        return scanner.refresh() or writers.update(files, scanner)

    until(lambda: news() and len(writers.pids()) == count)
    (tmp_path / "end").touch()
    if reaps:
        job.wait()
    return until(lambda: (latest := news()) and latest.is_ending and latest)


@pytest.mark.skipif(not kernel_tells_statuses(), reason="it needs Linux 6.15")
@pytest.mark.parametrize(
    ("command", "count", "steps_left", "status"),
    [
        ("exec JOB 0", 1, True, 0),
        ("JOB -9; true", 1, False, -9),
        ("JOB 0 & JOB 3 & JOB -15 & wait", 3, False, 3),
        ("JOB 0 & JOB -15 & wait", 2, True, -15),
        ("JOB 0 & JOB -15 & wait", 2, False, 0),
        ("sleep 60 & sleep 1; JOB 0; kill -9 $!", 1, False, 0),
        ("exec JOB 0 -9", 2, False, 0),
        ("exec JOB 0 -9", 2, True, -9),
    ],
)
def test_of_several_writers_the_worst_status_counts(
    shell, tmp_path, command, count, steps_left, status
):
    assert ending(shell, tmp_path, command, count, steps_left) == JobNews("exited", "", status)


@pytest.mark.skipif(not kernel_tells_statuses(), reason="it needs Linux 6.15")
@pytest.mark.parametrize(("goes_on", "state"), [(True, "alive"), (False, "exited")])
def test_a_helpers_failure_counts_only_if_its_trainer_takes_no_further_step(
    shell, tmp_path, monkeypatch, goes_on, state
):
    code = f"import os; os.system('exec ' + {WAIT!r}); input()"
    job = shell(f"exec {sys.executable} -S -c {shlex.quote(code)} > train.log")
    until(lambda: len(trainers(tmp_path / "train.log")) == 2)
    files = RunFiles([(str(tmp_path / "train.log"), 0)], time.time(), 1, steps_left=True)
    writers, scanner = RunWriters({}), ProcessScanner()
    until(lambda: scanner.refresh() or (writers.update(files, scanner) and writers.pids()[1:]))
    (helper,) = set(writers.pids()) - {job.pid}
    os.kill(helper, signal.SIGKILL)
    until(lambda: helper not in writers.pids())
    assert writers.update(files, scanner).state == "alive"
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    files = files._replace(step=2, modified_at=later) if goes_on else files
    assert writers.update(files, scanner).state == state


@pytest.mark.parametrize(
    ("reaps", "news"), [(True, JobNews("gone")), (False, JobNews("exited", "", 3))]
)
def test_an_older_kernel_tells_only_a_zombies_status(shell, tmp_path, monkeypatch, reaps, news):
    monkeypatch.setattr(exits, "_GET_INFO", 0xC040FF7F)  # It knows no such request.
    assert ending(shell, tmp_path, "exec JOB 3", 1, True, reaps) == news
