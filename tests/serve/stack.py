"""Real servers on loopback, each ended when the `with` block is."""

import re
import subprocess
import time
from contextlib import ExitStack, suppress

import httpx


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.http = self.enter_context(httpx.Client(timeout=30, trust_env=False, verify=False))
        self._logs = []

    def start(self, name, *command, says):
        """Run a server on port 0. Returns the address that it prints after `says`."""
        log = self.folder / f"{name}.out"
        self._logs.append(log)
        with log.open("wb") as out:
            process = subprocess.Popen(command, stdout=out, stderr=out, stdin=subprocess.DEVNULL)
        self.enter_context(process)
        self.callback(process.kill)
        pattern = re.compile(rf"{says}(127\.0\.0\.1:[1-9]\d*)\D")
        found = self.wait(lambda: pattern.search(log.read_text()) or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        return found[1]

    def watch(self, runvitals, *arguments):
        state = self.folder / "state"
        flags = ["--listen", "127.0.0.1:0", "--state-dir", state, "--interval", "0.1"]
        return self.start("runvitals", runvitals, "watch", *arguments, *flags, says="http://")

    def wait(self, condition, seconds=90):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                if result := condition():
                    return result
            time.sleep(0.05)
        raise AssertionError("\n".join(log.read_text()[-3000:] for log in self._logs))
