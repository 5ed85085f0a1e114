"""Logs that are read again, as after an upgrade, and logs that are written again."""

import errno
import gzip

import pytest

from monitor.core import snapshot
from monitor.core.events import ErrorLogged
from monitor.history.records import last_report
from monitor.sources import reread
from monitor.sources.follower import Follower
from monitor.sources.rotated import Neighbours
from tests.support.eventful_job import EventfulJob
from tests.support.job_files import content
from tests.support.runs import COLLAPSE, FATAL, HEALTHY, TRACEBACK


@pytest.fixture
def upgrade(harness, monkeypatch):
    def start():
        monkeypatch.setattr(snapshot, "version", lambda: "next")
        return harness.start().cycle(1)

    return start


def heard(harness):
    return [(kind, status) for _, kind, status in harness.sent()]


def ids(hook):
    return [alert["fingerprint"] for alert in hook.alerts()]


def test_a_stall_goes_on_though_its_log_chatters(harness, hook, upgrade):
    harness.start().write("a.log", *HEALTHY[:50])
    harness.cycle().cycle(2000).write("a.log", b"waiting for the workers\n")
    harness.cycle(1).save()
    assert upgrade().runs()["a"].status == "stalled"
    assert heard(harness) == [("stall", "firing")]
    harness.write("a.log", HEALTHY[50])
    assert heard(harness.cycle(1)) == [("stall", "firing"), ("stall", "resolved")]
    assert len(set(ids(hook))) == 1


@pytest.mark.parametrize("is_dead", [False, True])
def test_an_upgrade_keeps_the_time_that_a_run_has_worked_and_lost(harness, upgrade, is_dead):
    def train(steps):
        for at in range(0, len(steps), 10):
            harness.write("a.log", *steps[at : at + 10], age=-100)
            harness.cycle(100)

    def figures():
        harness.parts.historian.write(seconds=60, is_last=True)
        run = harness.runs()["a"]
        assert last_report(harness.parts.historian.folders, run.id).lost_seconds == run.lost_seconds
        return run.attempts, run.started_at, run.run_seconds, run.lost_seconds

    harness.start()
    train([*HEALTHY[:59], FATAL])
    train([*HEALTHY[:39], FATAL if is_dead else HEALTHY[39]])
    attempts, _, _, lost = before = figures()
    assert (attempts, lost > 400) == (2, True)
    harness.save()
    upgrade()
    assert figures() == pytest.approx(before, abs=2)
    if not is_dead:
        train([*HEALTHY[40:49], FATAL])
        assert figures()[-1] == pytest.approx(lost + 500, abs=100)


def test_a_log_that_is_deleted_during_an_upgrade_is_missed_if_it_was_in_training(harness, upgrade):
    harness.start().write("a.log", *HEALTHY[:50])
    harness.write("done.log", *HEALTHY[:50], b"Training finished\n")
    harness.write("notes.log", b"nothing to see\n")
    harness.cycle().cycle(10).save()
    before = harness.sent()
    for name in ("a.log", "done.log", "notes.log"):
        (harness.folder / "logs" / name).unlink()
    upgrade()
    for _ in range(4):
        harness.cycle(400)
    assert harness.sent()[len(before) :] == [("a", "blind", "firing")]


def test_a_crash_that_no_log_shows_goes_on(harness, upgrade):
    harness.start().write("a.log", *HEALTHY[:50])
    harness.cycle().fleet.runs["a"].observe(ErrorLogged(cause="node_failure", fatal=True))
    harness.cycle(1)
    assert upgrade().cycle(20_000).runs()["a"].status == "crashed"
    assert heard(harness) == [("crash", "firing")]
    harness.write("a.log", *HEALTHY[50:55])
    # The second cycle is sure to bring a tick of the clock, which must not open it again.
    assert heard(harness.cycle(3).cycle(10)) == [("crash", "firing"), ("crash", "resolved")]


@pytest.mark.parametrize("compressed", [False, True])
def test_rotated_copies_are_read_again_too(harness, upgrade, compressed):
    log = harness.start().write("a.log", *COLLAPSE[:130])
    harness.cycle()
    copy = log.rename(log.with_name("a.log.1"))
    harness.write("a.log", *COLLAPSE[130:140])
    harness.cycle().save()
    if compressed:
        harness.write("a.log.1.gz", gzip.compress(copy.read_bytes()), age=60)
        copy.unlink()
    assert upgrade().runs()["a"].records == 140
    assert heard(harness) == [("reward_collapse", "firing")]


