"""Reads the files of one finished run."""

import contextlib
import functools
import gzip
import itertools
import math
import os
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from monitor.core.naming import STDIN
from monitor.core.run_summary import RunSummary
from monitor.parse import Rows
from monitor.parse.decode.encodings import GZIP_MAGIC, GzipCutter
from monitor.pipeline.charts import Retention
from monitor.pipeline.pipeline import Pipeline, Profile
from monitor.reports.input_problems import (
    is_empty,
    path_problem,
    signal_problem,
    stepless_problem,
    why_unread,
)
from monitor.reports.report import RunReport
from monitor.sources.found_run import FoundRun
from monitor.sources.in_step import in_step
from monitor.sources.links import open_checked
from monitor.sources.trackers.base import StoreBusyError
from monitor.sources.trackers.sources import read_all, row_source

if TYPE_CHECKING:
    from monitor.parse.explanation import RunExplanation

_PIECE = 1 << 17


@dataclass
class ScannedRun:
    """Plain data, since it may come from another process."""

    report: RunReport = field(init=False)
    summary: RunSummary | None = None  #: None if it has no step and no alert, and so is no run.
    explanation: "RunExplanation | None" = None
    errors: list[str] = field(default_factory=list)  #: Of the files that could not be read.
    why_unread: str = ""  #: If its files could be read, and still it is no run.


def scan_run(
    run: FoundRun,
    profile: Profile,
    retention: Retention,
    explain: bool,
    on_read: Callable[[int], None],
) -> ScannedRun:
    """`on_read` is given the size of each piece."""
    pipeline, scanned, head = Pipeline(run.identity, profile, retention), ScannedRun(), b""
    if explain:
        from monitor.parse.explanation import Explainer

        explainer = Explainer(pipeline.reader)
    pieces = functools.partial(_whole_log, run, scanned.errors)
    for file, piece in in_step(run.files, pieces, profile.parser_config):
        if piece is None:
            pipeline.close(file)
        else:
            pipeline.feed(file, piece)
        if isinstance(piece, bytes):
            head = head or piece[:4096]
            on_read(len(piece))
    pipeline.end()
    report = pipeline.report(retention.points != 0)
    if explain:
        path = run.pattern if run.files[1:] else run.files[0]
        scanned.explanation = explainer.explain(report.run, path)
    if report.records or pipeline.reader.is_tracked or any(it.is_alert for it in report.incidents):
        scanned.report = replace(report, input_problem=signal_problem(report))
        scanned.summary = pipeline.summary()
    elif scanned.errors:
        scanned.report = unread_path(scanned.errors[0])
    else:
        trainer, empty = pipeline.reader.trainer, is_empty(report, head)
        problem = stepless_problem(report, trainer, empty, live=False, head=head)
        scanned.report = replace(report, path=run.files[0], paths=run.files, input_problem=problem)
        scanned.why_unread = f"{run.files[0]}: {why_unread(report, head)}"
    return scanned


def unread_path(fault: str) -> RunReport:
    path = fault.partition(": ")[0]
    return RunReport(run=path, path=path, input_problem=path_problem(fault, live=False))


def size_of(run: FoundRun) -> int:
    """In bytes, as far as can be told without reading."""
    size = 0
    for part in itertools.chain(run.files, *run.rotated.values()):
        with contextlib.suppress(OSError):
            size += os.path.getsize(part)
    return size


def written_at(run: FoundRun) -> float:
    """When any of its files last was. Infinite for a pipe, and where that cannot be told."""
    try:
        return max(map(_written_at, run.files))
    except (OSError, StoreBusyError):
        return math.inf


def _written_at(path: str) -> float:
    if rows := row_source(os.path.abspath(path)):
        return rows.extent()[1] / 1e9
    return os.path.getmtime(path) if path != STDIN and os.path.isfile(path) else math.inf


def _whole_log(run: FoundRun, errors: list[str], file: str) -> Iterator[bytes | Rows]:
    for part in (*run.rotated.get(file, ()), file):
        try:
            yield from _pieces(part, inflate=part != file)
        except (OSError, EOFError, zlib.error) as error:
            errors.append(f"{part}: {getattr(error, 'strerror', None) or error}")


def _pieces(path: str, inflate: bool) -> Iterator[bytes | Rows]:
    if source := row_source(os.path.abspath(path)):
        yield from read_all(source)
        return
    with open(
        0 if path == STDIN else path, "rb", closefd=path != STDIN, opener=open_checked
    ) as raw:
        packed = inflate and raw.peek(len(GZIP_MAGIC)).startswith(GZIP_MAGIC)
        file, cutter = gzip.GzipFile(fileobj=raw) if packed else raw, GzipCutter()
        while piece := file.read(_PIECE):
            yield from cutter.cut(piece)
