"""What a file holds when first seen sets baselines, and only what is still wrong is sent."""

from tests.support.runs import COLLAPSE, FATAL, HEALTHY, TRACEBACK

MONTH = 30 * 86400
FIRING, RESOLVED = ("a", "reward_collapse", "firing"), ("a", "reward_collapse", "resolved")


def test_last_months_logs_page_nobody(rig, caplog):
    rig.write("a.log", *COLLAPSE[:140], age=MONTH)
    rig.write("b.log", *HEALTHY[:50], FATAL, age=MONTH)
    rig.write("c.log", *HEALTHY[:50], TRACEBACK, age=MONTH)
    rig.write("d.log", *HEALTHY[:50], age=MONTH)
    rig.write("e.log", b"nothing that looks like training\n" * 99, age=MONTH)
    rig.start().turn(3600).turn(3600).save().start().turn(3600)
    shown = {name: run.incidents[0].kind for name, run in rig.runs().items()}
    assert shown == {"a": "reward_collapse", "b": "crash", "c": "crash", "d": "stall", "e": "blind"}
    assert all(run.dormant for run in rig.runs().values())
    assert "b: 1 alert was not sent, being history; --replay sends all" in caplog.text
    rig.turn(2 * 86400).turn()
    assert (rig.runs(), rig.sent()) == ({}, [])


def test_an_old_log_that_is_moved_in_later_is_history_too(rig):
    rig.start().write("a.log", *COLLAPSE[:140], FATAL, age=7200)
    assert rig.turn().runs()["a"].status == "crashed"
    assert rig.sent() == []


def test_only_what_is_still_wrong_is_sent(rig):
    rig.write("a.log", *COLLAPSE[:140])
    rig.write("b.log", *COLLAPSE[:250])
    assert rig.start().sent() == [FIRING]
    assert not rig.runs()["a"].dormant
    assert [each.end_reason for each in rig.runs()["b"].incidents] == ["recovered"]
    rig.write("a.log", *COLLAPSE[140:250])
    assert rig.turn().sent() == [FIRING, RESOLVED]


def test_history_sets_the_baseline(rig):
    rig.write("a.log", *COLLAPSE[:99], age=MONTH)
    rig.start().write("a.log", *COLLAPSE[99:140])
    assert rig.turn().sent() == [FIRING]


def test_a_file_that_is_born_under_our_eyes_has_no_history(rig):
    rig.start().write("a.log", *COLLAPSE[:250])
    assert rig.turn().sent() == [FIRING, RESOLVED]


def test_a_requeued_job_does_not_page_for_its_old_crash(rig):
    rig.write("a.log", *HEALTHY[:80], FATAL, age=MONTH)
    rig.start().write("a.log", b"loading the model\n")
    rig.turn().turn(120).write("a.log", *HEALTHY[50:70])
    assert rig.turn().turn().sent() == []
    assert (rig.runs()["a"].attempts, rig.runs()["a"].dormant) == (2, False)
    rig.write("a.log", FATAL)
    assert rig.turn().sent() == [("a", "crash", "firing")]


def test_replay_sends_it_all_and_only_once(rig):
    rig.write("a.log", *COLLAPSE[:250], age=MONTH)
    rig.configure(runs=[{"paths": ["logs"], "detectors": {"stall": {"enabled": False}}}])
    assert rig.start().save().sent() == []
    assert rig.start(replay=True).save().sent() == [FIRING, RESOLVED]
    assert rig.start(replay=True).sent() == [FIRING, RESOLVED]


def test_both_ages_are_settable(rig):
    rig.configure(history={"older_than_seconds": 10_000, "send_within_seconds": 20_000})
    rig.write("a.log", *HEALTHY[:50], FATAL, age=15_000)
    rig.write("b.log", *HEALTHY[:50], FATAL, age=25_000)
    rig.start().write("c.log", *HEALTHY[:50], FATAL, *HEALTHY[50:60], age=7200)
    crashes = [(run, status) for run, kind, status in rig.turn().sent() if kind == "crash"]
    assert crashes == [("a", "firing"), ("c", "firing"), ("c", "resolved")]
