"""Runs the pipeline over finished logs."""

import contextlib
import functools
import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

from monitor.config import config_path, load_config
from monitor.errors import UserError
from monitor.input_problems import (
    is_empty,
    path_problem,
    signal_problem,
    stepless_problem,
    why_unread,
)
from monitor.parse import Rows
from monitor.parse.decode.encodings import GZIP_MAGIC, GzipCutter
from monitor.parse.explanation import Explainer, RunExplanation
from monitor.pipeline import Pipeline, Profile
from monitor.profiles import Profiles
from monitor.report import Report, RunReport
from monitor.run_history import Retention
from monitor.series import PLOT_POINTS
from monitor.siblings.finished import FinishedRuns
from monitor.tail.discover import discover
from monitor.tail.found_run import FoundRun
from monitor.tail.in_step import in_step
from monitor.tail.links import open_checked
from monitor.tail.passed_over import each_named
from monitor.tail.pattern import STDIN
from monitor.tail.trackers.sources import read_all, row_source

_PIECE = 1 << 17

PathLike = str | os.PathLike[str]
#: Called with how many bytes have been read, and how many there are in all.
Progress = Callable[[int, int], None]


def scan_paths(
    paths: PathLike | Iterable[PathLike],
    *,
    config: PathLike | None = None,
    rules: PathLike | None = None,
    series: bool = False,
    plots: bool = False,
    charts: bool = False,
    exclude: Iterable[str] = (),
    progress: Progress | None = None,
    explain: bool = False,
) -> Report:
    """`series` keeps every point of each signal, `plots` enough of them for a sparkline, and
    `charts` all that a page can show.
    """
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    file = config_path(Path(config) if config else None)
    settings = load_config(file, {"rules": rules, "exclude": list(exclude)})
    profiles = Profiles(settings, origin=str(file or ""))
    names = [os.fspath(path) for path in given]
    if not (names or settings.runs):
        raise UserError("give a log file, a folder, a glob or -, or a config with `runs`")
    others: dict[str, str] = {}
    found, errors = discover(names, settings, passed_over=others)
    meter = _ScanProgress(found, progress)
    meter.unread = [_unread_path(error) for error in errors]
    meter.explanations = [] if explain else None
    retention = Retention.for_report(len(found)) if charts else Retention(PLOT_POINTS * plots, 0)
    if series:
        retention = retention._replace(points=None)
    runs, read, finished = [], set(), FinishedRuns()
    for run in found:
        report = _scan_run(run, profiles.of(run), retention, meter, errors, finished)
        if report:
            runs.append(report)
            read.add(run.pattern)
    # A folder of runs also holds files that are no logs. That is a fault only if none is one.
    errors += [text for pattern, text in meter.strays if pattern not in read]
    ignored = [text for pattern, text in meter.strays if pattern in read]
    runs = finished.with_notes(runs)
    return Report(runs, errors, ignored + each_named(others), meter.explanations, meter.unread)


class _ScanProgress:
    def __init__(self, runs: list[FoundRun], progress: Progress | None) -> None:
        self._progress, self._done, self._total = progress, 0, 0
        self.strays: list[tuple[str, str]] = []
        self.unread: list[RunReport] = []
        self.explanations: list[RunExplanation] | None = None
        for run in runs if progress else ():
            for file in run.files:
                for part in (*run.rotated.get(file, ()), file):
                    with contextlib.suppress(OSError):
                        self._total += os.path.getsize(part)

    def add(self, size: int) -> None:
        self._done += size
        if self._progress:
            self._progress(self._done, self._total)


def _scan_run(
    run: FoundRun,
    profile: Profile,
    retention: Retention,
    meter: _ScanProgress,
    errors: list[str],
    finished: FinishedRuns,
) -> RunReport | None:
    pipeline = Pipeline(run.identity, profile, retention)
    explainer = None if meter.explanations is None else Explainer(pipeline.reader)
    head, faults = b"", len(errors)
    pieces = functools.partial(_whole_log, run, meter, errors)
    for file, piece in in_step(run.files, pieces, profile.parser_config):
        if piece is None:
            pipeline.close(file)
            continue
        pipeline.feed(file, piece)
        if isinstance(piece, bytes):
            head = head or piece[:4096]
    pipeline.end()
    report = pipeline.report(retention.points != 0)
    if explainer and meter.explanations is not None:
        path = run.pattern if run.files[1:] else run.files[0]
        meter.explanations.append(explainer.explain(report.run, path))
    if report.records or any(incident.is_alert for incident in report.incidents):
        finished.add(pipeline, profile)
        return replace(report, input_problem=signal_problem(report))
    if errors[faults:]:
        meter.unread.append(_unread_path(errors[faults]))
    else:
        trainer, empty = pipeline.reader.trainer, is_empty(report, head)
        problem = stepless_problem(report, trainer, empty, live=False, head=head)
        unread = replace(report, path=run.files[0], paths=run.files, input_problem=problem)
        meter.unread.append(unread)
        text = f"{run.files[0]}: {why_unread(report, head)}"
        if os.path.isdir(run.pattern):
            meter.strays.append((run.pattern, text))
        else:
            errors.append(text)
    return None


def _unread_path(fault: str) -> RunReport:
    path = fault.partition(": ")[0]
    return RunReport(run=path, path=path, input_problem=path_problem(fault, live=False))


def _whole_log(
    run: FoundRun, meter: _ScanProgress, errors: list[str], file: str
) -> Iterator[bytes | Rows]:
    for part in (*run.rotated.get(file, ()), file):
        try:
            for piece in _pieces(part, inflate=part != file):
                yield piece
                if isinstance(piece, bytes):
                    meter.add(len(piece))
        except (OSError, EOFError, zlib.error) as error:
            errors.append(f"{part}: {getattr(error, 'strerror', None) or error}")


def _pieces(path: str, inflate: bool) -> Iterator[bytes | Rows]:
    if source := row_source(os.path.abspath(path)):
        yield from read_all(source)
        return
    with contextlib.ExitStack() as stack:
        file = (
            sys.stdin.buffer
            if path == STDIN
            else stack.enter_context(open(path, "rb", opener=open_checked))
        )
        if inflate and file.read(len(GZIP_MAGIC)) == GZIP_MAGIC:
            file.seek(0)
            file = cast(BinaryIO, stack.enter_context(gzip.open(file)))
        elif inflate:
            file.seek(0)
        cutter = GzipCutter()
        while piece := file.read(_PIECE):
            yield from cutter.cut(piece)