def test_a_long_rotation_does_not_cut_the_reading_again_short(harness, upgrade, monkeypatch):
    def rotating(*arguments):
        raise BlockingIOError(errno.EAGAIN, "It is being rotated")

    log = harness.start().write("a.log", *COLLAPSE[:130])
    harness.cycle()
    log.rename(log.with_name("a.log.1"))
    harness.write("a.log", *COLLAPSE[130:140])
    harness.cycle().save()
    with monkeypatch.context() as patch:
        patch.setattr(reread, "Neighbours", rotating)
        upgrade()
    assert harness.cycle(1).runs()["a"].records == 140
    assert heard(harness) == [("reward_collapse", "firing")]


def test_an_incident_that_is_numbered_otherwise_keeps_its_id(harness, hook, upgrade):
    log = harness.start().write("a.log", *HEALTHY[:200])
    harness.cycle()
    log.write_bytes(b"")
    harness.write("a.log", *COLLAPSE[1:140])
    (before,) = [each for each in harness.cycle().runs()["a"].incidents if each.is_alert]
    (after,) = [each for each in upgrade().runs()["a"].incidents if each.is_alert]
    assert (after.id, after.attempt, before.attempt) == (before.id, 1, 2)
    harness.write("a.log", *COLLAPSE[140:250])
    assert [status for _, status in heard(harness.cycle())] == ["firing", "resolved"]
    assert set(ids(hook)) == {before.id}


def test_a_new_incident_does_not_get_the_id_of_an_ended_one(harness, hook, upgrade):
    log = harness.start().write("a.log", content("", nan_from=30))
    harness.cycle()
    log.write_bytes(b"")
    harness.write("a.log", content("", seed=1, last=20))
    harness.cycle()
    upgrade().write("a.log", content("", seed=1, first=21, nan_from=30))
    assert [status for _, status in heard(harness.cycle())] == ["firing", "resolved", "firing"]
    assert len(set(ids(hook))) == 2


def test_a_crash_that_a_joined_run_got_over_is_not_sent_again(harness, upgrade):
    harness.start().write("a/train.log", content("", last=40), FATAL)
    harness.cycle().write("a/train.log", content("", first=41, last=80))
    harness.write("a/history.csv", content("history.csv", last=80))
    harness.cycle().cycle().save()
    run = upgrade().runs()["a/train"]
    assert (len(run.paths), run.status, run.attempts) == (2, "running", 1)
    assert heard(harness) == [("crash", "firing"), ("crash", "resolved")]


@pytest.mark.parametrize("name", ["a.log", "a.csv", "a/trainer_state.json"])
@pytest.mark.parametrize("first", [1, 21], ids=["from the start", "from a checkpoint"])
def test_the_nan_of_a_rerun_with_the_same_seed_is_sent(harness, name, first):
    log = harness.start().write(name, content(name, last=900))
    harness.cycle()
    log.write_bytes(b"")
    harness.write(name, content(name, first=first, last=60, nan_from=50))
    assert heard(harness.cycle(1).cycle(31)) == [("nonfinite", "firing")]


def test_a_log_that_is_copied_over_itself_sends_nothing_again(harness):
    text = b"".join(COLLAPSE[:250])
    log = harness.start().write("a.log", text)
    before = harness.cycle().sent()
    log.write_bytes(text[:1000])
    harness.cycle(2).cycle(2).write("a.log", text[1000:], COLLAPSE[250])
    run = harness.cycle(1).runs()["a"]
    assert (run.attempts, run.records, harness.sent()) == (1, 251, before)


@pytest.mark.parametrize("death", [FATAL, TRACEBACK], ids=["fatal", "traceback"])
@pytest.mark.parametrize("overwritten", [False, True])
def test_a_second_death_is_a_new_alert(harness, hook, death, overwritten):
    log = harness.start().write("a.log", *HEALTHY[:50], death)
    harness.cycle().cycle(600)
    if overwritten:
        log.write_bytes(b"")
    harness.write("a.log", b"a new job\n" if overwritten else b"Resuming from step 40\n", death)
    statuses = [status for _, status in heard(harness.cycle().cycle(600))]
    assert (statuses, len(set(ids(hook)))) == (["firing", "resolved", "firing"], 2)


