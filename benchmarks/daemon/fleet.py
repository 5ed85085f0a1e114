"""1,000 runs of six trainers, a step a second each, with scrapes and failures as they go.

Each run starts with enough history to fill its plots and windows, which then grow no more.
"""

import itertools
import random
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from benchmarks.daemon.common import CoreShare, Row, watching
from monitor.simulate.trainers import TRAINERS
from tests.support.daemon import Watch
from tests.support.receivers import Webhook
from tests.support.runs import FATAL, steps
from tests.support.tailing import append

RUNS, HISTORY, SECONDS, FAILURES, SCRAPE_EVERY = 1000, 450, 60, 200, 10


def rows() -> Iterator[Row]:
    rng = random.Random(0)
    kinds = [steps(name, 2 * HISTORY, seed=seed) for seed in range(2) for name in TRAINERS]
    logs = {f"run{number}": text for number, text in zip(range(RUNS), itertools.cycle(kinds))}
    # Real runs are not in step with one another, and so neither are their forecasts.
    done = {name: HISTORY - rng.randrange(32) for name in logs}
    failing = {name: rng.randrange(SECONDS) for name in rng.sample(list(logs), FAILURES)}
    with Webhook() as hook, watching("--webhook", hook.url) as daemon, ThreadPoolExecutor() as pool:
        for name, text in logs.items():
            (daemon.folder / f"logs/{name}.log").write_bytes(b"".join(text[: done[name]]))
        daemon.start()
        _catch_up(daemon, done)

        meter, started, failed_at = CoreShare(daemon), time.monotonic(), {}
        scrapes = pool.submit(_scrape, daemon)
        for second in range(SECONDS):
            for index, (name, text) in enumerate(logs.items()):
                if index % 10 == 0:
                    time.sleep(max(started + second + index / RUNS - time.monotonic(), 0))
                fails = failing.get(name) == second
                append(daemon.folder / f"logs/{name}.log", text[done[name]] + FATAL * fails)
                done[name] += 1
                if fails:
                    failed_at[name] = time.monotonic()
        share, scrape = meter.read(), max(scrapes.result())
        memory = daemon.mebibytes(peak=True)
        _catch_up(daemon, done)
        daemon.wait(lambda: _arrivals(hook).keys() >= failed_at.keys())
        arrived = _arrivals(hook)
    delays = sorted(arrived[name] - at for name, at in failed_at.items())
    late, median = delays[len(delays) * 99 // 100], delays[len(delays) // 2]
    yield "1,000 live runs: processor", "at most half a core", f"{share:.0%}", share <= 0.5
    yield "1,000 live runs: peak memory", "at most 400 MiB", f"{memory:.0f} MiB", memory <= 400
    yield "1,000 live runs: slowest scrape", "within 1 s", f"{scrape:.2f} s", scrape <= 1
    yield (
        "1,000 live runs: from line to webhook",
        "within 2 s for 99 in 100",
        f"{late:.2f} s (median {median:.2f} s, of {FAILURES})",
        late <= 2,
    )


def _catch_up(daemon: Watch, done: dict[str, int]) -> None:
    def caught_up() -> bool:
        time.sleep(3)
        counts = re.findall(r'_records_total{run="(\w+)"} (\d+)', daemon.get("/metrics").text)
        return {name: int(count) for name, count in counts} == done

    daemon.wait(caught_up, 900)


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
