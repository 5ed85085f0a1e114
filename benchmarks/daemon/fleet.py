"""1,000 jobs of three files each, a step a second, with scrapes and failures.

Each job starts with 100 steps. With 450 its plots and windows are full and take more memory, but
reading them first takes minutes.
"""

import contextlib
import itertools
import random
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from shutil import which

from benchmarks.daemon.common import CoreShare, Row, catch_up, watching
from benchmarks.daemon.jobs import FILES, Job, simulated
from monitor.simulate.trainers import TRAINERS
from tests.support.daemon import Watch
from tests.support.receivers import Webhook
from tests.support.runs import FATAL

JOBS, HISTORY, SECONDS, FAILURES, SCRAPE_EVERY = 1000, 100, 30, 100, 15
#: The console gets each step at once. The table and TensorBoard get theirs so many at a time.
BUFFERED = 10
#: So many other jobs are killed afterwards, which only the watch on their processes can tell.
KILLED = 10


def rows() -> Iterator[Row]:
    rng = random.Random(0)
    with Webhook() as hook, watching("--webhook", hook.url) as daemon, _jobs(daemon) as jobs:
        for job in jobs:  # Real jobs are not in step with one another, nor are their forecasts.
            job.write(HISTORY - rng.randrange(32))
        daemon.start()
        catch_up(daemon, {job.name: job.done for job in jobs})
        rng.shuffle(jobs)
        failing = {job: rng.randrange(SECONDS) for job in rng.sample(jobs[KILLED:], FAILURES)}
        with ThreadPoolExecutor() as pool:
            meter, scrapes = CoreShare(daemon), pool.submit(_scrape, daemon)
            failed_at = _train(jobs, failing)
            share, scrape = meter.read(), max(scrapes.result())
        for job in jobs[:KILLED]:
            job.kill()
        catch_up(daemon, {job.name: job.done - BUFFERED for job in jobs}, 120)
        memory = daemon.mebibytes(peak=True)
        daemon.wait(lambda: _arrivals(hook).keys() >= failed_at.keys())
        arrived = _arrivals(hook)
        daemon.wait(lambda: _is_gone(daemon, jobs[:KILLED]))
        assert {len(run["paths"]) for run in daemon.runs().values()} == {len(FILES)}
    delays = sorted(arrived[name] - at for name, at in failed_at.items())
    late, median = delays[len(delays) * 99 // 100 - 1], delays[len(delays) // 2]
    yield "1,000 live jobs: processor", "at most half a core", f"{share:.0%}", share <= 0.5
    yield "1,000 live jobs: peak memory", "at most 400 MiB", f"{memory:.0f} MiB", memory <= 400
    yield (
        "1,000 live jobs: from line to webhook",
        "within 2 s for 99 in 100",
        f"{late:.2f} s (median {median:.2f} s, of {FAILURES})",
        late <= 2,
    )
    yield "1,000 live jobs: slowest scrape", "within 1 s", f"{scrape:.2f} s", scrape <= 1


@contextlib.contextmanager
def _jobs(daemon: Watch) -> Iterator[list[Job]]:
    program = daemon.folder / "trainer"  # `sleep` is not taken for a job.
    program.symlink_to(which("sleep") or "sleep")
    kinds = [simulated(name, HISTORY + SECONDS, seed) for seed in range(2) for name in TRAINERS]
    jobs: list[Job] = []
    try:
        for number, steps in zip(range(JOBS), itertools.cycle(kinds)):
            jobs.append(Job(Path(daemon.folder, f"logs/exp{number}"), steps, program))
        yield jobs
    finally:
        for job in jobs:
            job.kill()


def _train(jobs: list[Job], failing: dict[Job, int]) -> dict[str, float]:
    """Gives when each failure was written."""
    started, failed_at = time.monotonic(), {}
    for second in range(SECONDS):
        for index, job in enumerate(jobs):
            if index % 10 == 0:
                time.sleep(max(started + second + index / len(jobs) - time.monotonic(), 0))
            fails = failing.get(job) == second
            job.write(last_words=FATAL * fails, flush=(second + index) % BUFFERED == 0)
            if fails:
                failed_at[job.name] = time.monotonic()
    return failed_at


def _is_gone(daemon: Watch, jobs: list[Job]) -> bool:
    replies = (daemon.get("/api/v1/runs", params={"name": job.name}).json() for job in jobs)
    return all(reply["runs"][0]["status"] in ("crashed", "ended") for reply in replies)


def _scrape(daemon: Watch) -> list[float]:
    waits = []
    for _ in range(SECONDS // SCRAPE_EVERY):
        started = time.monotonic()
        daemon.get("/metrics").raise_for_status()
        waits.append(time.monotonic() - started)
        time.sleep(max(SCRAPE_EVERY - waits[-1], 0))
    return waits


def _arrivals(hook: Webhook) -> dict[str, float]:
    """When each run's crash was first heard of."""
    return {
        alert["labels"]["run"]: request.at
        for request in reversed(hook.accepted)
        for alert in request.json["alerts"]
        if (alert["status"], alert["labels"]["kind"]) == ("firing", "crash")
    }
