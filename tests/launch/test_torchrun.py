"""Two ranks under the real torchrun, of which rank 1 goes wrong."""

import os
import re
import shlex
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.daemon import COMMAND, Watch
from tests.support.receivers import Webhook

TORCHRUN = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--standalone"]
TORCHRUN += ["--local-addr=127.0.0.1", str(Path(__file__).with_name("ranks.py"))]


def torchrun(jobs, modes, *flags):
    """Starts it under `run`. Its output is also in train.log."""
    line = f"{shlex.join(TORCHRUN)} {modes} 2>&1 | tee train.log"
    return jobs.run(["bash", "-o", "pipefail", "-c", line], "--name=ranks", *flags)


@pytest.mark.parametrize(
    ("mode", "kind", "says"),
    [
        ("raise", "code", r"KeyError: 'input_ids'\) in load_batch \(ranks.py:\d+\) on rank 1 "),
        ("kill", "host_memory", "SIGKILL.* on rank 1 "),
        ("segv", "code", "SIGSEGV.* on rank 1 "),
        ("timeout", "peer", "victim.* Rank 1 did not"),
    ],
)
def test_the_rank_at_fault_is_named_under_run_and_watch(jobs, mode, kind, says):
    with Webhook() as hook, Watch(COMMAND, jobs.folder, "train.log") as watch:
        watch.command += ["--webhook", hook.url]
        watch.start()
        job = torchrun(jobs, f"held,{mode}")
        watch.wait(lambda: watch.runs().get("train", {}).get("command"), 120)
        (jobs.folder / "go").touch()
        job.communicate(timeout=120)
        assert (job.returncode, jobs.fired()) == (1, [("ranks", "crash")])
        watch.wait(hook.alerts)
        for receiver in (hook, jobs.webhook):
            (alert,) = receiver.alerts()
            said = alert["annotations"]
            assert alert["labels"]["cause"] == kind
            assert re.search(says, said["summary"])
            assert "rank 0" not in said["summary"].lower()
            assert f"Host: {socket.gethostname()}\n" in said["description"]
            assert re.search(f"Command: .*torch.distributed.run .*,{mode}", said["description"])
        watched = hook.alerts()[0]["annotations"]["description"]
        assert f"Log file: {jobs.folder}/train.log" in watched
        assert watch.runs()["train"]["command"] == [*TORCHRUN, f"held,{mode}"]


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
