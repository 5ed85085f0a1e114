"""What it costs to follow the writers of 1,000 runs among 3,000 processes."""

import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from shutil import which

from benchmarks.daemon.common import Row
from monitor.daemon.runs.run_job import RunJob
from monitor.daemon.runs.stored_run import StoredRun
from monitor.jobs.processes import ProcessScanner, scan
from monitor.sources.position import Position

RUNS, OTHERS, CHECKS = 1000, 2000, 10


def rows() -> Iterator[Row]:
    started, jobs = [], []
    with tempfile.TemporaryDirectory() as folder:
        trainer = Path(folder, "trainer")
        trainer.symlink_to(which("sleep") or "sleep")
        try:
            for number in range(RUNS + OTHERS):
                path = Path(folder, f"{number}.log") if number < RUNS else Path("/dev/null")
                with path.open("wb") as log:
                    streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                    started.append(subprocess.Popen([trainer, "300"], **streams))
                if number < RUNS:
                    files = {str(path): (path.name, Position(inode=path.stat().st_ino))}
                    jobs.append(RunJob(StoredRun(folder, 0, files=files)))
            scanner = ProcessScanner()
            for _ in range(3):
                check(jobs, scanner)
                time.sleep(1)
            began = time.process_time()
            alive = min(check(jobs, scanner) for _ in range(CHECKS))
            share = (time.process_time() - began) / CHECKS  # There is a check each second.
            began = time.process_time()
            scan()
            cost = time.process_time() - began
        finally:
            for process in started:
                process.kill()
            for process in started:
                process.wait()
    yield (
        "1,000 writers among 3,000 processes",
        "at most 5% of a core",
        f"{share:.1%}, and {cost:.2f} s for a scan",
        share <= 0.05 and alive == RUNS,
    )


def check(jobs: list[RunJob], scanner: ProcessScanner) -> int:
    """How many are alive."""
    scanner.refresh()
    alive = 0
    for job in jobs:
        files = job.files()
        news = job.writers.update(files, scanner)
        job.decide(files, news, None, True)
        alive += news is not None and news.state == "alive"
    return alive
