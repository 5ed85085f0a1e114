from pathlib import Path

import pytest

from monitor.settings.config import Config
from monitor.sources.discover import RunNamer, discover


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def make(*files, data=b"step 1 loss 2.0\n"):
    for file in map(Path, files):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data)


def runs(*paths, name=None, **config):
    found, _ = discover(paths, Config(**config), name)
    return {run.identity.name: run.files for run in found}


@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("logs", "ppo/a/train"),
        ("logs/", "ppo/a/train"),
        ("logs/ppo/*/train.log", "a/train"),
        ("logs/**/*.log", "ppo/a/train"),
        ("logs/**", "ppo/a/train"),
        ("logs/p*", "ppo/a/train"),
        ("logs/ppo/a/train.log", "train"),
    ],
)
def test_a_run_is_named_below_the_fixed_part_whatever_else_matches(path, name):
    make("logs/ppo/a/train.log")
    assert runs(path) == {name: ["logs/ppo/a/train.log"]}
    make("logs/ppo/b/train.log")
    assert runs(path)[name] == ["logs/ppo/a/train.log"]


def test_numbers_are_not_suffixes():
    make("l/lr0.001", "l/lr0.002", "l/job.17.out", "l/old.log.gz")
    assert set(runs("l")) == {"lr0.001", "lr0.002", "job.17", "old"}


def test_paths_that_would_share_a_name_stay_apart():
    make("a/train.log", "b/train.log", "a/train.csv")
    assert set(runs("a/train.log", "b/train.log")) == {"a/train", "b/train"}
    assert set(runs("a/train.log", "a/train.csv")) == {"train.log", "train.csv"}
    assert set(runs("a", "b")) == {"train", "b/train"}


def test_a_run_keeps_the_name_it_had():
    namer = RunNamer(["a", "b"], Config())
    assert namer.place("b/train.log", keep="b/train").identity.name == "b/train"
    assert namer.place("a/train.log").identity.name == "train"
    assert namer.place("c/train.log") is None


def test_a_lone_file_that_any_job_could_have_is_named_after_its_folder_unless_it_is_known():
    def identity(keep):
        return RunNamer(["exp7/metrics.csv"], Config()).place("exp7/metrics.csv", keep).identity

    assert identity(None).names == ("exp7/metrics", "metrics")
    assert identity("metrics").names == ("metrics",)


def test_output_and_errors_are_one_run_with_errors_last():
    make("l/job.err", "l/job.out")
    assert runs("l") == runs("l/job.err", "l/job.out") == {"job": ["l/job.out", "l/job.err"]}


@pytest.mark.parametrize("path", ["out", "out/sft", "out/sft/**/trainer_state.json"])
def test_checkpoints_are_one_run_in_order(path):
    states = [f"out/sft/{at}trainer_state.json" for at in ("checkpoint-20/", "checkpoint-100/", "")]
    make(*states, "out/sft/config.json", "out/sft/checkpoint-20/model.safetensors")
    assert runs(path) == {"sft": states}


def test_only_logs_are_taken_from_a_folder_but_a_named_suffix_is_obeyed():
    make("l/train.log", "l/run.sh", "l/.git/HEAD", "l/__pycache__/x")
    make("l/blob.dat", data=bytes(range(256)))
    assert set(runs("l")) == set(runs("l/*")) - {"__pycache__/x"} == {"train"}
    assert set(runs("l/*.dat")) == {"blob"}


def test_links_give_no_second_run_and_no_loop():
    make("l/run7/train.log", "elsewhere/train.log")
    Path("l/latest").symlink_to("run7")
    Path("l/run7/up").symlink_to("..")
    Path("l/linked").symlink_to("../elsewhere")
    Path("l/dangling.log").symlink_to("nowhere")
    assert set(runs("l")) == set(runs("l/*/train.log")) == {"run7/train", "linked/train"}
    assert set(runs("l/latest/train.log")) == {"train"}


def test_rotated_copies_belong_to_the_live_file():
    make("l/t.log", "l/t.log.1", "l/t.log.2.gz", "l/t.log.10", "l/worker.0", "l/worker.1")
    found = {run.identity.name: run for run in discover(["l"], Config())[0]}
    assert set(found) == {"t", "worker.0", "worker.1"}
    assert found["t"].rotated == {"l/t.log": ["l/t.log.10", "l/t.log.2.gz", "l/t.log.1"]}


def test_a_file_with_brackets_in_its_name():
    make("run[1].log")
    assert runs("run[1].log") == {"run[1]": ["run[1].log"]}


def test_config_entries_name_and_label_files_however_they_were_found():
    make("ppo/a/train.log", "ppo/b/train.log")
    entry = {"paths": ["ppo/*/train.log"], "name": "ppo/{parent}", "labels": {"team": "rl"}}
    config = Config(runs=[entry], labels={"team": "all", "site": "east"}, instance="node7")
    assert set(runs(runs=[entry])) == {"ppo/a", "ppo/b"}
    (run,), _ = discover([str(Path("ppo/a").absolute())], config, labels={"job": "12"})
    assert run.identity.name == "ppo/a"
    assert run.identity.labels == {"instance": "node7", "site": "east", "team": "rl", "job": "12"}
    assert run.settings is config.runs[0]


def test_a_given_name_merges_files():
    make("a.log", "b.csv")
    assert runs("a.log", "b.csv", name="big") == {"big": ["b.csv", "a.log"]}


def test_pod_logs_are_labelled():
    make("pods/ml_ppo-x7_0f3a-11/trainer/0.log")
    (run,), _ = discover([], Config(runs=[{"paths": ["pods"], "name": "{namespace}/{pod}"}]))
    assert run.identity.name == "ml/ppo-x7"
    assert run.identity.labels.items() >= {"pod": "ppo-x7", "container": "trainer"}.items()


def test_each_path_that_gives_nothing_gets_a_line():
    make("ok.log", "empty/config.yaml")
    found, problems = discover(["no.log", "ok.log", "no/*.log", "empty", "-"], Config())
    assert [run.identity.name for run in found] == ["ok", "stdin"]
    assert problems == [
        "no.log: No such file or directory",
        "no/*.log: no file matches",
        "empty: no log file in this folder",
    ]
