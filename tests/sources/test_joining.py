"""Which files are one run, in the layouts that people have."""

import os
import random
from pathlib import Path

import pytest

from monitor import scan
from monitor.settings.config import Config
from monitor.sources.discover import discover
from monitor.sources.joining.curves import LoggedValues
from monitor.sources.joining.parts import Part, kind_of
from monitor.sources.joining.rule import JoinRule, Launch
from tests.support.job_files import content, curve, wandb
from tests.support.runs import TRACEBACK

TB = "events.out.tfevents.1.host"
EMPTY = None
OTHER, RESUMED = {"seed": 1}, {"first": 31, "last": 70}

#: Each layout is its jobs. A job is its run's name and its files, with what differs in them.
LAYOUTS = {
    "the job's own folder": {
        "train": ["train.log", "run.log", "history.csv", f"runs/Dec25_vm/{TB}", wandb("a")],
    },
    "a folder for each job, with equal curves": {
        "x/a/train": ["x/a/train.log", "x/a/checkpoint-40/trainer_state.json", f"x/a/tb/{TB}"],
        "x/b/bert": ["x/b/bert.log", "x/b/metrics.csv", f"x/b/my-model/{TB}"],
        "x/c/metrics": ["x/c/metrics.csv"],
    },
    "an empty console log": {
        "a/train": [("a/train.log", EMPTY), f"a/tb/version_0/{TB}", "a/csv/version_0/metrics.csv"],
    },
    "a resume": {
        "train": [("train.log", EMPTY), f"tb/version_0/{TB}", (f"tb/version_1/{TB}", RESUMED)],
    },
    "a job that was started anew": {
        "tb/version_0": [(f"tb/version_0/{TB}", OTHER)],
        "train": ["train.log", f"tb/version_1/{TB}"],
    },
    "console logs side by side, with equal curves": {
        name: [f"{name}.log"] for name in ("adam", "sgd", "run1", "run2")
    },
    "tables that are named for two jobs, with equal curves": {
        "adam": ["adam.csv"],
        "sgd": ["sgd.jsonl"],
    },
    "a log and a table of another job": {"adam": ["adam.log"], "sgd": [("sgd.csv", OTHER)]},
    "a shared store": {"a": ["a.log"], "b": [("b.log", OTHER)], "sea-x": [wandb("x")]},
    "another job's table in a folder below": {
        "train": ["train.log"],
        "seed2/metrics": [("seed2/metrics.csv", OTHER)],
    },
    "a table with other values at the same steps": {
        "train": ["train.log"],
        "metrics": [("metrics.csv", OTHER)],
    },
    "a table that begins later, with other values": {
        "train": ["train.log"],
        "metrics": [("metrics.csv", OTHER | RESUMED)],
    },
    "a resume that takes some steps again, with other values": {
        "train": [
            ("train.log", EMPTY),
            f"tb/version_0/{TB}",
            (f"tb/version_1/{TB}", OTHER | RESUMED),
        ],
    },
    "a second job with the same seed": {"train": ["train.log"], "train2": ["train2.log"]},
    "a folder for each LoRA rank": {
        "rank_1/train": ["rank_1/train.log"],
        "rank_2/train": [("rank_2/train.log", OTHER)],
    },
    "submitit": {
        "77_0_log": ["77_0_log.out", ("77_0_log.err", EMPTY), ("77_1_log.out", OTHER)],
        "78_0_log": ["78_0_log.out", "78_1_log.out"],
    },
    "a log for each node": {"node1": ["node1.log", "node2.log"]},
    "a job for each GPU": {"gpu0": ["gpu0.log"], "gpu1": [("gpu1.log", OTHER)]},
    "a job for each GPU, and one has yet to step": {
        "gpu0": [("gpu0.log", EMPTY), "gpu1.log"],
        "gpu2": [("gpu2.log", OTHER)],
    },
    "two outputs are not output and errors": {
        "out": ["out.log", "err.log"],
        "output": [("output.log", OTHER)],
    },
    "a silent log does not join two jobs": {
        "nohup": [("nohup.out", EMPTY), "metrics.csv"],
        "tb": [(f"tb/{TB}", OTHER)],
    },
    "a sweep under one console log": {
        "console": ["console.log"],
        "tune/t0": [f"tune/t0/{TB}", "tune/t0/progress.csv"],
        "tune/t1": [(f"tune/t1/{TB}", OTHER), ("tune/t1/progress.csv", OTHER)],
    },
    "a sweep of tables": {
        "nohup": [("nohup.out", EMPTY)],
        "adam": ["adam.csv"],
        "sgd": [("sgd.csv", OTHER)],
    },
    "hydra": {"nohup": ["nohup.out", "outputs/2027-01-01/12-00-00/main.log"]},
    "hydra's multirun": {
        "nohup": ["nohup.out"],
        "multirun/0/main": ["multirun/0/main.log"],
        "multirun/1/main": [("multirun/1/main.log", OTHER)],
    },
    "torchrun": {
        "train": [
            ("train.log", EMPTY),
            *(
                (f"ranks/none_x/attempt_{attempt}/{rank}/{stream}.log", {"seed": rank})
                for attempt in (0, 1)
                for rank in (0, 1)
                for stream in ("stdout", "stderr")
            ),
        ],
    },
    "ranks with no console log": {
        "a/rank0": ["a/rank0.log", ("a/rank1.log", OTHER), f"a/tb/{TB}"],
        "b/rank8": ["b/rank8.log"],
        "b/rank16": [("b/rank16.log", OTHER)],
    },
    "mmengine": {
        "console": ["console.log", "w/20270101/20270101.log", f"w/20270101/vis_data/{TB}"],
    },
    "trackers with no console log": {
        "sea-a": [f"a/{wandb('a')}", "a/checkpoint-40/trainer_state.json", f"a/runs/x/{TB}"],
        "runs/one": [f"runs/one/{TB}"],
        "runs/two/metrics": ["runs/two/metrics.csv"],
    },
}


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(files):
    """Later files are newer."""
    names = []
    for file in files:
        name, options = (file, {}) if isinstance(file, str) else file
        path = Path("w", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"" if options is EMPTY else content(name, **options))
        names.append(str(path))
    for name in names:
        os.utime(name, (1e9 + len(list(Path("w").rglob("*"))),) * 2)
    return sorted(names)


