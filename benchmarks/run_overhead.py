"""What `runvitals run` adds to a job that prints about 1,000 lines a second."""

import os
import statistics
import subprocess
import sys
import tempfile
import time

from tests.support.daemon import COMMAND

ROUNDS, LINES = 3, 15_000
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


def main() -> None:
    run = (COMMAND, "run", "--listen", "127.0.0.1:0", "--")
    rounds = [(measure(), measure(*run)) for _ in range(ROUNDS)]
    for part, title in enumerate(("start", "loop", "exit")):
        alone, watched = (statistics.median(each[way][part] for each in rounds) for way in (0, 1))
        print(f"{title}: {alone:.2f} s alone, {watched:.2f} s under run ({watched / alone:.3f} x)")


if __name__ == "__main__":
    main()
