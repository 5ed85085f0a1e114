import contextlib
import os
import signal
import subprocess

import pytest


@pytest.fixture
def shell(tmp_path):
    """Starts a command in `tmp_path`, and ends all of its processes after the test."""
    started = []

    def start(command):
        started.append(
            subprocess.Popen(
                ["bash", "-c", command], cwd=tmp_path, stdin=subprocess.PIPE, start_new_session=True
            )
        )
        return started[-1]

    yield start
    for process in started:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
