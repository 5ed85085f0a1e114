"""What is known of a tracker's run, and how one that is no byte stream is read."""

import json
import os
from collections.abc import Sequence
from typing import NamedTuple, Protocol

from monitor.core.events import Event, TrackerEnded
from monitor.parse import Rows
from monitor.parse.formats.scalars import Scalar
from monitor.sources.position import Position

ENDINGS: dict[str, Event] = {
    "FINISHED": TrackerEnded(status="closed"),
    "FAILED": TrackerEnded(status="failed", text="MLflow's status is FAILED"),
    "KILLED": TrackerEnded(status="interrupted"),
}


class TrackedRun(NamedTuple):
    origin: str  #: Absolute. Sources with the same origin are one run.
    id: str = ""  #: Empty where the tracker has none, and the run is the folder `origin`.
    name: str = ""
    group: str = ""


class Extent(NamedTuple):
    """How much a run holds, as a file's size and time of change would say."""

    size: int
    mtime_ns: int


def file_extent(path: str) -> Extent:
    status = os.stat(path)
    return Extent(status.st_size, status.st_mtime_ns)


class Batch(NamedTuple):
    rows: Rows
    position: Position  #: After them. Its offset is on the scale of `Extent.size`.
    lag: int  #: What is left to read, on that scale.


class StoreBusyError(BlockingIOError):
    """The trainer is writing. Try again later."""


class RowSource(Protocol):
    """One run of a store. Its methods raise `OSError` if the store cannot be read."""

    def describe(self) -> TrackedRun: ...

    def extent(self) -> Extent: ...

    def read(self, cursor: str) -> Batch:
        """A bounded number of the rows after `cursor`, which is empty at the start."""

    def changed(self) -> bool:
        """Whether there may be more since the last read. It is cheap."""


def mlflow_batch(
    scalars: Sequence[Scalar | None],
    *,
    place: Sequence[object],
    offset: int,
    has_more: bool,
    status: str,
    extent: Extent,
    told: str,
) -> Batch:
    """An ending follows all values. A cursor is the store's `place`, and the ending last `told`.

    A scalar that is damaged is None.
    """
    # MLflow's own figures of the host have a clock of their own, and go on while a job hangs.
    items: list[Scalar | Event] = [it for it in scalars if it and not it.key.startswith("system/")]
    ending = status if status in ENDINGS and not has_more else ""
    if ending and (items or ending != told):
        items.append(ENDINGS[ending])
    offset, cursor = offset + bool(ending), json.dumps([*place, ending])
    return Batch(
        Rows("mlflow", items, scalars.count(None)),
        Position(offset, mtime_ns=extent.mtime_ns, cursor=cursor),
        max(extent.size - offset, 1) if has_more else 0,
    )


def mlflow_group(parent: object, experiment: object) -> str:
    """The trials of a sweep share a parent run, or else an experiment."""
    return str(parent or (experiment if experiment != "Default" else "") or "")
