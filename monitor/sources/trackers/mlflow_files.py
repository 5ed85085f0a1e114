"""MLflow's file store: `EXPERIMENT/RUN/meta.yaml` stands for a run, with a file for each key."""

import contextlib
import heapq
import json
import os
import re
import time
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

import yaml

from monitor.core.fallback import fallback
from monitor.parse import limits
from monitor.parse.formats.scalars import Scalar
from monitor.sources.chunk import CHUNK
from monitor.sources.handle import FileHandle, read_head
from monitor.sources.trackers.base import (
    Batch,
    Extent,
    TrackedRun,
    file_extent,
    mlflow_batch,
    mlflow_group,
)

META = "meta.yaml"
RUN_ID = re.compile(r"[0-9a-f]{32}")
_STATUSES = {b"3": "FINISHED", b"4": "FAILED", b"5": "KILLED"}
_STATUS = re.compile(rb"^status: (\d)$", re.MULTILINE)
_LINE = re.compile(rb"(-?\d{1,18}) (\S{1,40})(?: (-?\d{1,18})(?: .*)?)?\r?")
_META_BYTES = 1 << 16
_LEAST_READ = 4096
#: The metrics of a run that has ended are looked at only so often.
_ENDED_SECONDS = 30


class _Line(NamedTuple):
    time: float  #: The latest so far in its file, so that a file's lines keep their order.
    key: str
    end: int
    scalar: Scalar | None  #: None if it is damaged.


@fallback(None)
def runs_in(folder: str) -> list[str] | None:
    """For the folder of an experiment or of a run, what stands for its runs. Else None."""
    name, meta = os.path.basename(os.path.abspath(folder)), os.path.join(folder, META)
    if RUN_ID.fullmatch(name) and b"run_id:" in _head(meta):
        return [meta]
    if name.isdigit() and b"artifact_location:" in _head(meta):
        return [
            os.path.join(folder, run, META) for run in os.listdir(folder) if RUN_ID.fullmatch(run)
        ]
    return None


def is_run(path: str) -> bool:
    folder, name = os.path.split(path)
    return name == META and bool(RUN_ID.fullmatch(os.path.basename(folder)))


class FileRun:
    def __init__(self, path: str) -> None:
        self._meta, self._folder = path, os.path.dirname(path)
        self._seen: tuple[Extent, dict[str, Extent]] | None = None
        self._look_at = 0.0

    def has_begun(self) -> bool:
        """Whether it has a metric or has failed. A sweep's parent run has neither."""
        return bool(self._metrics()) or self._status() == "FAILED"

    def describe(self) -> TrackedRun:
        experiment = os.path.dirname(self._folder)
        parent = _tag(self._folder, "parentRunId")
        if RUN_ID.fullmatch(parent):
            parent = _name(f"{experiment}/{parent}") or parent
        group = mlflow_group(parent, _meta(experiment, "name"))
        return TrackedRun(self._folder, os.path.basename(self._folder), _name(self._folder), group)

    def extent(self) -> Extent:
        return _total(file_extent(self._meta), self._metrics(), self._status())

    def changed(self) -> bool:
        if self._seen is None or self._seen[0] != file_extent(self._meta):
            return True
        return time.monotonic() >= self._look_at and self._seen[1] != self._metrics()

    def read(self, cursor: str) -> Batch:
        offsets, told = json.loads(cursor or '[{}, ""]')
        # The status is read first, so that no value can be missed before an ending.
        meta, status, metrics = file_extent(self._meta), self._status(), self._metrics()
        offsets = {
            key: at if (at := offsets.get(key, 0)) <= file.size else 0
            for key, file in metrics.items()
        }
        grown = [key for key, file in metrics.items() if file.size > offsets[key]]
        share = max(CHUNK // max(len(grown), 1), _LEAST_READ)
        files = {key: list(self._lines(key, offsets[key], share)) for key in grown}
        # Beyond the last line of a file that has more, the order of time is not yet known.
        cut = [k for k in grown if files[k] and metrics[k].size > offsets[k] + share]
        horizon = min((files[key][-1].time for key in cut), default=float("inf"))
        in_order = heapq.merge(*files.values(), key=_order)
        lines = list(takewhile(lambda line: line.time <= horizon, in_order))
        offsets |= {line.key: line.end for line in lines}
        self._seen = None if cut else (meta, metrics)
        self._look_at = time.monotonic() + (_ENDED_SECONDS if status else 0)
        return mlflow_batch(
            [line.scalar for line in lines],
            place=[offsets],
            offset=sum(offsets.values()),
            has_more=bool(cut),
            status=status,
            extent=_total(meta, metrics, status),
            told=told,
        )

    def _status(self) -> str:
        """Empty until it has ended."""
        found = _STATUS.search(_head(self._meta))
        return _STATUSES.get(found[1], "") if found else ""

    def _metrics(self) -> dict[str, Extent]:
        """By key. A key's slashes are folders."""
        root, metrics = f"{self._folder}/metrics/", {}
        walk = os.walk(root, onerror=_raise_unless_missing)
        paths = sorted(os.path.join(folder, name) for folder, _, names in walk for name in names)
        for path in paths[: limits.KEYS]:
            with contextlib.suppress(FileNotFoundError):
                metrics[path.removeprefix(root)] = file_extent(path)
        return metrics

    def _lines(self, key: str, offset: int, size: int) -> Iterator[_Line]:
        """The whole lines from `offset` on. Half a line is waited for."""
        data = FileHandle(f"{self._folder}/metrics/{key}").read(offset, size)
        if len(data) == size and b"\n" not in data:
            yield _Line(0.0, key, offset + size, None)
        latest = 0.0
        for text in data.split(b"\n")[:-1]:
            offset += len(text) + 1
            scalar = _scalar(key, text)
            latest = max(latest, scalar.time if scalar else 0.0)
            yield _Line(latest, key, offset, scalar)


def _order(line: _Line) -> tuple[float, int]:
    return line.time, line.scalar.step if line.scalar else 0


@fallback(None, ValueError)
def _scalar(key: str, line: bytes) -> Scalar | None:
    fields = _LINE.fullmatch(line)
    return fields and Scalar(key, int(fields[3] or 0), float(fields[2]), int(fields[1]) / 1000)


def _total(meta: Extent, metrics: dict[str, Extent], status: str) -> Extent:
    size = sum(file.size for file in metrics.values()) + bool(status)
    return Extent(size, max(file.mtime_ns for file in (meta, *metrics.values())))


def _raise_unless_missing(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@fallback(b"")
def _head(path: str) -> bytes:
    return read_head(path, _META_BYTES)


@fallback("", yaml.YAMLError, RecursionError)  # It may be half written.
def _meta(folder: str, key: str) -> str:
    data = yaml.load(_head(f"{folder}/{META}"), yaml.BaseLoader)
    return data[key] if isinstance(data, dict) and isinstance(data.get(key), str) else ""


def _tag(run: str, key: str) -> str:
    return _head(f"{run}/tags/mlflow.{key}").decode(errors="replace")


def _name(run: str) -> str:
    return _meta(run, "run_name") or _tag(run, "runName")
