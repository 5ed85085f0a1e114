"""No file can hold up the others, and a loop that is stuck shows."""

import os
import threading
import time
from collections import Counter
from types import SimpleNamespace

import pytest

from monitor.daemon import scheduler, view
from monitor.daemon.intake import intake
from monitor.daemon.runs.reading import poll
from monitor.sources.chunk import CHUNK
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


def stuck_cycle(harness):
    thread = threading.Thread(target=harness.fleet.reading.run_cycle)
    thread.start()
    harness.hook.wait(lambda: harness.fleet.reading.hung(0.2))
    return thread


def test_a_hung_read_delays_no_other_run_and_is_reported(harness, hang, monkeypatch):
    monkeypatch.setattr(intake, "_HUNG_SECONDS", 0.2)
    slow = harness.write("a.log", *HEALTHY[:50])
    harness.write("b.log", *HEALTHY[:50])
    harness.start().write("a.log", *HEALTHY[50:60])
    answer = hang(slow)
    thread = stuck_cycle(harness)
    harness.write("b.log", FATAL)
    assert harness.cycle().save().sent() == [("b", "crash", "firing")]
    assert harness.view.healthy()
    assert harness.view.status().problems[0].text == "logs/a.log: the file system does not answer"
    assert harness.cycle(310).sent()[1:] == [("a", "blind", "firing")]
    assert {run.name for run in harness.fleet.reading.finish(60, 60)} == {"a"}
    answer.set()
    thread.join()
    harness.hook.wait(lambda: harness.cycle(2).sent()[2:] == [("a", "blind", "resolved")])
    assert harness.runs()["a"].records == 60


def test_health_fails_while_the_loop_makes_no_progress(harness, hang, monkeypatch):
    monkeypatch.setattr(view, "STUCK_SECONDS", 0.1)
    harness.configure(interval=0.01)
    log = harness.write("a.log", *HEALTHY[:50])
    harness.start().write("a.log", HEALTHY[50])
    answer = hang(log)
    thread = stuck_cycle(harness)
    harness.cycle(0)
    assert not harness.view.healthy()
    answer.set()
    thread.join()
    harness.hook.wait(lambda: harness.cycle(0).view.healthy())


def test_a_dead_file_system_takes_only_some_threads(monkeypatch):
    monkeypatch.setattr(scheduler, "_HUNG", 0)
    answer, visited = threading.Event(), []

    class Item:
        def __init__(self, group):
            self.group = group

        def poll(self, draining):
            visited.append(self.group)
            answer.wait(120 if self.group == "dead" else 0)
            return scheduler.Backlog.NOTHING

    cycles = scheduler.FairScheduler(lambda item, draining: item.poll(draining))
    for group in ["dead"] * 100 + ["alive"]:
        cycles.add(Item(group))
    for count in range(1, 9):
        threading.Thread(target=cycles.run_cycle).start()
        while len(visited) < count:
            time.sleep(0.001)
    cycles.run_cycle()
    assert visited == ["dead"] * 8 + ["alive"]
    assert len(cycles.hung(0)) == 100
    answer.set()


def test_a_backlog_delays_no_other_run(harness):
    harness.write("b.log", *HEALTHY[:50])
    harness.write("a.log", b"starting\n")
    harness.start().write("a.log", (b"noise " * 170 + b"\n") * (CHUNK // 64))
    slow, lags = harness.fleet.runs["a"], []

    def watched(run, draining):
        if run is not slow:
            return poll(run, draining)
        lags.append((slow.report().lag_bytes, harness.runs()["b"].status))
        if len(lags) == 3:  # The interval is over, and the scheduler starts the next cycle.
            harness.write("b.log", FATAL)
            harness.fleet.reading.run_cycle()
            lags.append((slow.report().lag_bytes, harness.runs()["b"].status))
        return poll(run, draining)

    harness.fleet.reading._poll = watched
    assert harness.cycle().sent() == [("b", "crash", "firing")]
    lag, status = lags[3]
    assert (lag > 10 * CHUNK, status) == (True, "crashed")
    assert harness.cycle().runs()["a"].lag_bytes == 0


def test_a_backlog_gets_its_share_though_the_other_polls_never_let_up(monkeypatch):
    clock, polls = SimpleNamespace(now=0.0), Counter()
    monkeypatch.setattr(scheduler, "time", SimpleNamespace(monotonic=lambda: clock.now))
    fair = scheduler.FairScheduler(lambda item, draining: item.poll(draining))

    class Item:
        group = 0

        def __init__(self, backlog):
            self.backlog = backlog

        def poll(self, draining):
            clock.now += 0.01
            polls[self.backlog] += 1
            if polls.total() % 50 == 0:
                fair.end_cycle()
            return self.backlog

    for _ in range(600):
        fair.add(Item(scheduler.Backlog.NOTHING))
    for _ in range(12):
        fair.run_cycle()
    fair.add(Item(scheduler.Backlog.HISTORY))
    for _ in range(40):
        polls.clear()
        fair.run_cycle()
    assert 8 <= polls[scheduler.Backlog.HISTORY] <= 17


def test_an_item_that_is_added_anew_is_never_polled_twice_at_once():
    polls = []

    def poll(item, draining):
        polls.append(item)
        if len(polls) == 1:  # The next cycle begins meanwhile.
            cycles.run_cycle()
        return scheduler.Backlog.NOTHING

    class Item:
        group = 0

    cycles, item = scheduler.FairScheduler(poll), Item()
    cycles.add(item)
    cycles.remove(item)
    cycles.add(item)
    cycles.run_cycle()
    assert polls == [item]
