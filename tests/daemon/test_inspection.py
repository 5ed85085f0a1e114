"""A look at a job that hangs holds up no other run, and loses no alert."""

import os
import signal
import subprocess
import sys

import pytest

from tests.support.daemon import Watch
from tests.support.receivers import Webhook

JOB = """
import os, time
for step in range(1, 9999):
    print(f"step {step}/9999 loss {2 + 1 / step}", flush=True); time.sleep(0.05)
    if os.path.exists("hang"): break
time.sleep(200)
"""
# Every Python process that the daemon starts, such as its probe, hangs from its start.
HANGS = """
import os, sys, time
if "-P" in sys.orig_argv:
    open(os.path.dirname(__file__) + "/asked", "w"); time.sleep(20)
"""


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_alert_that_waits_for_stacks(runvitals, tmp_path, is_killed):
    (tmp_path / "rules.yaml").write_text("{version: 1, detectors: {stall: {min_seconds: 2}}}")
    (tmp_path / "sitecustomize.py").write_text(HANGS)
    (other := tmp_path / "other.log").touch()
    with (tmp_path / "job.log").open("w") as log:
        job = subprocess.Popen([sys.executable, "-S", "-c", JOB], stdout=log, cwd=tmp_path)
    with Webhook() as hook, Watch(runvitals, tmp_path, "job.log", "other.log") as daemon:
        try:
            daemon.command += ["--rules=rules.yaml", "--webhook", hook.url]
            daemon.env["PYTHONPATH"] = str(tmp_path)
            # A kill must not come before the job's process is on record.
            daemon.start().wait(lambda: b"its process" in (daemon.state / "state.db").read_bytes())
            (tmp_path / "hang").touch()
            daemon.wait((tmp_path / "asked").exists)
            if is_killed:
                daemon.stop(signal.SIGKILL)
                os.remove(tmp_path / "sitecustomize.py")
                daemon.start()
            else:
                other.write_text("".join(f"step {n} loss nan\n" for n in range(1, 30)))
                assert daemon.wait(hook.alerts)[0]["labels"]["run"] == "other"
            (stall,) = daemon.wait(
                lambda: [a for a in hook.alerts() if a["labels"]["run"] == "job"]
            )
        finally:
            job.kill()
            job.wait()
    said = "The job is in <module> (<string>:6)" if is_killed else "no answer came in time"
    assert said in stall["annotations"]["description"]
