import json
import os
import sys
import time

from monitor.jobs.processes import OpenFiles, ProcessScanner, is_gone, pid_scope, scan, still_open
from monitor.jobs.writers import RunFiles, RunWriters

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
    own = [each for each in index.files(writer.process) if each.path.startswith(str(tmp_path))]
    assert {os.path.basename(each.path): each.console for each in own} == {
        "train.log": True,
        "events": False,
    }
    assert index.ancestors(writer.process)[0].pid == os.getpid()


def test_the_trainer_behind_tee_writes_its_file(shell, tmp_path):
    shell(f"{WAIT} | tee train.log > /dev/null")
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
        return until(lambda: scanner.refresh() or writers.update(files, scanner))

    assert state_after_restart(pid_scope()) == "gone"
    assert state_after_restart("another") == "unseen"
