"""Time and memory of `scan` on ten times the input, in each format."""

import json
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.daemon.common import Row
from benchmarks.speed.cost import Command, Cost, measure
from tests.parse.files import cri
from tests.support.daemon import COMMAND
from tests.support.job_files import content, curve, wandb
from tests.support.trackers import DatabaseStore, FileStore

STEPS = 20_000
#: Memory is flat if it grows by no more than this share.
FLAT = 0.05

Writer = Callable[[Path, int], None]


def _file(name: str, make: Callable[[int], bytes] | None = None) -> Writer:
    def write(folder: Path, steps: int) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(make(steps) if make else content(name, last=steps))

    return write


def _store(kind: type[FileStore] | type[DatabaseStore]) -> Writer:
    def write(folder: Path, steps: int) -> None:
        store = kind(folder)
        store.log(store.start("run"), [("loss", *point) for point in curve(last=steps)])

    return write


def _json_lines(steps: int) -> bytes:
    rows = (json.dumps({"step": step, "loss": loss}) + "\n" for step, loss in curve(last=steps))
    return "".join(rows).encode()


FORMATS: dict[str, Writer] = {
    "text": _file("train.log"),
    "JSON Lines": _file("metrics.jsonl", _json_lines),
    "CSV": _file("metrics.csv"),
    "JSON": _file("trainer_state.json"),
    "container": _file("0.log", lambda steps: cri(content("train.log", last=steps))),
    "TensorBoard": _file("events.out.tfevents.1.host"),
    "W&B": _file(wandb("abc123")),
    "MLflow files": _store(FileStore),
    "MLflow database": _store(DatabaseStore),
}


def rows() -> Iterator[Row]:
    times, memory = {}, {}
    for name, write in FORMATS.items():
        small, large = _cost(write, STEPS), _cost(write, 10 * STEPS)
        times[name] = large.seconds / small.seconds
        memory[name] = large.mebibytes / small.mebibytes - 1
    what = f"Ten times the input, the worst of {len(FORMATS)} formats"
    worst = max(times, key=times.__getitem__)
    measured = f"{times[worst]:.1f} times ({worst})"
    yield f"{what}: time", "at most 11 times", measured, times[worst] <= 11
    worst = max(memory, key=memory.__getitem__)
    measured = f"{memory[worst]:+.1%} ({worst})"
    yield f"{what}: memory", f"flat (within {FLAT:.0%})", measured, memory[worst] <= FLAT


def _cost(write: Writer, steps: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        write(Path(folder), steps)
        return measure(Command([COMMAND, "scan", "--json", folder], b'"records": %d,' % steps))
