"""How runs come, change and go."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from tensorboardX import SummaryWriter

from monitor.pipeline import Pipeline
from monitor.serve.metrics import render_metrics
from tests.support.runs import COLLAPSE, FATAL, HEALTHY, TRACEBACK, steps

CRASH = ("a", "crash", "firing")


@pytest.mark.parametrize("overwrite", [True, False])
def test_a_requeued_job_is_a_new_attempt_and_no_incident(rig, overwrite):
    log = rig.write("a.log", b"banner\n", *HEALTHY[:200])
    rig.start()
    if overwrite:
        log.write_bytes(b"")
    rig.write("a.log", b"banner\n", *steps(seed=1)[:250])
    run = rig.turn().runs()["a"]
    assert (run.attempts, run.records, run.incidents, rig.sent()) == (2, 450, [], [])


def test_logs_that_share_a_banner_are_runs_of_their_own(rig):
    banner = b"the same words in every job\n" * 100
    rig.start()
    for number in range(3):
        rig.write(f"{number}.log", banner)
    rig.turn()
    for number in range(3):
        rig.write(f"{number}.log", *HEALTHY[: 10 + number])
    assert [run.records for run in rig.turn().runs().values()] == [10, 11, 12]


def test_a_rotated_copy_in_a_watched_folder_is_no_second_run(rig):
    log = rig.write("a.log", *HEALTHY[:50])
    rig.start()
    for count, name in ((60, "a.log.1"), (70, "a-old.log")):
        log.rename(log.with_name(name))
        rig.turn().write("a.log", *HEALTHY[count - 10 : count])
        assert {name: run.records for name, run in rig.turn().runs().items()} == {"a": count}


def test_a_line_cut_by_rotation_is_whole_even_if_both_files_begin_alike(rig):
    log = rig.write("a.log", b"loss: 3 step: 1\nstep: 2 ")
    rig.start()
    log.rename(log.with_name("a.log.1"))
    rig.write("a.log", b"loss: 3 \nstep: 3 loss: 1\n")
    run = rig.turn().runs()["a"]
    assert (run.records, run.signals["loss"].count) == (3, 3)


def test_a_document_that_takes_over_from_a_rotated_one_is_read_from_its_start(rig):
    def document(count):
        return json.dumps([{"step": n, "loss": 2} for n in range(count)], indent=1).encode()

    log = rig.write("a.json", document(20))
    rig.start()
    log.rename(log.with_name("a.json.1"))
    rig.write("a.json", document(30))
    assert rig.turn().runs()["a"].records == 30


def test_a_jobs_output_and_errors_are_one_run(rig):
    rig.start().write("a.err", TRACEBACK)
    rig.write("a.out", *HEALTHY[:50])
    assert rig.turn().turn(90).sent() == [CRASH]
    assert rig.runs()["a"].paths == ["logs/a.out", "logs/a.err"]


def trainer_state(count):
    history = [json.loads(line) for line in HEALTHY[:count]]
    return json.dumps({"global_step": count, "log_history": history, "max_steps": 200}, indent=2)


def test_a_document_that_is_rewritten_counts_no_step_twice(rig):
    path = rig.write("a/trainer_state.json")
    rig.start()
    for count in (50, 100, 200):
        text = trainer_state(count)
        for part in ("", text[: len(text) // 3], text):
            path.write_text(part)
            rig.turn()
        assert rig.save().start().runs()["a"].records == count
    run = rig.runs()["a"]
    assert (run.attempts, run.status, rig.sent()) == (1, "finished", [])


def test_checkpoints_that_come_and_go_are_one_run(rig):
    rig.start()
    for count in range(20, 201, 20):
        rig.write(f"a/checkpoint-{count}/trainer_state.json", trainer_state(count).encode())
        rig.write(f"a/checkpoint-{count}/config.json", b"{}")
        shutil.rmtree(f"logs/a/checkpoint-{count - 40}", ignore_errors=True)
        assert {n: run.records for n, run in rig.turn(200).runs().items()} == {"a": count}
    run = rig.turn(700).runs()["a"]
    assert (run.attempts, run.status, len(run.paths), rig.sent()) == (1, "finished", 2, [])


def test_the_event_files_of_a_folder_are_one_run(rig):
    rig.start()
    for first, last in ((0, 90), (90, 140)):
        with SummaryWriter("logs/a", filename_suffix=f".{first}") as writer:
            for values in map(json.loads, COLLAPSE[first:last]):
                writer.add_scalar("train/reward", values["reward"], values["step"])
        rig.turn().save().start()
    assert (len(rig.runs()["a"].paths), rig.runs()["a"].records) == (2, 140)
    assert rig.sent() == [("a", "reward_collapse", "firing")]


def test_a_path_that_matches_nothing_goes_blind_until_it_does(rig, caplog):
    assert rig.start("logs/*.out").turn(100).sent() == []
    assert caplog.text.count("logs/*.out: no log file matches; still looking") == 1
    assert rig.turn(300).sent() == [("logs/*.out", "blind", "firing")]
    rig.write("a.out", *HEALTHY[:9])
    assert rig.turn().sent()[1:] == [("logs/*.out", "blind", "resolved")]
    assert (list(rig.runs()), rig.view.status().problems) == (["a"], [])


def test_a_file_without_steps_is_a_fault_if_it_grows_or_stands_alone(rig):
    words = b"nothing that looks like training\n" * 30
    rig.start("logs/sweep", "logs/other")
    for name in ("sweep/notes.txt", "sweep/growing.log", "other/alone.log"):
        rig.write(name, words)
    for step in HEALTHY[:8]:
        rig.write("sweep/a.log", step)
        rig.write("sweep/growing.log", words)
        rig.turn(60)
    assert sorted(rig.sent()) == [("alone", "blind", "firing"), ("growing", "blind", "firing")]


def test_a_log_that_is_deleted_in_mid_run_is_finished_and_then_missed(rig):
    rig.write("a.log", *HEALTHY[:50])
    rig.start().write("a.log", *HEALTHY[50:60]).unlink()
    assert rig.turn().turn().turn().turn(300).sent() == [("a", "blind", "firing")]
    assert rig.runs()["a"].records == 60


def test_a_finished_log_may_be_deleted(rig):
    log = rig.write("a.log", *steps("transformers", 30))
    rig.write("b.log", *steps("transformers", 30))
    rig.start()
    log.unlink()
    assert list(rig.turn().turn().turn(700).runs()) == ["b"]
    assert rig.sent() == []


@pytest.mark.parametrize(("seconds", "statuses"), [(60, []), (400, ["firing", "resolved"])])
def test_a_time_without_permission_is_named_and_loses_nothing(rig, monkeypatch, seconds, statuses):
    def refuse(path, *arguments):
        raise PermissionError(13, "Permission denied")

    rig.write("a.log", *HEALTHY[:50])
    rig.start()
    with monkeypatch.context() as patch:  # File modes do not stop root, who may run the tests.
        patch.setattr(os, "open", refuse)
        rig.turn().turn(seconds).write("a.log", *HEALTHY[50:60])
        (problem,) = rig.view.status().problems
        assert problem.text == "logs/a.log: Permission denied"
    assert rig.turn().runs()["a"].records == 60
    assert rig.sent() == [("a", "blind", status) for status in statuses]


def test_a_fault_of_ours_blinds_one_run_and_stops_no_other(rig, monkeypatch, caplog):
    feed = Pipeline.feed
    monkeypatch.setattr(
        Pipeline,
        "feed",
        lambda self, file, *rest: 1 / 0 if "b" in file else feed(self, file, *rest),
    )
    rig.start().write("a.log", *HEALTHY[:9], FATAL)
    rig.write("b.log", *HEALTHY[:9])
    assert rig.turn().turn(400).sent() == [CRASH, ("b", "blind", "firing")]
    assert caplog.text.count("b: a fault in runvitals") == 1


def test_old_runs_expire_from_memory_metrics_and_disk(rig):
    rig.configure(retention_seconds=5000)
    rig.start().write("a.log", *HEALTHY[:50], FATAL)
    assert rig.turn().turn(4000).runs().keys() == {"a"}
    assert rig.turn(1100).sent() == [CRASH, ("a", "crash", "resolved")]
    assert rig.turn().save().runs() == rig.fleet.followed == {}
    assert b'run="a"' not in render_metrics(rig.view.runs(), rig.view.status(), True, 0)
    with closing(sqlite3.connect("state/state.db")) as db:
        assert [line for line in db.iterdump() if line.startswith("INSERT")] == []


def test_a_run_that_expired_comes_back_when_its_log_grows(rig):
    rig.start().write("a.log", *HEALTHY[:20], FATAL, *HEALTHY[20:50])
    sent = rig.turn().turn(90_000).turn().sent()
    assert rig.runs() == {}
    rig.write("a.log", *HEALTHY[50:60], FATAL)
    assert rig.turn().sent() == [*sent, CRASH]


def test_past_the_limit_idle_runs_make_room_and_the_rest_is_reported(rig):
    rig.configure(max_runs_per_path=2)
    for name, age in (("old", 9000), ("older", 9900), ("b", 0)):
        rig.write(f"{name}.log", *HEALTHY[:9], age=age)
    assert list(rig.start().runs()) == ["b", "old"]
    rig.write("c.log", *HEALTHY[:9])
    assert list(rig.turn().runs()) == ["b", "c"]
    assert rig.view.status().problems == []
    rig.write("d.log", *HEALTHY[:9])
    assert list(rig.turn().runs()) == ["b", "c"]
    assert rig.turn(310).sent() == [("logs", "blind", "firing")]
    assert "raise max_runs_per_path" in rig.view.status().problems[0].text
    assert "d" in rig.reload(max_runs_per_path=4).turn().runs()


def test_new_thresholds_and_labels_keep_the_baseline(rig, hook, caplog):
    rig.write("a.log", *COLLAPSE[:99])
    rig.start()
    entry = {"paths": ["logs"], "detectors": {"reward_collapse": {"severity": "warning"}}}
    rig.reload(runs=[entry], labels={"team": "rl"}).write("a.log", *COLLAPSE[99:140])
    assert rig.turn().sent() == [("a", "reward_collapse", "firing")]
    assert {"severity": "warning", "team": "rl"}.items() <= hook.alerts()[0]["labels"].items()
    assert "reading the log again" not in caplog.text


def test_a_key_that_is_mapped_later_is_read_from_the_start(rig):
    rig.write("a.log", *(line.replace(b'"reward"', b'"zork"') for line in COLLAPSE[:140]))
    assert rig.start().sent() == []
    rig.reload(runs=[{"paths": ["logs"], "signals": {"reward": "zork"}}])
    assert rig.runs()["a"].signals["reward"].count == rig.runs()["a"].records == 140
    assert rig.sent() == [("a", "reward_collapse", "firing")]


def test_a_detector_that_is_switched_off_closes_its_incident(rig):
    rig.write("a.log", *COLLAPSE[:140])
    rig.start().reload(runs=[{"paths": ["logs"], "detectors": {"reward_collapse": {"enabled": 0}}}])
    assert [status for _, _, status in rig.sent()] == ["firing", "resolved"]


def test_what_is_made_of_each_file_is_said_once_and_before_its_alerts(rig, caplog):
    rig.start().write("a.log", *HEALTHY[:9], FATAL)
    rig.write("b.log")
    rig.write("c.log", b'{"zork": 1, "frob": 2}\n' * 3)
    rig.turn().turn().turn()
    said = [line for line in caplog.messages if line[1] == ":"]
    assert [line.split(";")[0].split(" (")[0] for line in sorted(said, key=lambda x: x[0])] == [
        "a: logs/a.log: read as jsonl",
        "a: FIRING crash",
        "b: logs/b.log: empty so far",
        "c: logs/c.log: no training step recognised so far",
    ]
    assert "it has the keys zork, frob" in caplog.text
