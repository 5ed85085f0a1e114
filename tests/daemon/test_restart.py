"""After a kill, the daemon has its baselines, counters, open incidents and unsent messages."""

import gzip
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from monitor.core import snapshot
from tests.support.runs import COLLAPSE, FATAL, HEALTHY, steps

FIRING, RESOLVED = ("a", "reward_collapse", "firing"), ("a", "reward_collapse", "resolved")


def test_baselines_and_counters_outlive_the_lines_they_came_from(harness):
    text = steps("deepspeed-chat", failure="reward_collapse", onset=100)
    log = harness.write("a.log", *text[:99])
    overflows = harness.start().save().runs()["a"].overflows
    harness.kill()
    log.unlink()
    harness.write("a.log", *text[99:140])
    run = harness.start().runs()["a"]
    assert (run.records, run.attempts, run.overflows) == (140, 1, overflows)
    assert overflows > 0
    assert harness.sent() == [FIRING]


def test_an_open_incident_is_not_sent_again_and_ends_under_its_id(harness, hook, caplog):
    harness.start().write("a.log", *COLLAPSE[:140])
    assert harness.cycle().sent() == harness.start().sent() == [FIRING]
    assert caplog.text.count("a: still firing: reward_collapse") == 1
    harness.kill()
    harness.write("a.log", *COLLAPSE[140:250])
    assert harness.start().sent() == [FIRING, RESOLVED]
    assert len({alert["fingerprint"] for alert in hook.alerts()}) == 1
    assert harness.runs()["a"].incident_counts == {"reward_collapse": 1}


def test_unsent_messages_are_sent_after_a_restart(harness, hook):
    harness.start().write("a.log", *COLLAPSE[:250])
    harness.cycle().kill()
    assert hook.requests == []
    assert harness.start().sent() == [FIRING, RESOLVED]


def test_what_came_and_went_since_the_last_save_is_sent(harness):
    harness.start().write("a.log", *COLLAPSE[:10])
    harness.cycle().kill()
    harness.write("a.log", *COLLAPSE[10:250])
    assert harness.start().sent() == [FIRING, RESOLVED]


def test_a_line_cut_in_two_by_the_kill_is_whole(harness):
    harness.write("a.log", *HEALTHY[:50], HEALTHY[50][:30])
    harness.start().save().kill()
    harness.write("a.log", HEALTHY[50][30:])
    assert harness.start().runs()["a"].signals["reward"].count == 51


def test_a_log_renamed_out_of_the_pattern_while_down_is_finished(harness):
    harness.write("a.log", *HEALTHY[:50])
    harness.start("logs/*.log").save().kill()
    harness.write("a.log", *HEALTHY[50:60], FATAL).rename("logs/done.txt")
    assert harness.start("logs/*.log").runs()["a"].records == 60
    assert harness.sent() == [("a", "crash", "firing")]


def test_a_silence_that_began_before_the_restart_counts(harness):
    harness.start().write("a.log", *HEALTHY[:50])
    assert harness.cycle().cycle(1700).save().start().sent() == []
    assert harness.cycle(100).sent() == [("a", "stall", "firing")]


@pytest.mark.parametrize("cause", ["upgrade", "damage"])
def test_without_its_snapshot_the_log_is_read_again_and_nothing_is_sent_twice(
    harness, monkeypatch, caplog, cause
):
    harness.start().write("a.log", *COLLAPSE[:20], FATAL, *COLLAPSE[20:140])
    before = harness.cycle().sent()
    assert before == [("a", "crash", "firing"), ("a", "crash", "resolved"), FIRING]
    harness.kill()
    if cause == "upgrade":
        monkeypatch.setattr(snapshot, "version", lambda: "next")
    else:
        with closing(sqlite3.connect("state/state.db")) as db, db:
            db.execute("UPDATE runs SET snapshot = x'00'")
    assert harness.start().sent() == before
    assert "a: reading the log again" in caplog.text
    harness.write("a.log", *COLLAPSE[140:250])
    assert harness.cycle().sent() == [*before, RESOLVED]
    assert harness.runs()["a"].records == 250


@pytest.mark.parametrize("how", [os.rename, shutil.copy])
def test_an_upgrade_during_which_the_log_was_rotated_loses_nothing(harness, monkeypatch, how):
    log = harness.write("a.log", *COLLAPSE[:50])
    harness.start().save().kill()
    how(harness.write("a.log", *COLLAPSE[50:200]), "logs/a.log.1")
    log.write_bytes(b"".join(COLLAPSE[200:250]))
    monkeypatch.setattr(snapshot, "version", lambda: "next")
    assert harness.start().cycle().sent() == [FIRING, RESOLVED]
    assert {name: run.records for name, run in harness.runs().items()} == {"a": 250}


def test_another_log_that_got_the_inode_of_an_empty_one_is_not_taken_for_it(harness):
    log = harness.write("a.log")
    harness.start().save().kill()
    log.rename("logs/b.log")
    harness.write("b.log", *HEALTHY[:9])
    assert {name: run.records for name, run in harness.start().runs().items()} == {"a": 0, "b": 9}


def test_a_compressed_log_is_counted_once(harness):
    harness.start().write("a.log.gz", gzip.compress(b"".join(COLLAPSE[:140])))
    assert harness.cycle().save().start().runs()["a"].records == 140
    assert harness.sent() == [FIRING]


def test_a_run_that_is_no_longer_watched_is_closed_and_forgotten(harness):
    harness.start().write("a.log", *COLLAPSE[:140])
    assert harness.cycle().start("elsewhere").save().sent() == [FIRING, RESOLVED]
    assert "a" not in [row.name for row in harness.store.rows()]
