"""What `runvitals run` adds to a job that prints about 1,000 lines a second."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from benchmarks.daemon.common import Row
from tests.support.daemon import COMMAND

ROUNDS, LINES = 3, 5000
#: Each step waits a millisecond, as for a GPU, so that any time spent in printing adds to it.
JOB = f"""
import sys, time
began = time.time()
for step in range(1, {LINES} + 1):
    time.sleep(0.0009)
    print(f"step {{step}}/{LINES} loss {{2 + 1 / step:.4f}}")
open(sys.argv[1], "w").write(f"{{began}} {{time.time()}}")
"""


def measure(*before: str) -> tuple[float, float, float]:
    """Seconds until the job's first line, of its loop, and from its end to the exit."""
    with tempfile.TemporaryDirectory() as folder:
        started = time.time()
        subprocess.run(
            [*before, sys.executable, "-u", "-c", JOB, ".times"],
            cwd=folder,
            env=os.environ | {"XDG_STATE_HOME": f"{folder}/.state"},
            capture_output=True,
            check=True,
        )
        exited = time.time()
        with open(f"{folder}/.times") as times:
            began, ended = map(float, times.read().split())
    return began - started, ended - began, exited - ended


def rows() -> Iterator[Row]:
    run = (COMMAND, "run", "--listen", "127.0.0.1:0", "--")
    rounds = [(measure(), measure(*run)) for _ in range(ROUNDS)]
    slower = statistics.median(watched[1] / alone[1] for alone, watched in rounds) - 1
    start, end = (statistics.median(b[part] - a[part] for a, b in rounds) for part in (0, 2))
    yield (
        "`run` around a job that prints 1,000 lines a second",
        "at most 2% slower",
        f"{slower:.1%}; it starts {start:.1f} s later, and `run` exits {end:.1f} s after it",
        slower <= 0.02,
    )
