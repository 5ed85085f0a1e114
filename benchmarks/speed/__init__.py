"""`scan` against mtail, in processor time, and on ten times the input."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.daemon.common import Row
from tests.support.corpus import read_log
from tests.support.daemon import COMMAND
from tests.support.runs import steps

SIZE, ROUNDS = 100_000_000, 3
PROGRAM = Path(__file__).with_name("deepspeed_chat.mtail")
#: `runvitals`, with no trainer known by name.
GENERIC = "import monitor.parse.config as v; v.TRAINERS = (); from monitor.cli import main; main()"


class Cost(NamedTuple):
    seconds: float  #: Of the processor, with start-up.
    mebibytes: float


def measure(command: list[str | Path], proof: bytes) -> Cost:
    """`proof` is a pattern that the output must hold, to show that the log was understood."""
    with tempfile.TemporaryFile() as output:
        env = os.environ | {"GOMAXPROCS": "1"}
        process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        output.seek(0)
        if not re.search(proof, printed := output.read()):
            sys.exit(f"{command[0]} did not read the log: {printed[-500:]!r}")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def repeated(text: bytes, size: int, path: Path) -> Path:
    with path.open("wb") as file:
        for done in range(0, size, len(text)):
            file.write(text[: size - done])
    return path


def sample(data: Path, name: str, trainer: str) -> bytes:
    """A real log, or a simulated one where the corpus is absent."""
    if (data / "corpus" / name).is_dir():
        return read_log(data, name)
    print(f"{name} is not in {data}: using a simulated log", file=sys.stderr)
    return b"".join(steps(trainer, 1000))


def mtail(log: Path) -> list[str | Path]:
    program = shutil.which("mtail") or sys.exit("mtail is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = ["--address", "127.0.0.1", "--port", str(free.getsockname()[1])]
    return [program, *listen, "--logtostderr", "--one_shot", "--progs", PROGRAM, "--logs", log]


def rows(data: Path) -> Iterator[Row]:
    chat = sample(data, "core-deepspeed-chat", "deepspeed-chat")
    verl = sample(data, "verl-qwen25-grpo-1", "verl")
    with tempfile.TemporaryDirectory() as folder:
        log = repeated(chat, SIZE, Path(folder, "chat.log"))
        long_lines = repeated(verl, SIZE, Path(folder, "verl.log"))
        scan, read = ["scan", "--json"], rb'"records": \d{4,}.*"reward"'
        commands = [
            (mtail(log), rb'(?s)"steps_total".*?"Value": \d{4,}'),
            ([COMMAND, *scan, log], rb'"format": "deepspeed-chat".*' + read),
            ([sys.executable, "-c", GENERIC, *scan, log], rb'"format": "text".*' + read),
            ([COMMAND, *scan, long_lines], rb'"format": "verl".*' + read),
        ]
        rounds = [[measure(*command) for command in commands] for _ in range(ROUNDS)]
        peer, ours, generic, wide = map(min, zip(*rounds, strict=True))
        tenfold = measure([COMMAND, *scan, repeated(chat, 10 * SIZE, log)], read)
    for name, cost in (
        ("`scan`", ours),
        ("The generic reader", generic),
        ("`scan` of verl's long lines", wide),
    ):
        ratio, speeds = peer.seconds / cost.seconds, (SIZE / 1e6 / c.seconds for c in (cost, peer))
        measured = "{:.2f} times ({:.1f} against {:.1f} MB/s)".format(ratio, *speeds)
        yield (
            f"{name} against mtail",
            "at least half as fast",
            measured,
            ratio >= 0.5,
        )
    # The long scan ran once, through the machine's slow spells too, so it is held against a mean.
    growth = tenfold.seconds / fmean(costs[1].seconds for costs in rounds)
    yield "Ten times the input: time", "at most 11 times", f"{growth:.1f} times", growth <= 11
    memory = f"{ours.mebibytes:.0f} MiB, then {tenfold.mebibytes:.0f} MiB"
    flat = tenfold.mebibytes <= 1.05 * ours.mebibytes
    yield "Ten times the input: memory", "flat (within 5%)", memory, flat
