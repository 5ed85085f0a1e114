"""The installed `runvitals watch` as a process of its own, seen as a user sees it."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

COMMAND = os.environ.get("RUNVITALS_TEST_COMMAND") or str(Path(sys.executable).parent / "runvitals")
_ADDRESS = re.compile(r"metrics: http://[\d.]+:(\d+)\n")


class Watch:
    """It runs in `folder`, and keeps its state there. It can be started again after it ends."""

    def __init__(self, command, folder, *arguments, env=None, interval=0.05):
        self.folder = Path(folder)
        self.state = self.folder / ".state"
        self.command = [str(part) for part in (command, "watch", *arguments)]
        ours = {"LISTEN": "127.0.0.1:0", "STATE_DIR": self.state, "INTERVAL": interval or ""}
        self.env = {
            **{key: value for key, value in os.environ.items() if "RUNVITALS_" not in key},
            **{f"RUNVITALS_{key}": str(value) for key, value in ours.items()},
            **(env or {}),
        }
        self.process = None
        self._printed = self.folder / ".printed"
        self._http = httpx.Client(timeout=60, trust_env=False, verify=False)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.stop(signal.SIGKILL)
        self._http.close()

    def spawn(self, **options):
        """`options` go to `Popen`."""
        with self._printed.open("wb") as printed:
            streams = {"stdin": subprocess.DEVNULL, "stdout": printed, "stderr": printed}
            self.process = subprocess.Popen(
                self.command, cwd=self.folder, env=self.env, **streams | options
            )
        return self

    def start(self, **options):
        """The same, and wait until it is ready."""
        self.spawn(**options)
        self.url = f"http://127.0.0.1:{self.wait(lambda: _ADDRESS.search(self.output))[1]}"
        self.wait(lambda: self.get("/readyz").is_success)
        return self

    def stop(self, number=signal.SIGTERM):
        """Gives the exit status."""
        self.process.send_signal(number)
        status = self.process.wait(60)
        if self.process.stdin:
            self.process.stdin.close()
        return status

    @property
    def output(self):
        """What it has printed since it was last started."""
        return self._printed.read_text(errors="replace")

    def wait(self, condition, seconds=90):
        deadline, pause = time.monotonic() + seconds, 0.01
        while True:
            ended = self.process.poll() is not None
            with contextlib.suppress(httpx.TransportError):
                if result := condition():
                    return result
            assert not ended, f"it has exited:\n{self.output[-4000:]}"
            assert time.monotonic() < deadline, f"waited in vain:\n{self.output[-4000:]}"
            time.sleep(pause := min(pause * 1.5, 0.2))

    def get(self, route, **options):
        return self._http.get(self.url + route, **options)

    def runs(self):
        return {run["run"]: run for run in self.get("/api/v1/runs").json()["runs"]}

    def records(self, name):
        reply = self.get("/api/v1/runs", params={"name": name})
        return reply.json()["runs"][0]["records"] if reply.is_success else None

    def metric(self, name, **labels):
        """The value of the one series that has these labels."""
        (value,) = [
            sample.value
            for family in text_string_to_metric_families(self.get("/metrics").text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]
        return value

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mebibytes(self, peak=False):
        """Resident memory."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{'VmHWM' if peak else 'VmRSS'}:\s*(\d+)", status)[1]) / 1024