def runs(*paths, **config):
    return {run.identity.name: sorted(run.files) for run in discover(paths, Config(**config))[0]}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_job_is_one_run(layout):
    jobs = {name: make(files) for name, files in LAYOUTS[layout].items()}
    assert runs("w") == jobs


def test_the_other_names_are_aliases():
    make(["train.log", "history.csv", wandb("a"), f"tb/train/{TB}.v2", f"tb/validation/{TB}.v2"])
    (run,), _ = discover(["w"], Config())
    console = "wandb/run-20270101_120000-a/files/output"
    assert run.identity.aliases == ("history", "sea-a", "tb", "tb/train", "tb/validation", console)


def test_joining_can_be_turned_off_and_named_files_stay_apart():
    files = make(["a/train.log", "a/history.csv"])
    make(["b/train.log", "b/history.csv"])
    assert set(runs(*files)) == {"train", "a/history"}
    assert len(runs("w", join=False)) == 4
    entry = {"paths": ["w/a"], "join": False}
    assert set(runs("w", runs=[entry])) == {"a/train", "a/history", "b/train"}


@pytest.mark.parametrize("glob", ["old", "old/", "w/x/old", "x/*/train.log", "**/old/*.log"])
def test_what_is_excluded_is_named(glob):
    make(["x/old/train.log", "new/train.log"])
    others = {}
    (run,), _ = discover(["w"], Config(exclude=[glob]), passed_over=others)
    assert (run.identity.name, list(others.values())) == ("new/train", [f"excluded by {glob}"])


