"""Two ranks under the real torchrun, of which rank 1 goes wrong."""

import shlex
import sys
from pathlib import Path

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1", str(Path(__file__).with_name("ranks.py"))]


def torchrun(jobs, modes, *flags):
    """Starts it under `run`. Its output is also in train.log."""
    line = f"{shlex.join(TORCHRUN)} {modes} 2>&1 | tee train.log"
    return jobs.run(["bash", "-o", "pipefail", "-c", line], "--name=ranks", *flags)


def test_a_rank_that_raises_is_one_crash(jobs):
    job = torchrun(jobs, "raise")
    job.communicate(timeout=120)
    (alert,) = jobs.webhook.alerts()
    assert (job.returncode, jobs.fired()) == (1, [("ranks", "crash")])
    assert "rank 1" in alert["annotations"]["summary"]
