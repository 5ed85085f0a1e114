"""The speed of `scan`, in processor time, against the first release and against mtail."""

import shutil
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from tests.release.builds import RELEASES, install

from benchmarks.daemon.common import Row
from benchmarks.speed import logs
from benchmarks.speed.cost import Command, Cost, best_of_turns
from tests.support.corpus import read_log

PROGRAM = Path(__file__).with_name("deepspeed_chat.mtail")
PROSE_LINES, KEY_LINES, CHAT_BYTES = 100_000, 20_000, 50_000_000
_READ = rb'"records": \d{4,}.*"loss"'


def rows(data: Path) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        ours, first = (install(folder, it).home / "bin/runvitals" for it in (None, RELEASES[0]))
        prose, keys, chat = (folder / f"{each}.log" for each in ("prose", "keys", "chat"))
        prose.write_text("".join(logs.prose(data, PROSE_LINES)))
        keys.write_text("".join(logs.changing_keys(KEY_LINES)))
        for what, paths, times in (
            ("All of the first corpus", logs.corpus(data, folder / "corpus"), 2),
            ("A log that is 99% prose", [prose], 5),
            ("A log whose keys keep changing", [keys], 5),
        ):
            costs = best_of_turns(*(_scan(command, paths) for command in (ours, first)))
            yield _row(f"{what}, against the first release", times, paths, *costs)
        chat.write_bytes(logs.repeated(read_log(data, "core-deepspeed-chat"), CHAT_BYTES))
        costs = best_of_turns(_scan(ours, [chat]), _mtail(chat))
        yield _row("The repeated DeepSpeed-Chat log, against mtail", 0.5, [chat], *costs)


def _scan(command: Path, paths: list[Path]) -> Command:
    return Command([command, "scan", "--json", *paths], _READ)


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
