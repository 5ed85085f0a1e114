import os
import subprocess
import sys
import textwrap

import pytest

from tests.support.daemon import COMMAND
from tests.support.receivers import Webhook

PREAMBLE = """
import os, signal, subprocess, sys, time
def steps(first, last, loss=None, file=None):
    for n in range(first, last + 1):
        print(f"step {n}/100 loss {loss or 2 - n / 100:.4f}", file=file)
def wait_for(path):
    deadline = time.time() + 60
    while not os.path.exists(path) and time.time() < deadline:
        time.sleep(0.02)
"""


class Jobs:
    """Starts Python code under the installed `runvitals run`."""

    def __init__(self, folder, webhook):
        self.folder, self.webhook, self._started = folder, webhook, []
        unset = ("RUNVITALS_", "PYTHONUNBUFFERED", "OPENBLAS_NUM_THREADS")
        self.env = {key: value for key, value in os.environ.items() if not key.startswith(unset)}
        self.env |= {
            "RUNVITALS_LISTEN": "off",
            "RUNVITALS_INTERVAL": "0.05",
            "RUNVITALS_WEBHOOK": webhook.url,
            "XDG_STATE_HOME": str(folder / ".state"),
        }

    def start(self, code, *flags, script="train.py", arguments=(), **options):
        (self.folder / script).write_text(PREAMBLE + textwrap.dedent(code))
        return self.run([sys.executable, script, *arguments], *flags, **options)

    def run(self, job, *flags, before=(), **options):
        command = [*before, COMMAND, "run", *flags, "--", *job]
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.env, start_new_session=True, **pipes | options
        )
        self._started.append(process)
        return process

    def fired(self):
        alerts = [alert for sent in self.webhook.accepted for alert in sent.json["alerts"]]
        return [
            (a["labels"]["run"], a["labels"]["kind"]) for a in alerts if a["status"] == "firing"
        ]

    def close(self):
        for process in self._started:
            with process:
                if process.poll() is None:
                    os.killpg(process.pid, 9)


@pytest.fixture
def jobs(tmp_path):
    with Webhook() as webhook:
        jobs = Jobs(tmp_path, webhook)
        yield jobs
        jobs.close()
