"""Which run a W&B or TensorBoard file belongs to, by its beginning and the files around it."""

import contextlib
import os
import re
from pathlib import Path

from monitor.core.fallback import fallback
from monitor.parse.formats import event_folders, tfrecord, wandb_records
from monitor.parse.limits import SkippedError
from monitor.sources.handle import read_head
from monitor.sources.trackers.base import TrackedRun

_WANDB_FOLDER = re.compile(r"(?:offline-)?run-\d{8}_\d{6}-(.+)")
_WANDB_HEAD = 8 * wandb_records.BLOCK_BYTES  # The record with the name also has all the settings.
_EVENTS_HEAD = 4096


class TooEarlyError(Exception):
    """The file does not yet hold what tells its run."""


def wandb_file_in(folder: str) -> str | None:
    """The run file of a W&B run's folder. The rest is W&B's own logs, and copies."""
    run = _WANDB_FOLDER.fullmatch(os.path.basename(os.path.abspath(folder)))
    path = os.path.join(folder, f"run-{run[1]}.wandb") if run else None
    return path if path and os.path.isfile(path) else None


def wandb_run(path: Path) -> TrackedRun | None:
    """A resumed run has a new folder, and the same id."""
    head = read_head(str(path), _WANDB_HEAD)
    if not wandb_records.MAGIC.startswith(head[: len(wandb_records.MAGIC)]):
        return None
    for record in wandb_records.RecordReader().feed(head):
        if record.HasField("run"):
            run = record.run
            fields = (run.id, run.name, run.group or run.sweep)
            id_, name, group = (field.decode(errors="replace") for field in fields)
            store = path.parent.parent if _WANDB_FOLDER.fullmatch(path.parent.name) else path
            return TrackedRun(f"{store}/{id_}", id_, name, group)
        if record.HasField("history"):
            return None
    if len(head) < wandb_records.BLOCK_BYTES:
        raise TooEarlyError
    return None


def tensorboard_run(path: Path) -> TrackedRun | None:
    """The folder above, if the file's own holds only a part of a run."""
    folder = path.parent
    above = TrackedRun(str(folder.parent))
    head, tags = read_head(str(path), _EVENTS_HEAD), set[str]()
    if event_folders.holds_hparams(str(folder), head) and _has_events(folder.parent):
        return above
    payloads = list(tfrecord.payloads(head))
    for payload in payloads:
        with contextlib.suppress(SkippedError):
            tags.update(tag for tag, *_ in tfrecord.scalars(payload))
    if len(tags) == 1 and (curve := event_folders.curve(str(folder), *tags)):
        run = folder.parents[curve.depth - 1]
        if _has_events(run):
            return TrackedRun(str(run))
    is_blank = len(payloads) <= 1 and len(head) < _EVENTS_HEAD  # The first only has the version.
    if is_blank and not tags and any(map(_has_events, folder.parents[:2])):
        raise TooEarlyError
    if event_folders.TRAINING.fullmatch(folder.name):
        # Keras makes `validation` only after the first epoch, and its files end in `.v2`.
        beside = any(map(event_folders.VALIDATION.fullmatch, _names(folder.parent)))
        return above if beside or path.suffix == ".v2" else None
    return above if event_folders.VALIDATION.fullmatch(folder.name) else None


@fallback(())
def _names(folder: Path) -> list[str]:
    return os.listdir(folder)


def _has_events(folder: Path) -> bool:
    return any("tfevents" in name for name in _names(folder))