def test_each_file_that_is_passed_over_has_a_reason():
    make(["model.pt", "checkpoint-1/notes.txt"])
    for name, data in {"a.log": b"#!/bin/sh\n", "go": b"#!/bin/sh\n", "x.dat": b"\x7fELF"}.items():
        Path("w", name).write_bytes(data)
    others = {}
    (run,), _ = discover(["w"], Config(), passed_over=others)
    assert run.files == ["w/a.log"]
    assert others == {
        "w/model.pt": "by its name, it holds weights, settings, code or data",
        "w/checkpoint-1/notes.txt": "part of a checkpoint",
        "w/go": "a script",
        "w/x.dat": "binary data",
    }


def joined(seeds, writers=None, consoles=()):
    """The rule alone, on parts that are named by their paths."""

    def curve_of(part):
        points = curve(seeds[part.name]) if seeds[part.name] is not EMPTY else []
        return LoggedValues(
            {("loss", step): loss for step, loss in points}, [step for step, _ in points]
        )

    parts = [Part(p, f"/w/{p}", kind_of(p, False), os.path.dirname(f"/w/{p}"), "/w") for p in seeds]
    random.Random(0).shuffle(parts)
    jobs = JoinRule(curve_of, writers or {}, consoles).join(parts)
    return sorted([part.name for part in job] for job in jobs)


def test_what_one_launch_has_open_is_one_job_but_a_sweep_is_not():
    files = {"x/a.log": EMPTY, f"y/t0/{TB}": 0}
    assert len(joined(files)) == 2
    assert joined(files, writers=dict.fromkeys(files, Launch(7, 0, 9))) == [list(files)]
    files[f"y/t1/{TB}"] = 1
    assert len(joined(files, writers=dict.fromkeys(files, Launch(7, 0, 9)))) == 3


def test_the_console_log_names_the_run_and_two_consoles_are_two_jobs():
    files = {"train.log": 0, "run.log": 0}
    assert joined(files) == [["train.log", "run.log"]]
    assert joined(files, consoles={"run.log"}) == [["run.log", "train.log"]]
    assert len(joined(files, consoles=set(files))) == 2


@pytest.mark.parametrize("files", [("rank0.log", "rank1.log"), ("train.log", "metrics.csv")])
def test_writers_that_lived_at_once_are_two_jobs_and_one_that_follows_may_resume(files):
    def count(second):
        writers = dict(zip(files, (Launch(7, 0, 9), second), strict=True))
        return len(joined(dict.fromkeys(files, 0), writers=writers))

    assert [count(each) for each in (Launch(8, 5, 9), Launch(7, 0, 9), Launch(8, 10, 20))] == [
        2,
        1,
        1,
    ]


def test_a_later_launch_with_other_values_at_the_same_steps_is_another_job():
    writers = {"train.log": Launch(7, 0, 9), "metrics.csv": Launch(8, 10, 20)}
    assert len(joined({"train.log": 0, "metrics.csv": 1}, writers)) == 2


def test_output_and_errors_of_two_launches_stay_apart():
    writers = {"a.out": Launch(7, 0, 9), "a.err": Launch(8, 5, 9)}
    assert len(joined(dict.fromkeys(writers, 0), writers)) == 2


def test_scan_reads_a_jobs_files_in_the_order_of_their_steps():
    saved = [(f"checkpoint-{at}/trainer_state.json", {"last": at}) for at in (20, 40)]
    make([(name, {"last": 90, "nan_from": 60}) for name in ("train.log", f"tb/{TB}")] + saved)
    with open("w/train.log", "ab") as log:
        log.write(TRACEBACK)
    (run,) = scan("w").runs
    alerts = [incident for incident in run.incidents if incident.is_alert]
    assert (run.status, run.attempts, run.last_step) == ("crashed", 1, 90)
    assert [(alert.kind, alert.active) for alert in alerts] == [
        ("nonfinite", True),
        ("crash", True),
    ]
    assert alerts[0].checkpoint.endswith("checkpoint-40")
