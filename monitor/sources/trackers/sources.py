"""What a path is to the trackers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from monitor.parse import Rows
from monitor.sources.patience import patiently
from monitor.sources.trackers import files, mlflow_database, mlflow_files
from monitor.sources.trackers.base import Extent, RowSource, TrackedRun, file_extent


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
    batch = None
    while not batch or batch.lag:
        batch = patiently(partial(source.read, batch.position.cursor if batch else ""))
        yield batch.rows
