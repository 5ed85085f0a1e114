"""What a file holds when first seen sets baselines, and only what is still wrong is sent."""

from tests.support.runs import COLLAPSE, FATAL, HEALTHY, TRACEBACK

MONTH = 30 * 86400
FIRING, RESOLVED = ("a", "reward_collapse", "firing"), ("a", "reward_collapse", "resolved")


def test_last_months_logs_page_nobody(harness, caplog):
    harness.write("a.log", *COLLAPSE[:140], age=MONTH)
    harness.write("b.log", *HEALTHY[:50], FATAL, age=MONTH)
    harness.write("c.log", *HEALTHY[:50], TRACEBACK, age=MONTH)
    harness.write("d.log", *HEALTHY[:50], age=MONTH)
    harness.write("e.log", b"nothing that looks like training\n" * 99, age=MONTH)
    harness.start().cycle(3600).cycle(3600).save().start().cycle(3600)
    shown = {name: run.incidents[0].kind for name, run in harness.runs().items() if run.incidents}
    assert shown == {"a": "reward_collapse", "b": "crash", "c": "crash", "d": "stall"}
    assert all(run.dormant for run in harness.runs().values())
    assert "b: 1 alert was not sent, being history; --replay sends all" in caplog.text
    harness.cycle(2 * 86400).cycle()
    assert (harness.runs(), harness.sent()) == ({}, [])


def test_an_old_log_that_is_moved_in_later_is_history_too(harness):
    harness.start().write("a.log", *COLLAPSE[:140], FATAL, age=7200)
    assert harness.cycle().runs()["a"].status == "crashed"
    assert harness.sent() == []


def test_only_what_is_still_wrong_is_sent(harness):
    harness.write("a.log", *COLLAPSE[:140])
    harness.write("b.log", *COLLAPSE[:250])
    assert harness.start().sent() == [FIRING]
    assert not harness.runs()["a"].dormant
    assert [each.end_reason for each in harness.runs()["b"].incidents] == ["recovered"]
    harness.write("a.log", *COLLAPSE[140:250])
    assert harness.cycle().sent() == [FIRING, RESOLVED]


def test_history_sets_the_baseline(harness):
    harness.write("a.log", *COLLAPSE[:99], age=MONTH)
    harness.start().write("a.log", *COLLAPSE[99:140])
    assert harness.cycle().sent() == [FIRING]


def test_a_file_that_is_born_under_our_eyes_has_no_history(harness):
    harness.start().write("a.log", *COLLAPSE[:250])
    assert harness.cycle().sent() == [FIRING, RESOLVED]


def test_a_requeued_job_does_not_page_for_its_old_crash(harness):
    harness.write("a.log", *HEALTHY[:80], FATAL, age=MONTH)
    harness.start().write("a.log", b"loading the model\n")
    harness.cycle().cycle(120).write("a.log", *HEALTHY[50:70])
    assert harness.cycle().cycle().sent() == []
    assert (harness.runs()["a"].attempts, harness.runs()["a"].dormant) == (2, False)
    harness.write("a.log", FATAL)
    assert harness.cycle().sent() == [("a", "crash", "firing")]


def test_replay_sends_it_all_and_only_once(harness):
    harness.write("a.log", *COLLAPSE[:250], age=MONTH)
    harness.configure(runs=[{"paths": ["logs"], "detectors": {"stall": {"enabled": False}}}])
    assert harness.start().save().sent() == []
    assert harness.start(replay=True).save().sent() == [FIRING, RESOLVED]
    assert harness.start(replay=True).sent() == [FIRING, RESOLVED]


def test_both_ages_are_settable(harness):
    harness.configure(history={"older_than_seconds": 10_000, "send_within_seconds": 20_000})
    harness.write("a.log", *HEALTHY[:50], FATAL, age=15_000)
    harness.write("b.log", *HEALTHY[:50], FATAL, age=25_000)
    harness.start().write("c.log", *HEALTHY[:50], FATAL, *HEALTHY[50:60], age=7200)
    crashes = [(run, status) for run, kind, status in harness.cycle().sent() if kind == "crash"]
    assert crashes == [("a", "firing"), ("c", "firing"), ("c", "resolved")]


def test_a_note_among_logs_is_no_fault_after_a_restart_either(harness):
    harness.start().write("notes.txt", b"nothing that looks like training\n" * 99)
    for step in HEALTHY[:30]:
        harness.write("a.log", step)
        harness.cycle(200)
    assert harness.save().start().cycle().sent() == []
    assert harness.runs()["notes"].incidents == []
