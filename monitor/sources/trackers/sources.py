"""What a path is to the trackers."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TypeVar

from monitor.parse import Rows
from monitor.sources.trackers import files, mlflow_database, mlflow_files
from monitor.sources.trackers.base import Extent, RowSource, StoreBusyError, TrackedRun, file_extent

_Result = TypeVar("_Result")
_BUSY_TRIES, _BUSY_PAUSE = 30, 0.05


def sources_in(folder: str) -> list[str] | None:
    """For a folder that is a tracker's own, the paths in it that stand for runs. Else None."""
    wandb = files.wandb_file_in(folder)
    return [wandb] if wandb else mlflow_files.runs_in(folder)


def row_source(path: str) -> RowSource | None:
    """The run that an absolute path stands for, if it is no byte stream."""
    if mlflow_files.is_run(path):
        return mlflow_files.FileRun(path)
    return mlflow_database.DatabaseRun(path) if mlflow_database.is_run(path) else None


def extent_of(path: str) -> Extent:
    """Of a file, or of the run that an absolute path stands for. Raises `OSError`."""
    return rows.extent() if (rows := row_source(path)) else file_extent(path)


def describe(path: str) -> TrackedRun | None:
    """The run of an absolute path, where a tracker has a say. Raises `TooEarlyError`, `OSError`."""
    if source := row_source(path):
        return patiently(source.describe)
    file = Path(path)
    if file.suffix == ".wandb":
        return files.wandb_run(file)
    return files.tensorboard_run(file) if "tfevents" in file.name else None


def read_all(source: RowSource) -> Iterator[Rows]:
    batch = patiently(source.read, "")
    yield batch.rows
    while batch.lag:
        batch = patiently(source.read, batch.cursor)
        yield batch.rows


def patiently(read: Callable[..., _Result], *arguments: object) -> _Result:
    """For a read that cannot be put off: wait a few seconds for a store that is busy."""
    for _ in range(_BUSY_TRIES):
        try:
            return read(*arguments)
        except StoreBusyError:
            time.sleep(_BUSY_PAUSE)
    return read(*arguments)
