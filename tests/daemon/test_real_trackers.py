"""The real clients of W&B and MLflow, offline, log a NaN that is reported while the job runs."""

import os
import subprocess
import sys

import pytest

QUIET = {
    "WANDB_MODE": "offline",
    "WANDB_ERROR_REPORTING": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ALLOW_FILE_STORE": "true",
    "DO_NOT_TRACK": "true",
}
#: It trains until its input is closed, and then fails.
TRAIN = """
import select, sys
def train(log):
    for step in range(1, 3000):
        log({"train/loss": 2 / step if step < 30 else float("nan")}, step=step)
        if select.select([sys.stdin], [], [], 0.02)[0]:
            raise ValueError("no more data")
"""
WANDB = """
import wandb
train(wandb.init(name="trial", group="sweep").log)
"""
MLFLOW = """
import mlflow
mlflow.set_tracking_uri({!r})
mlflow.set_experiment("sweep")
with mlflow.start_run(run_name="trial"):
    mlflow.log_param("lr", 0.1)
    train(mlflow.log_metrics)
"""
JOBS = {
    "wandb": WANDB,
    "mlflow-files": MLFLOW.format("mlruns"),
    "mlflow-sqlite": MLFLOW.format("sqlite:///mlflow.db"),
}


@pytest.mark.parametrize("tracker", JOBS)
def test_a_nan_is_reported_while_the_job_runs(tracker, watch, hook, tmp_path):
    (folder := tmp_path / "outputs").mkdir()
    daemon = watch("outputs").start()
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)} | QUIET
    command = [sys.executable, "-c", TRAIN + JOBS[tracker]]
    with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.PIPE) as job:
        daemon.wait(lambda: hook.alerts() or job.poll() is not None)
        assert job.poll() is None
        labels = hook.alerts()[0]["labels"]
        assert (labels["run"], labels["group"], labels["kind"]) == ("trial", "sweep", "nonfinite")
    daemon.wait(lambda: daemon.runs()["trial"]["status"] == "crashed")
    assert list(daemon.runs()) == ["trial"]
    assert daemon.runs()["trial"]["incidents"][0]["onset_step"] == 30
