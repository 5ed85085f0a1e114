"""The sbatch example, run by bash with a fake for srun."""

import json
import os
import subprocess
from pathlib import Path

from monitor.simulate.trainers import log
from tests.support.receivers import Webhook

SCRIPT = Path(__file__).parents[2] / "deploy" / "slurm" / "train.sbatch"


def test_a_job_that_dies_at_once_is_reported_and_keeps_its_exit_status(runvitals, tmp_path):
    (tmp_path / "lines").write_text("".join(log("megatron", 30, failure="crash")))
    (tmp_path / "srun").write_text("#!/bin/sh\ncat lines\nexit 7\n")
    (tmp_path / "srun").chmod(0o755)
    (tmp_path / ".config/runvitals").mkdir(parents=True)
    variables = {
        "PATH": f"{tmp_path}:{Path(runvitals).parent}:{os.defpath}",
        "HOME": str(tmp_path),
        "SLURM_JOB_ID": "991",
        "SLURM_JOB_NAME": "gpt",
    }
    with Webhook() as hook, (tmp_path / "train-991.log").open("ab") as output:
        config = {"receivers": [{"type": "webhook", "url": hook.url}]}
        (tmp_path / ".config/runvitals/config.yaml").write_text(json.dumps(config))
        job = subprocess.run(
            ["bash", SCRIPT], cwd=tmp_path, env=variables, stdout=output, timeout=120
        )
    assert job.returncode == 7
    (alert,) = hook.alerts()
    assert {"kind": "crash", "run": "gpt", "job_id": "991"}.items() <= alert["labels"].items()
