"""`report` over 10,000 stored runs, of which every fifth has crashed."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from benchmarks.daemon.common import Row
from monitor.history.records import RunRecord, write_record
from monitor.scanner import scan_paths
from tests.support.daemon import COMMAND
from tests.support.runs import FATAL, HEALTHY

RUNS, TURNS = 10_000, 3


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder, now = Path(name), time.time()
        (folder / "a.log").write_bytes(b"".join(HEALTHY))
        (folder / "b.log").write_bytes(b"".join(HEALTHY) + FATAL)
        fine, crashed = scan_paths(folder, plots=True).runs
        for number in range(RUNS):
            at = now - number * 60
            run = replace(
                replace(fine, status="finished") if number % 5 else crashed,
                run=f"sweep/{number}",
                id=f"{number:016x}",
                command=[sys.executable, "train.py", f"--seed={number}"],
                started_at=at - 3600,
                ended_at=at,
                run_seconds=3600,
                lost_seconds=0 if number % 5 else 600,
            )
            record = RunRecord(
                run=run, at=at, files=[f"/logs/{number}.log"], is_own_job=False, state_dir=name
            )
            write_record(folder / "runvitals-history", record)
        seconds = min(_report(folder) for _ in range(TURNS))
    yield "`report` over 10,000 stored runs", "under 2 s", f"{seconds:.2f} s", seconds < 2


def _report(home: Path) -> float:
    began, environment = time.monotonic(), os.environ | {"XDG_STATE_HOME": str(home)}
    text = subprocess.check_output([COMMAND, "report", "--since", "7d"], env=environment, text=True)
    assert "10,000 runs (2,000 failed, 8,000 finished)" in text, text[:200]
    return time.monotonic() - began
