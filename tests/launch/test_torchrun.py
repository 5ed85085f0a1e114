"""Two ranks under the real torchrun, of which rank 1 goes wrong."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.daemon import COMMAND, Watch
from tests.support.receivers import Webhook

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


def test_a_slow_rank_and_then_a_hung_one_under_run_and_watch_and_on_demand(jobs):
    """The factor gives torch its time to start."""
    rules = "{version: 1, detectors: {stall: {min_seconds: 5, factor: 12}}}"
    (jobs.folder / "rules.yaml").write_text(rules)
    line = Path(TORCHRUN[-1]).read_text().splitlines().index("        call(argument)") + 1
    place = f"Rank 1 is in load_batch (ranks.py:{line}); rank 0 waits in all_reduce"
    with Webhook() as hook, Watch(COMMAND, jobs.folder, "train.log", "--rules=rules.yaml") as watch:
        watch.command += ["--webhook", hook.url]
        watch.start()
        job = torchrun(jobs, "slow,hang", "--rules=rules.yaml", "--listen=127.0.0.1:0")
        watch.wait(lambda: ("ranks", "throughput_drop") in jobs.fired(), 180)
        (jobs.folder / "go").touch()
        for receiver in (hook, jobs.webhook):
            stall = watch.wait(lambda to=receiver: stall_of(to.alerts()))
            assert stall["summary"].startswith(f"{place}. No new step for")
            assert "Rank 1, sleeping" in stall["description"]
            assert "py-spy" not in stall["description"]
        said = subprocess.check_output([COMMAND, "stacks", "ranks"], env=jobs.env, text=True)
        assert said.startswith(f"{place}\n")
        assert f"\n    load_batch (ranks.py:{line})\n    <module> (ranks.py:" in said
        (incident,) = watch.runs()["train"]["incidents"]
    assert [group["ranks"] for group in incident["stacks"]] == [[1], [0]]
    os.killpg(job.pid, signal.SIGTERM)  # torchrun ends its ranks.
    job.communicate(timeout=60)


def stall_of(alerts):
    return next((it["annotations"] for it in alerts if it["labels"]["kind"] == "stall"), None)
