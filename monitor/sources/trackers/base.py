"""What is known of a tracker's run, and how one that is no byte stream is read."""

import os
from typing import NamedTuple, Protocol

from monitor.core.events import Event, TrackerEnded
from monitor.parse import Rows
from monitor.parse.formats.scalars import Scalar

_ENDINGS: dict[str, Event] = {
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
    cursor: str  #: Where to go on. It is stored.
    offset: int  #: The same place, on the scale of `Extent.size`.
    extent: Extent
    lag: int  #: What is left to read, on that scale.


class StoreBusyError(OSError):
    """The trainer is writing. Try again later."""


class RowSource(Protocol):
    """One run of a store. Its methods raise `OSError` if the store cannot be read."""

    def describe(self) -> TrackedRun: ...

    def extent(self) -> Extent: ...

    def changed(self) -> bool:
        """Whether there may be more since the last read. It is cheap."""

    def read(self, cursor: str) -> Batch:
        """A bounded number of the rows after `cursor`, which is empty at the start."""


def has_ended(status: str) -> bool:
    return status in _ENDINGS


def mlflow_rows(
    scalars: list[Scalar], damaged: int, status: str, told: str, more: bool
) -> tuple[Rows, str]:
    """The rows to feed, and the ending that has then been `told`. An ending follows all values."""
    # MLflow's own figures of the host have a clock of their own, and go on while a job hangs.
    items: list[Scalar | Event] = [it for it in scalars if not it.key.startswith("system/")]
    ending = status if has_ended(status) and not more else ""
    if ending and (items or ending != told):
        items.append(_ENDINGS[ending])
    return Rows("mlflow", items, damaged), ending


def mlflow_group(parent: object, experiment: object) -> str:
    """The trials of a sweep share a parent run, or else an experiment."""
    return str(parent or (experiment if experiment != "Default" else "") or "")
