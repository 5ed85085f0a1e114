"""The speed of `scan`, in processor time, against an earlier commit and against mtail."""

import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.daemon.common import Row
from benchmarks.speed import logs
from benchmarks.speed.cost import Command, Cost, best_of_turns
from tests.support.corpus import read_log

ROOT = Path(__file__).parents[2]
PROGRAM = Path(__file__).with_name("deepspeed_chat.mtail")
BASELINE, CHAT_BYTES = "4faae4e", 50_000_000
_READ = rb'"records": \d{4,}.*"loss"'
_MAIN = "import sys; sys.path.insert(0, sys.argv.pop(1)); from monitor.cli import main; main()"


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        archive = subprocess.check_output(
            ["git", "archive", BASELINE, "monitor", "rules"], cwd=ROOT
        )
        subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
        paths = logs.corpus(data, folder / "corpus")
        costs = best_of_turns(_scan(ROOT, paths), _scan(folder, paths))
        yield _row(f"The open corpora, against commit {BASELINE}", 3, paths, *costs)
        chat = folder / "chat.log"
        chat.write_bytes(logs.repeated(read_log(data, "core-deepspeed-chat"), CHAT_BYTES))
        costs = best_of_turns(_scan(ROOT, [chat]), _mtail(chat))
        yield _row("The repeated DeepSpeed-Chat log, against mtail", 0.4, [chat], *costs)


def _scan(tree: Path, paths: list[Path]) -> Command:
    return Command([sys.executable, "-c", _MAIN, tree, "scan", "--json", *paths], _READ)


def _mtail(log: Path) -> Command:
    program = shutil.which("mtail") or sys.exit("mtail is not installed")
    with socket.create_server(("127.0.0.1", 0)) as free:
        listen = ["--address", "127.0.0.1", "--port", str(free.getsockname()[1])]
    arguments = [program, *listen, "--logtostderr", "--one_shot", "--progs", PROGRAM, "--logs", log]
    return Command(arguments, rb'(?s)"steps_total".*?"Value": \d{4,}')


def _row(measure: str, times: float, paths: list[Path], ours: Cost, theirs: Cost) -> Row:
    megabytes = sum(path.stat().st_size for path in paths) / 1e6
    ratio = theirs.seconds / ours.seconds
    speeds = f"{megabytes / ours.seconds:.2g} against {megabytes / theirs.seconds:.2g} MB/s"
    return measure, f"{times} times as fast", f"{ratio:.2f} times ({speeds})", ratio >= times
