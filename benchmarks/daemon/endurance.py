"""A million steps of one run, with an incident every 10,000, against its first 200,000."""

import itertools
import time
from collections.abc import Iterator

from benchmarks.daemon.common import Row, watching
from tests.support.receivers import Webhook
from tests.support.runs import FATAL, each_step
from tests.support.tailing import append

STEPS, SETTLED, BATCH = 1_000_000, 200_000, 10_000


def rows() -> Iterator[Row]:
    text, memory, state = each_step("jsonl", STEPS), [], []
    with Webhook() as hook, watching("--webhook", hook.url) as daemon:
        daemon.start()
        for done in range(BATCH, STEPS + 1, BATCH):
            append(
                daemon.folder / "logs/train.log", FATAL + b"".join(itertools.islice(text, BATCH))
            )
            daemon.wait(lambda done=done: daemon.records("train") == done)
            if done in (SETTLED, STEPS):
                time.sleep(3)  # For what is owed to be sent and saved.
                memory.append(daemon.mebibytes())
                state.append(sum(file.stat().st_size for file in daemon.state.iterdir()) / 1024)
    yield (
        "A million steps: memory",
        "no growth (under 2 MiB)",
        f"{memory[0]:.1f} MiB at {SETTLED:,} steps, {memory[1]:.1f} MiB at the end",
        memory[1] - memory[0] < 2,
    )
    yield (
        "A million steps: state on disk",
        "bounded (under 1 MiB)",
        f"{state[0]:.0f} KiB at {SETTLED:,} steps, {state[1]:.0f} KiB at the end",
        state[1] < 1024,
    )
