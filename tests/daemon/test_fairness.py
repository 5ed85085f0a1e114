"""No file can hold up the others, and a loop that is stuck shows."""

import os
import threading
import time

import pytest

from monitor.daemon import fleet, scheduler, view
from monitor.tail.chunk import CHUNK
from tests.support.runs import FATAL, HEALTHY


@pytest.fixture
def hang(monkeypatch):
    """Makes reads of a file block, as on a hard NFS mount, until the event it gives is set."""
    inodes, answer, pread = set(), threading.Event(), os.pread

    def read(fd, *arguments):
        if os.fstat(fd).st_ino in inodes:
            answer.wait(120)
        return pread(fd, *arguments)

    def hang(path):
        inodes.add(path.stat().st_ino)
        return answer

    monkeypatch.setattr(os, "pread", read)
    yield hang
    answer.set()


def stuck_turn(rig):
    turn = threading.Thread(target=rig.fleet.reading.turn)
    turn.start()
    rig.hook.wait(lambda: rig.fleet.reading.hung(0.2))
    return turn


def test_a_hung_read_delays_no_other_run_and_is_reported(rig, hang, monkeypatch):
    monkeypatch.setattr(fleet, "_HUNG_SECONDS", 0.2)
    slow = rig.write("a.log", *HEALTHY[:50])
    rig.write("b.log", *HEALTHY[:50])
    rig.start().write("a.log", *HEALTHY[50:60])
    answer = hang(slow)
    turn = stuck_turn(rig)
    rig.write("b.log", FATAL)
    assert rig.turn().save().sent() == [("b", "crash", "firing")]
    assert rig.view.healthy()
    assert rig.view.status().problems[0].text == "logs/a.log: the file system does not answer"
    assert rig.turn(310).sent()[1:] == [("a", "blind", "firing")]
    assert {run.name for run in rig.fleet.reading.finish(60, 60)} == {"a"}
    answer.set()
    turn.join()
    rig.hook.wait(lambda: rig.turn(2).sent()[2:] == [("a", "blind", "resolved")])
    assert rig.runs()["a"].records == 60


def test_health_fails_while_the_loop_makes_no_progress(rig, hang, monkeypatch):
    monkeypatch.setattr(view, "STUCK_SECONDS", 0.1)
    rig.configure(interval=0.01)
    log = rig.write("a.log", *HEALTHY[:50])
    rig.start().write("a.log", HEALTHY[50])
    answer = hang(log)
    turn = stuck_turn(rig)
    rig.turn(0)
    assert not rig.view.healthy()
    answer.set()
    turn.join()
    rig.hook.wait(lambda: rig.turn(0).view.healthy())


def test_a_dead_file_system_takes_only_some_threads(monkeypatch):
    monkeypatch.setattr(scheduler, "_HUNG", 0)
    answer, visited = threading.Event(), []

    class Item:
        def __init__(self, group):
            self.group = group

        def visit(self, hurry):
            visited.append(self.group)
            answer.wait(120 if self.group == "dead" else 0)
            return scheduler.Backlog.NOTHING

    turns = scheduler.FairScheduler()
    for group in ["dead"] * 100 + ["alive"]:
        turns.add(Item(group))
    for count in range(1, 9):
        threading.Thread(target=turns.turn).start()
        while len(visited) < count:
            time.sleep(0.001)
    turns.turn()
    assert visited == ["dead"] * 8 + ["alive"]
    assert len(turns.hung(0)) == 100
    answer.set()


def test_a_backlog_delays_no_other_run(rig):
    rig.write("b.log", *HEALTHY[:50])
    rig.write("a.log", b"starting\n")
    rig.start().write("a.log", (b"noise " * 170 + b"\n") * (CHUNK // 64))
    slow, lags = rig.fleet.runs["a"], []
    visit = slow.visit

    def watched(hurry):
        lags.append((slow.report().lag_bytes, rig.runs()["b"].status))
        if len(lags) == 3:  # The interval is over, and the scheduler starts the next turn.
            rig.write("b.log", FATAL)
            rig.fleet.reading.turn()
            lags.append((slow.report().lag_bytes, rig.runs()["b"].status))
        return visit(hurry)

    slow.visit = watched
    assert rig.turn().sent() == [("b", "crash", "firing")]
    lag, status = lags[3]
    assert (lag > 10 * CHUNK, status) == (True, "crashed")
    assert rig.turn().runs()["a"].lag_bytes == 0
