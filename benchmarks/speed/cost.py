"""What a command costs."""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

ROUNDS = 3
#: Runs a command, and writes its processor time and peak memory to a file. A child's peak counts
#: that of the process which started it, so a small one does.
_MEASURE = """
import os, sys
_, _, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
open(sys.argv[1], "w").write(f"{usage.ru_utime + usage.ru_stime} {usage.ru_maxrss / 1024}")
"""


class Cost(NamedTuple):
    seconds: float  #: Of the processor, in all its processes, with start-up.
    mebibytes: float


class Command(NamedTuple):
    arguments: Sequence[str | Path]
    proof: bytes  #: A pattern that the output must hold, to show that the log was understood.


def measure(command: Command) -> Cost:
    with tempfile.NamedTemporaryFile() as figures:
        done = subprocess.run(
            [sys.executable, "-IS", "-c", _MEASURE, figures.name, *command.arguments],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=os.environ | {"GOMAXPROCS": "1"},
        )
        if not re.search(command.proof, done.stdout):
            sys.exit(f"{command.arguments[0]} did not read the log: {done.stdout[-500:]!r}")
        return Cost(*map(float, figures.read().split()))


def best_of_turns(*commands: Command) -> list[Cost]:
    """They take turns, so that a slow spell of the machine meets them all."""
    rounds = [[measure(command) for command in commands] for _ in range(ROUNDS)]
    return [min(costs) for costs in zip(*rounds, strict=True)]
