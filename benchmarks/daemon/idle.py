"""One run of 1,000 steps, whose next step is yet to come."""

import statistics
import time
from collections.abc import Iterator

from benchmarks.daemon.common import CoreShare, Row, watching
from tests.support.receivers import Webhook
from tests.support.runs import FATAL, steps
from tests.support.tailing import append

STEPS, STARTS, SECONDS = 1000, 3, 20


def rows() -> Iterator[Row]:
    with Webhook() as hook, watching("--webhook", hook.url) as daemon:
        log, text = daemon.folder / "logs/train.log", steps("deepspeed-chat", 2 * STEPS)
        append(log, b"".join(text[:STEPS]))
        waits = []
        for _ in range(STARTS):
            if daemon.process:
                daemon.stop()
            started = time.monotonic()
            daemon.start()
            waits.append(time.monotonic() - started)
        daemon.wait(lambda: daemon.records("train") == STEPS)
        for route in ("/metrics", "/", "/run?name=train"):  # Each loads code that then stays.
            daemon.get(route).raise_for_status()
        append(log, FATAL)  # So does sending.
        hook.wait(lambda: hook.accepted)
        append(log, b"".join(text[STEPS : STEPS + 5]))
        time.sleep(3)
        share, memory = CoreShare(daemon).over(SECONDS), daemon.mebibytes()
    ready = statistics.median(waits)
    yield "One run: resident memory", "at most 110 MiB", f"{memory:.0f} MiB", memory <= 110
    yield "One run: idle", "at most 1% of a core", f"{share:.2%}", share <= 0.01
    yield "One run: ready", "within 2 s", f"{ready:.2f} s (median of {STARTS})", ready <= 2
