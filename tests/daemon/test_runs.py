"""How runs come, change and go."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest
from tensorboardX import SummaryWriter

from monitor.pipeline.pipeline import Pipeline
from monitor.serve.metrics import render_metrics
from tests.support.runs import COLLAPSE, FATAL, HEALTHY, TRACEBACK, steps

CRASH = ("a", "crash", "firing")


@pytest.mark.parametrize("overwrite", [True, False])
def test_a_requeued_job_is_a_new_attempt_and_no_incident(harness, overwrite):
    log = harness.write("a.log", b"banner\n", *HEALTHY[:200])
    harness.start()
    if overwrite:
        log.write_bytes(b"")
    harness.write("a.log", b"banner\n", *steps(seed=1)[:250])
    run = harness.cycle().runs()["a"]
    assert (run.attempts, run.records, run.incidents, harness.sent()) == (2, 450, [], [])


def test_logs_that_share_a_banner_are_runs_of_their_own(harness):
    banner = b"the same words in every job\n" * 100
    harness.start()
    for number in range(3):
        harness.write(f"{number}.log", banner)
    harness.cycle()
    for number in range(3):
        harness.write(f"{number}.log", *HEALTHY[: 10 + number])
    assert [run.records for run in harness.cycle().runs().values()] == [10, 11, 12]


def test_a_rotated_copy_in_a_watched_folder_is_no_second_run(harness):
    log = harness.write("a.log", *HEALTHY[:50])
    harness.start()
    for count, name in ((60, "a.log.1"), (70, "a-old.log")):
        log.rename(log.with_name(name))
        harness.cycle().write("a.log", *HEALTHY[count - 10 : count])
        assert {name: run.records for name, run in harness.cycle().runs().items()} == {"a": count}


def test_a_line_cut_by_rotation_is_whole_even_if_both_files_begin_alike(harness):
    log = harness.write("a.log", b"loss: 3 step: 1\nstep: 2 ")
    harness.start()
    log.rename(log.with_name("a.log.1"))
    harness.write("a.log", b"loss: 3 \nstep: 3 loss: 1\n")
    run = harness.cycle().runs()["a"]
    assert (run.records, run.signals["loss"].count) == (3, 3)


def test_a_document_that_takes_over_from_a_rotated_one_is_read_from_its_start(harness):
    def document(count):
        return json.dumps([{"step": n, "loss": 2} for n in range(count)], indent=1).encode()

    log = harness.write("a.json", document(20))
    harness.start()
    log.rename(log.with_name("a.json.1"))
    harness.write("a.json", document(30))
    assert harness.cycle().runs()["a"].records == 30


def test_a_jobs_output_and_errors_are_one_run(harness):
    harness.start().write("a.err", TRACEBACK)
    harness.write("a.out", *HEALTHY[:50])
    assert harness.cycle().cycle(90).sent() == [CRASH]
    assert harness.runs()["a"].paths == ["logs/a.out", "logs/a.err"]


def trainer_state(count):
    history = [json.loads(line) for line in HEALTHY[:count]]
    return json.dumps({"global_step": count, "log_history": history, "max_steps": 200}, indent=2)


def test_a_document_that_is_rewritten_counts_no_step_twice(harness):
    path = harness.write("a/trainer_state.json")
    harness.start()
    for count in (50, 100, 200):
        text = trainer_state(count)
        for part in ("", text[: len(text) // 3], text):
            path.write_text(part)
            harness.cycle()
        assert harness.save().start().runs()["a"].records == count
    run = harness.runs()["a"]
    assert (run.attempts, run.status, harness.sent()) == (1, "finished", [])


def test_checkpoints_that_come_and_go_are_one_run(harness):
    harness.start()
    for count in range(20, 201, 20):
        harness.write(f"a/checkpoint-{count}/trainer_state.json", trainer_state(count).encode())
        harness.write(f"a/checkpoint-{count}/config.json", b"{}")
        shutil.rmtree(f"logs/a/checkpoint-{count - 40}", ignore_errors=True)
        assert {n: run.records for n, run in harness.cycle(200).runs().items()} == {"a": count}
    run = harness.cycle(700).runs()["a"]
    assert (run.attempts, run.status, len(run.paths), harness.sent()) == (1, "finished", 2, [])


def test_the_event_files_of_a_folder_are_one_run(harness):
    harness.start()
    for first, last in ((0, 90), (90, 140)):
        with SummaryWriter("logs/a", filename_suffix=f".{first}") as writer:
            for values in map(json.loads, COLLAPSE[first:last]):
                writer.add_scalar("train/reward", values["reward"], values["step"])
        harness.cycle().save().start()
    assert (len(harness.runs()["a"].paths), harness.runs()["a"].records) == (2, 140)
    assert harness.sent() == [("a", "reward_collapse", "firing")]


def test_a_path_that_matches_nothing_goes_blind_until_it_does(harness, caplog):
    assert harness.start("logs/*.out").cycle(100).sent() == []
    assert caplog.text.count("logs/*.out: no log file matches; still looking") == 1
    assert harness.cycle(300).sent() == [("logs/*.out", "blind", "firing")]
    harness.write("a.out", *HEALTHY[:9])
    assert harness.cycle().sent()[1:] == [("logs/*.out", "blind", "resolved")]
    assert (list(harness.runs()), harness.view.status().problems) == (["a"], [])


def test_a_file_without_steps_is_a_fault_if_it_grows_or_stands_alone(harness):
    words = b"nothing that looks like training\n" * 30
    harness.start("logs/sweep", "logs/other")
    for name in ("sweep/notes.txt", "sweep/growing.log", "other/alone.log"):
        harness.write(name, words)
    for step in HEALTHY[:8]:
        harness.write("sweep/a.log", step)
        harness.write("sweep/growing.log", words)
        harness.cycle(60)
    assert sorted(harness.sent()) == [("alone", "blind", "firing"), ("growing", "blind", "firing")]


def test_a_log_that_is_deleted_in_mid_run_is_finished_and_then_missed(harness):
    harness.write("a.log", *HEALTHY[:50])
    harness.start().write("a.log", *HEALTHY[50:60]).unlink()
    assert harness.cycle().cycle().cycle().cycle(300).sent() == [("a", "blind", "firing")]
    assert harness.runs()["a"].records == 60


def test_a_finished_log_may_be_deleted(harness):
    log = harness.write("a.log", *steps("transformers", 30))
    harness.write("b.log", *steps("transformers", 30))
    harness.start()
    log.unlink()
    assert list(harness.cycle().cycle().cycle(700).runs()) == ["b"]
    assert harness.sent() == []


@pytest.mark.parametrize(("seconds", "statuses"), [(60, []), (400, ["firing", "resolved"])])
def test_a_time_without_permission_is_named_and_loses_nothing(
    harness, monkeypatch, seconds, statuses
):
    def refuse(path, *arguments, **keywords):
        raise PermissionError(13, "Permission denied")

    harness.write("a.log", *HEALTHY[:50])
    harness.start()
    with monkeypatch.context() as patch:  # File modes do not stop root, who may run the tests.
        patch.setattr(os, "open", refuse)
        harness.cycle().cycle(seconds).write("a.log", *HEALTHY[50:60])
        (problem,) = harness.view.status().problems
        assert problem.text == "logs/a.log: Permission denied"
    assert harness.cycle().runs()["a"].records == 60
    assert harness.sent() == [("a", "blind", status) for status in statuses]


def test_a_fault_of_ours_blinds_one_run_and_stops_no_other(harness, monkeypatch, caplog):
    feed = Pipeline.feed
    monkeypatch.setattr(
        Pipeline,
        "feed",
        lambda self, file, *rest: 1 / 0 if "b" in file else feed(self, file, *rest),
    )
    harness.start().write("a.log", *HEALTHY[:9], FATAL)
    harness.write("b.log", *HEALTHY[:9])
    assert harness.cycle().cycle(400).sent() == [CRASH, ("b", "blind", "firing")]
    assert caplog.text.count("b: a fault in runvitals") == 1


def test_old_runs_expire_from_memory_metrics_and_disk(harness):
    harness.configure(retention_seconds=5000)
    harness.start().write("a.log", *HEALTHY[:50], FATAL)
    assert harness.cycle().cycle(4000).runs().keys() == {"a"}
    assert harness.cycle(1100).sent() == [CRASH, ("a", "crash", "resolved")]
    assert harness.cycle().save().runs() == harness.fleet.followed == {}
    assert b'run="a"' not in render_metrics(harness.view.runs(), harness.view.status(), True, 0)
    with closing(sqlite3.connect("state/state.db")) as db:
        tables = [line.split('"')[1] for line in db.iterdump() if line.startswith("INSERT")]
        assert tables == ["clock", "outbox_history"]  # Only its alert outlives it.


def test_a_run_that_expired_comes_back_when_its_log_grows(harness):
    harness.start().write("a.log", *HEALTHY[:20], FATAL, *HEALTHY[20:50])
    sent = harness.cycle().cycle(90_000).cycle().sent()
    assert harness.runs() == {}
    harness.write("a.log", *HEALTHY[50:60], FATAL)
    assert harness.cycle().sent() == [*sent, CRASH]


def test_past_the_limit_idle_runs_make_room_and_the_rest_is_reported(harness):
    harness.configure(max_runs_per_path=2)
    for name, age in (("old", 9000), ("older", 9900), ("b", 0)):
        harness.write(f"{name}.log", *HEALTHY[:9], age=age)
    assert list(harness.start().runs()) == ["b", "old"]
    harness.write("c.log", *HEALTHY[:9])
    assert list(harness.cycle().runs()) == ["b", "c"]
    assert harness.view.status().problems == []
    harness.write("d.log", *HEALTHY[:9])
    assert list(harness.cycle().runs()) == ["b", "c"]
    assert harness.cycle(310).sent() == [("logs", "blind", "firing")]
    assert "raise max_runs_per_path" in harness.view.status().problems[0].text
    assert "d" in harness.reload(max_runs_per_path=4).cycle().runs()


def test_new_thresholds_and_labels_keep_the_baseline(harness, hook, caplog):
    harness.write("a.log", *COLLAPSE[:99])
    harness.start()
    entry = {"paths": ["logs"], "detectors": {"reward_collapse": {"severity": "warning"}}}
    harness.reload(runs=[entry], labels={"team": "rl"}).write("a.log", *COLLAPSE[99:140])
    assert harness.cycle().sent() == [("a", "reward_collapse", "firing")]
    assert {"severity": "warning", "team": "rl"}.items() <= hook.alerts()[0]["labels"].items()
    assert "reading the log again" not in caplog.text


def test_a_key_that_is_mapped_later_is_read_from_the_start(harness):
    harness.write("a.log", *(line.replace(b'"reward"', b'"zork"') for line in COLLAPSE[:140]))
    assert harness.start().sent() == []
    harness.reload(runs=[{"paths": ["logs"], "signals": {"reward": "zork"}}])
    assert harness.runs()["a"].signals["reward"].count == harness.runs()["a"].records == 140
    assert harness.sent() == [("a", "reward_collapse", "firing")]


def test_a_detector_that_is_switched_off_closes_its_incident(harness):
    harness.write("a.log", *COLLAPSE[:140])
    harness.start().reload(
        runs=[{"paths": ["logs"], "detectors": {"reward_collapse": {"enabled": 0}}}]
    )
    assert [status for _, _, status in harness.sent()] == ["firing", "resolved"]


def test_what_is_made_of_each_file_is_said_once_and_before_its_alerts(harness, caplog):
    harness.start().write("a.log", *HEALTHY[:9], FATAL)
    harness.write("b.log")
    harness.write("c.log", b'{"zork": 1, "frob": 2}\n' * 3)
    harness.cycle().cycle().cycle()
    said = [line for line in caplog.messages if line[1] == ":"]
    assert [line.split(";")[0].split(" (")[0] for line in sorted(said, key=lambda x: x[0])] == [
        "a: logs/a.log: read as jsonl",
        "a: FIRING crash",
        "b: logs/b.log: empty so far",
        "c: logs/c.log: no training step recognised so far",
    ]
    assert "it has the keys zork, frob" in caplog.text
