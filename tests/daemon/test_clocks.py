"""Neither a step of the wall clock nor the daemon's own absence says anything of a run."""

import threading
import time
from datetime import datetime, timedelta

import pytest

from monitor.daemon.periodic import PeriodicJobs
from monitor.daemon.runs.reading import note_pause
from tests.support.runs import FATAL, HEALTHY, TRACEBACK

HOUR, DAY = 3600, 86400
STALL = [("a", "stall", "firing")]


def train(harness, first, last, pace=31):
    for step in HEALTHY[first:last]:
        harness.write("a.log", step)
        harness.cycle(pace)


@pytest.mark.parametrize("step", [-3 * DAY, -HOUR, HOUR, 3 * DAY])
@pytest.mark.parametrize("restart", [False, True])
def test_a_stall_is_timed_across_a_step_and_dated_by_the_wall(harness, step, restart):
    train(harness.start(), 0, 10)
    harness.step_clock(step).cycle().cycle()
    if restart:
        harness.save().start()
    assert harness.sent() == []
    assert harness.cycle(900).sent() == STALL
    [stall] = harness.runs()["a"].incidents
    assert stall.started_at == pytest.approx(time.time(), abs=60)
    assert stall.summary.startswith(("No new step for 16 min", "No new step for 17 min"))


def test_what_is_shown_and_sent_follows_a_step(harness, hook):
    train(harness.start(), 0, 10)
    before = harness.runs()["a"].last_step_at
    assert harness.step_clock(DAY).runs()["a"].last_step_at == before + DAY
    harness.write("a.log", FATAL)
    harness.cycle(1).sent()
    started = datetime.fromisoformat(hook.alerts()[0]["startsAt"])
    assert started.timestamp() == pytest.approx(time.time(), abs=600)


def test_a_step_back_while_the_daemon_is_down_delays_no_stall(harness):
    train(harness.start(), 0, 10)
    harness.save().kill()
    assert harness.step_clock(-DAY).start().cycle(900).sent() == STALL


def test_a_step_forward_does_not_turn_a_survived_error_into_a_crash(harness):
    train(harness.start(), 0, 10)
    harness.write("a.log", TRACEBACK)
    harness.cycle(1).step_clock(HOUR).cycle(1)
    train(harness, 10, 15, pace=1)
    assert harness.sent() == []


def test_a_new_log_is_news_though_its_server_missed_the_step(harness):
    harness.start().step_clock(DAY)
    harness.write("a.log", *HEALTHY[:20], FATAL, age=DAY)
    assert harness.cycle().sent() == [("a", "crash", "firing")]


@pytest.mark.parametrize("absence", ["restart", "pause"])
def test_our_absence_is_not_the_pace(harness, absence):
    train(harness.start(), 0, 10)
    for first in (10, 20):
        harness.save()._ahead += HOUR
        harness.write("a.log", *HEALTHY[first : first + 5])
        if absence == "restart":
            harness.start()
        else:
            note_pause(harness.fleet.runs["a"], HOUR)
            harness.cycle(0)
        train(harness, first + 5, first + 10)
    assert harness.cycle(900).sent() == STALL


def test_a_run_is_read_before_it_can_expire(harness):
    train(harness.start(), 0, 10)
    harness.save()._ahead += 2 * DAY
    harness.write("a.log", *HEALTHY[10:20])
    run = harness.fleet.runs["a"]
    harness.intake.clean_up()
    assert harness.cycle().fleet.runs == {"a": run}
    assert harness.cycle(2 * DAY).fleet.runs == {}


@pytest.mark.parametrize("step", [-HOUR, 3650 * DAY])
def test_periodic_jobs_go_on_after_a_step_and_after_a_fault(monkeypatch, hook, caplog, step):
    calls, lead = threading.Semaphore(0), [0]

    class SteppedDatetime(datetime):
        @classmethod
        def now(cls, tz=None):
            return datetime.now(tz) + timedelta(seconds=lead[0])

    def failing():
        if lead[0]:
            calls.release()
        raise KeyError("ours")

    for module in ("apscheduler.schedulers.base", "monitor.daemon.periodic"):
        monkeypatch.setattr(f"{module}.datetime", SteppedDatetime)
    jobs = PeriodicJobs(2)
    jobs.add(failing, 0.01)
    jobs.start()
    try:
        hook.wait(lambda: "KeyError: 'ours'" in caplog.text)
        lead[0] = step
        assert all(calls.acquire(timeout=60) for _ in range(10))
    finally:
        jobs.stop()


def reminded(harness):
    harness.outbox.tick()
    return len(harness.sent()) - 1


@pytest.mark.parametrize("step", [-4 * DAY, 4 * DAY])
@pytest.mark.parametrize("restart", [False, True])
def test_a_step_neither_brings_a_reminder_nor_delays_one(harness, step, restart):
    receiver = {"type": "webhook", "url": harness.hook.url, "remind_seconds": 600}
    harness.configure(receivers=[receiver])
    harness.start().write("a.log", *HEALTHY[:20], FATAL)
    assert reminded(harness.cycle()) == 0
    assert reminded(harness.step_clock(step).cycle(300)) == 0
    if restart:
        assert reminded(harness.save().start()) == 0
    assert reminded(harness.cycle(301)) == 1


@pytest.mark.parametrize("restart", [False, True])
def test_a_step_forward_drops_no_message(harness, restart):
    harness.start().write("a.log", *HEALTHY[:20], FATAL)
    harness.cycle().outbox.tick()
    harness.step_clock(4 * DAY)
    if restart:
        harness.start()
    harness.outbox.tick()
    assert harness.sent()[:1] == [("a", "crash", "firing")]
