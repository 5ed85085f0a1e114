"""`python -m benchmarks.daemon.stop`: whether SIGTERM saves 5,000 runs that have all changed."""

import itertools
import json
import os
import sqlite3
import sys
import time
from contextlib import closing

from benchmarks.daemon.common import catch_up, watching
from monitor.simulate.trainers import TRAINERS
from tests.support.runs import steps
from tests.support.tailing import append

RUNS, STEPS = 5000, 10


def main() -> None:
    kinds = [steps(name, 2 * STEPS) for name in TRAINERS]
    with watching("--config", "config.yaml") as daemon:
        (daemon.folder / "config.yaml").write_text(f"max_runs_per_path: {RUNS}")
        paths = (daemon.folder / f"logs/run{number}.log" for number in range(RUNS))
        logs = dict(zip(paths, itertools.cycle(kinds), strict=False))
        for path, text in logs.items():
            append(path, b"".join(text[:STEPS]))
        catch_up(daemon.start(), {path.stem: STEPS for path in logs})
        for path, text in logs.items():
            append(path, text[STEPS])
        began, worked = time.monotonic(), _children_seconds() + daemon.cpu_seconds()
        daemon.stop()
        seconds, worked = time.monotonic() - began, _children_seconds() - worked
        with closing(sqlite3.connect(daemon.state / "state.db")) as db:
            rows = db.execute("SELECT record FROM runs WHERE snapshot IS NOT NULL").fetchall()
        files = {path: at for (row,) in rows for path, (_, at) in json.loads(row)["files"].items()}
        saved = sum(files.get(str(path), {}).get("offset") == path.stat().st_size for path in logs)
    print(f"{len(rows):,} of {RUNS:,} runs were saved, and {saved:,} to their last line")
    print(f"the stop took {seconds:.1f} s, and {worked:.1f} s of processor time")
    sys.exit(saved < RUNS)


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


if __name__ == "__main__":
    main()
