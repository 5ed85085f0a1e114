"""The installed commands, as far as they concern the forecaster."""

import importlib.util
import json
import os
import re
import subprocess

import numpy as np
import pytest

from monitor.forecast import Forecaster
from tests.support.daemon import Watch

needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs torch")


def lines(rewards, first=1):
    entries = ({"step": n, "reward": reward} for n, reward in enumerate(rewards, first))
    return "".join(json.dumps(entry) + "\n" for entry in entries)


def healthy(seed=0):
    return lines(np.random.default_rng(seed).normal(0.8, 0.03, 60))


@pytest.fixture
def run(runvitals, tmp_path):
    def command(*arguments, **env):
        return subprocess.run(
            [runvitals, *arguments],
            cwd=tmp_path,
            env=os.environ | env,
            capture_output=True,
            text=True,
            check=False,
        )

    return command


def test_scan_and_watch_predict_alike_and_never_import_torch(run, runvitals, tmp_path):
    log, imports = tmp_path / "train.log", {"PYTHONPROFILEIMPORTTIME": "1"}
    log.write_text(healthy())
    with Watch(runvitals, tmp_path, log.name, env=imports).start() as daemon:
        for step in (61, 62):
            with log.open("a") as file:
                file.write(lines([0.05], step))
            daemon.wait(lambda step=step: [r["records"] for r in daemon.runs().values()] == [step])
        (watched,) = daemon.runs().values()
        upper = daemon.metric("runvitals_forecast", signal="reward", bound="upper")
    done = run("scan", "--json", log.name, **imports)
    (scanned,) = json.loads(done.stdout)["runs"]

    assert [(it["predicted"], it["step"]) for it in scanned["incidents"]] == [(True, 62)]
    own = {key: scanned["incidents"][0][key] for key in ("id", "started_at")}
    assert [it | own for it in watched["incidents"]] == scanned["incidents"]
    interval = scanned["signals"]["reward"]["forecast"]
    assert watched["signals"]["reward"]["forecast"] == interval
    assert upper == pytest.approx(interval["upper"][-1])
    for printed in (daemon.output, done.stderr):
        packages = set(re.findall(r"^import time:.*\| +(\w+)", printed, re.MULTILINE))
        assert "numpy" in packages
        assert "torch" not in packages


@pytest.mark.parametrize(("content", "why"), [(None, "No such file"), (b"PK\3\4", "damaged")])
def test_a_bad_model_is_one_warning_and_the_detectors_carry_on(run, tmp_path, content, why):
    if content:
        (tmp_path / "model.npz").write_bytes(content)
    (tmp_path / "config.yaml").write_text("version: 1\nforecaster: {model: model.npz}\n")
    for name in ("a.log", "b.log"):
        (tmp_path / name).write_text(healthy() + lines([0.05] * 10, 61))
    done = run("scan", "--json", "--config", "config.yaml", "a.log", "b.log")
    (warning,) = done.stderr.splitlines()
    assert re.search(f"model.npz.*{why}.*without forecasts", warning)
    found = [it["kind"] for each in json.loads(done.stdout)["runs"] for it in each["incidents"]]
    assert found == ["reward_collapse"] * 2


@needs_torch
def test_a_fine_tuned_model_is_used_once_the_config_points_at_it(run, tmp_path):
    for seed in range(3):
        (tmp_path / f"{seed}.log").write_text(healthy(seed))
    (tmp_path / "short.log").write_text(lines([0.1, 0.2, 0.3]))
    done = run("train", "*.log", "--fine-tune", "--steps=10", "--validation=0", "--device=cpu")
    assert done.returncode == 0
    assert "left out 1 of 4 runs" in done.stderr
    assert "Runs: 3 to learn from" in done.stdout

    (tmp_path / "config.yaml").write_text(f"version: 1\n{done.stdout.splitlines()[-1].strip()}\n")
    report = json.loads(run("scan", "--json", "--series", "--config=config.yaml", "0.log").stdout)
    reward = report["runs"][0]["signals"]["reward"]
    history = [value for step, value in reward["points"] if step <= reward["forecast"]["step"]]
    tuned, shipped = (
        Forecaster.load(path).predict(history)[:, 1] for path in (tmp_path / "forecaster.npz", None)
    )
    assert reward["forecast"]["median"] == pytest.approx(tuned, abs=1e-5)
    assert reward["forecast"]["median"] != pytest.approx(shipped, abs=1e-5)


@needs_torch
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--device=cuda"], "--device cuda: torch .*CUDA.*try --device cpu"),
        (["--fine-tune"], "needs logs"),
        (["--validation=1"], "less than 1"),
        (["--output=gone/model.npz"], "cannot write the model"),
        (["gone.log"], "gone.log(.|\n)*nothing to learn from"),
    ],
)
def test_train_names_what_is_wrong(run, tmp_path, arguments, message):
    done = run("train", *arguments, CUDA_VISIBLE_DEVICES="")
    assert done.returncode == 2
    assert re.search(message, done.stderr)
    assert "Traceback" not in done.stderr
    assert not os.listdir(tmp_path)


@needs_torch
@pytest.mark.parametrize("output", ["a.jsonl", "link", "data.npz"])
def test_train_writes_over_nothing_but_a_model(run, tmp_path, output):
    (tmp_path / "a.jsonl").write_text(healthy())
    (tmp_path / "link").symlink_to("a.jsonl")
    np.savez(tmp_path / "data.npz", version=1, images=np.zeros(3))
    before = (tmp_path / output).read_bytes()
    done = run("train", "--steps=1", "--output", output)
    assert done.returncode == 2
    assert "is no model of runvitals" in done.stderr
    assert (tmp_path / output).read_bytes() == before


def test_without_torch_train_says_what_to_install(run, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['torch'] = None\n")
    done = run("train", PYTHONPATH=str(tmp_path))
    assert done.returncode == 2
    assert "runvitals[train]" in done.stderr
