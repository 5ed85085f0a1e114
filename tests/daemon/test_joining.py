"""Runs that are merged and split while they are watched."""

import itertools
import subprocess

import pytest

from monitor.jobs import processes
from tests.support.eventful_job import EventfulJob
from tests.support.job_files import content

TB = "a/tb/events.out.tfevents.1.host"
FILES = ["a/train.log", "a/history.csv", TB]


def write(harness, name, **options):
    harness.write(name, content(name, **options))


def kinds(harness):
    return [(kind, status) for _, kind, status in harness.sent()]


@pytest.mark.parametrize("order", list(itertools.permutations(FILES))[::2])
def test_a_failure_is_sent_once_in_whatever_order_the_files_come(harness, order):
    harness.start()
    for name in order:
        write(harness, name, nan_from=30)
        harness.cycle(31).cycle(1)
        assert kinds(harness) == [("nonfinite", "firing")]
    for _ in range(2):
        (run,) = harness.runs().values()
        assert (run.run, run.aliases, len(run.paths)) == ("a/train", ["a/history", "a/tb"], 3)
        assert harness.view.run("a/tb").run == "a/train"
        harness.save().start().cycle(1)
    assert kinds(harness) == [("nonfinite", "firing")]
    assert [row.name for row in harness.store.rows()] == ["a/train"]


def test_an_alert_ends_under_the_name_it_was_sent_with(harness):
    harness.start()
    write(harness, "a/history.csv", nan_from=30)
    harness.cycle()
    harness.write("a/train.log", b"")
    harness.cycle().cycle(1)
    harness.write(
        "a/history.csv",
        content("", first=41, last=200).replace(b"step ", b"").replace(b" | loss ", b","),
    )
    harness.cycle(1)
    assert harness.sent() == [("a/history", "nonfinite", each) for each in ("firing", "resolved")]


def test_runs_that_were_stored_apart_are_merged_with_nothing_sent_again(harness):
    harness.configure(join=False)
    harness.start()
    write(harness, "a/train.log", last=29)
    write(harness, TB, nan_from=30)
    harness.cycle().save()
    assert len(harness.runs()) == 2
    assert harness.sent() == [("a/tb", "nonfinite", "firing")]
    harness.configure()
    assert list(harness.start().cycle(1).runs()) == ["a/train"]
    assert harness.sent() == [("a/tb", "nonfinite", "firing")]


def test_no_joined_file_takes_the_name_of_another_run_at_a_restart(harness):
    write(harness, "one/a/history.csv", nan_from=30)
    paths = "logs/one", "logs/two"
    harness.start(*paths)
    for name in ("two/a/train.log", "two/a/history.csv"):
        write(harness, name, seed=1)
    before = {name: run.paths for name, run in harness.cycle().save().runs().items()}
    assert before.keys() == {"a/history", "a/train"}
    assert {name: run.paths for name, run in harness.start(*paths).runs().items()} == before
    assert kinds(harness.cycle().save()) == [("nonfinite", "firing")]


def test_a_second_trial_parts_the_first_from_the_console_log(harness):
    harness.write("nohup.out", b"starting\n")
    write(harness, "runs/t0/metrics.csv")
    assert list(harness.start().runs()) == ["nohup"]
    write(harness, "runs/t1/metrics.csv", seed=1, nan_from=30)
    runs = harness.cycle().cycle(1).runs()
    assert {name: run.records for name, run in runs.items()} == {
        "nohup": 0,
        "runs/t0/metrics": 40,
        "runs/t1/metrics": 40,
    }
    assert harness.sent() == [("runs/t1/metrics", "nonfinite", "firing")]


@pytest.mark.parametrize("by", ["mute", "route", "rule"])
def test_an_alias_works_wherever_a_name_does(harness, by):
    match = {"run": "a/hist*"}
    rules = "runs: [{match: {run: a/hist*}, detectors: {nonfinite: {enabled: false}}}]"
    (harness.folder / "rules.yaml").write_text(rules)
    settings = {
        "mute": {"mutes": [{"match": match, "until": "2999-01-01T00:00:00Z"}]},
        "route": {"receivers": [{"type": "webhook", "url": harness.hook.url, "match": match}]},
        "rule": {"rules": "rules.yaml"},
    }
    harness.configure(**settings[by])
    for job in "ab":
        write(harness, f"{job}/train.log", last=29)
    harness.start()
    harness.write("a/history.csv", b"step,loss\n")
    harness.cycle()
    for job in "ab":
        write(harness, f"{job}/train.log", first=30, nan_from=30)
    harness.cycle(1)
    assert harness.sent() == [("a/train" if by == "route" else "b/train", "nonfinite", "firing")]


def test_files_that_one_process_has_open_are_one_run(harness):
    console, table = harness.write("x/job.log", b"hello\n"), harness.write("y/adam.csv", b"a,b\n")
    assert len(harness.start().runs()) == 2
    with console.open("ab") as out, table.open("ab") as held:
        job = subprocess.Popen(["sleep", "60"], stdout=out, pass_fds=[held.fileno()])
    try:
        harness.fleet.processes.latest = processes.scan()
    finally:
        job.kill()
        job.wait()
    assert list(harness.cycle().runs()) == ["x/job"]


def test_a_table_that_is_first_flushed_after_a_crash_is_no_new_attempt(harness):
    job = EventfulJob(harness.start().folder / "logs/job", joined=True, buffered=True)
    job.train(100)
    job.die()
    harness.cycle()
    job.flush()
    assert harness.cycle(1).sent() == [("job/train", "crash", "firing")]
    assert harness.runs()["job/train"].attempts == 1