def test_the_errors_of_other_ranks_are_the_same_death(harness):
    harness.start().write("a.log", *HEALTHY[:50], FATAL)
    harness.cycle().cycle(600).write("a.log", TRACEBACK, FATAL)
    assert heard(harness.cycle().cycle(600)) == [("crash", "firing")]


def test_a_job_that_is_run_again_at_once_and_dies_during_an_upgrade_has_died_twice(
    harness, upgrade
):
    harness.start().write("a.log", *HEALTHY[:50])
    harness.cycle().write("a.log", FATAL)
    harness.cycle(1).write("a.log").write_bytes(b"")
    harness.write("a.log", b"Another job\n", *HEALTHY[:80], FATAL)
    assert [status for *_, status in upgrade().sent()] == ["firing", "resolved", "firing"]


def test_an_old_failure_at_the_end_of_the_only_file_that_is_left_is_not_sent_again(
    harness, upgrade
):
    job = EventfulJob(harness.start().folder / "logs/job", joined=True, buffered=True)
    job.train(100)
    job.go_nan()
    harness.cycle()
    job.train(200)  # The table now ends with the NaN.
    assert [status for *_, status in harness.cycle().sent()] == ["firing", "resolved"]
    job.roll_back(200)
    assert len(upgrade().sent()) == 2


def test_a_rerun_dies_again_though_only_its_old_table_could_be_read_again(harness, upgrade):
    job = EventfulJob(harness.start().folder / "logs/job", joined=True, buffered=True)
    job.train(100)
    job.train(100)
    job.die()
    harness.cycle()
    job.table = None  # It has yet to be written anew.
    job.rerun()
    job.die()
    sent = upgrade().cycle().cycle(61).sent()
    assert [status for *_, status in sent] == ["firing", "resolved", "firing"]


def test_a_job_that_is_back_at_once_has_recovered_though_its_table_leads(harness):
    job = EventfulJob(harness.start().folder / "logs/job", joined=True, buffered=True)
    job.train(100)
    harness.cycle(1)
    job.rerun()
    harness.cycle(1)
    job.die()
    harness.cycle(1)
    job.train(93)
    job.train(3)
    assert [status for *_, status in harness.cycle(1).sent()] == ["firing", "resolved"]
    job.die()
    assert [status for *_, status in harness.cycle(1).sent()] == ["firing", "resolved", "firing"]


def write_after(monkeypatch, owner, method, log, text):
    """The log is written over just after the method's next call. Gives what is still to write."""
    called, texts = getattr(owner, method), [text]

    def call_and_write(*arguments):
        result = called(*arguments)
        while texts:
            log.write_text(texts.pop())
        return result

    monkeypatch.setattr(owner, method, call_and_write)
    return texts


def test_a_copy_that_begins_just_after_the_log_is_opened_sends_nothing_old(harness, monkeypatch):
    job = EventfulJob(harness.start().folder / "logs/job", joined=False)
    job.train(100)
    job.die()
    job.train(100)
    assert [status for *_, status in harness.cycle().sent()] == ["firing", "resolved"]
    job.train(1)
    whole = job.log.read_text()
    parts = write_after(monkeypatch, Follower, "_open", job.log, whole[:1000])
    harness.cycle(1).cycle(1)
    job.log.write_text(whole)
    assert (len(harness.cycle(1).cycle(1).sent()), parts) == (2, [])
    assert harness.runs()["job/train"].records == 201


def test_a_log_that_is_emptied_as_its_rollback_is_read_sends_nothing_old(harness, monkeypatch):
    job = EventfulJob(harness.start().folder / "logs/job", joined=False)
    job.train(60)
    job.go_nan()
    job.train(400)
    assert [status for *_, status in harness.cycle().sent()] == ["firing", "resolved"]
    job.roll_back(200)
    reruns = write_after(monkeypatch, Neighbours, "next_copy", job.log, "")
    harness.cycle(1)
    job.rerun()
    assert len(harness.cycle(1).cycle(1).sent()) == 2
    assert (reruns, harness.runs()["job/train"].last_step) == ([], 60)
