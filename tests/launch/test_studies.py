"""Tiny studies on the real Optuna and Hydra, under `run` and under `watch`."""

import json
import subprocess
import sys

import pytest

from tests.support.daemon import COMMAND, Watch
from tests.support.receivers import Slack

FIT = """
import json, logging, time
def fit(lr, say=print):
    for step in range(1, 41):
        if lr == 0.03 and step == 30:
            json.loads("{")
        loss = float("nan") if lr > 0.5 and step > 10 else lr + 1 / step
        say(f"step {step}/40 loss {loss:.4f}")
        time.sleep(0.01)
    return loss
"""
OPTUNA = """
import optuna
study = optuna.create_study()
for lr in (0.02, 0.9, 0.03, 0.01):
    study.enqueue_trial({"lr": lr})
study.optimize(lambda trial: fit(trial.suggest_float("lr", 0, 1)), n_trials=4, catch=ValueError)
"""
HYDRA = """
import hydra
@hydra.main(version_base=None)
def main(config):
    fit(config.lr, logging.getLogger("train").info)
main()
"""
FOLDS = """
for fold, lr in enumerate((0.02, 0.9, 0.03, 0.01)):
    print(f"=== Fold {fold + 1}/4 ===")
    fit(lr)
"""
SWEPT = [("nonfinite", "1", "warning"), ("crash", "2", "warning")]
#: Its code and its arguments, its alerts, and how it ends.
STUDIES = {
    "optuna": (OPTUNA, [], SWEPT, "finished"),
    "hydra": (HYDRA, ["-m", "+lr=0.02,0.9,0.03,0.01"], SWEPT, "finished"),
    "folds": (FOLDS, [], [("nonfinite", "2", "warning"), ("crash", "3", "critical")], "crashed"),
}


def sent(webhook):
    """What each message says of each alert."""
    alerts = (alert for request in webhook.accepted for alert in request.json["alerts"])
    return [
        (labels["kind"], labels.get("trial"), labels["severity"] * (alert["status"] == "firing"))
        for alert in alerts
        if (labels := alert["labels"])
    ]


@pytest.mark.parametrize("name", STUDIES)
def test_run_tells_of_each_failed_trial_once_and_lets_the_study_go_on(jobs, name):
    code, arguments, alerts, status = STUDIES[name]
    with Slack() as slack:
        slack.gap = 0
        flags = "--slack", slack.url, "--stop-on", "nonfinite,crash", "--restart", "1"
        _, printed = jobs.start(FIT + code, *flags, arguments=arguments).communicate(timeout=120)
        last = slack.accepted[-1].json["blocks"]
    assert sent(jobs.webhook) == alerts
    assert f"train: {status}" in printed.decode()
    if name == "folds":
        assert (
            "2 of 3 folds failed\nFailed: fold 2, fold 3\nBest: fold 1" in last[1]["text"]["text"]
        )
        return
    assert last[0]["text"]["text"] == "🟠 Finished: 2 of 4 trials failed · train"
    lr = "+lr" if name == "hydra" else "lr"
    assert last[1]["text"]["text"].splitlines()[1:] == [
        f"Failed: trial 1 ({lr}=0.9), trial 2 ({lr}=0.03)",
        f"Best: trial 3 ({lr}=0.01), with 0.035",
    ]
    report = subprocess.check_output([COMMAND, "report"], env=jobs.env, text=True)
    assert "2 of 4 trials failed" in report
    assert "train.py" not in report  # There is nothing to restart.


@pytest.mark.parametrize("name", STUDIES)
def test_watch_and_scan_take_a_study_for_one_run(jobs, name):
    code, arguments, alerts, status = STUDIES[name]
    (jobs.folder / "train.py").write_text(FIT + code)
    (folder := jobs.folder / "sweep").mkdir()
    (jobs.folder / "rules.yaml").write_text("detectors: {crash: {wait_seconds: 2}}")
    flags = "--rules", "rules.yaml", "--webhook", jobs.webhook.url
    with Watch(COMMAND, jobs.folder, folder, *flags).start() as watch:
        with (folder / "console.log").open("w") as log:
            job = [sys.executable, "../train.py", *arguments]
            subprocess.run(job, cwd=folder, env=jobs.env, stdout=log, stderr=log, timeout=120)
        watch.wait(lambda: len(sent(jobs.webhook)) > 1)
        (run,) = watch.runs().values()
    assert sent(jobs.webhook) == alerts
    scan = subprocess.run([COMMAND, "scan", "--json", folder], capture_output=True, timeout=120)
    (scanned,) = json.loads(scan.stdout)["runs"]
    assert [each["status"] for each in run["trials"]][:3] == ["finished", "failed", "failed"]
    assert (scanned["status"], scanned["trials"][:3]) == (status, run["trials"][:3])
