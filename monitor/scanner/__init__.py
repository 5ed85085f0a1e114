"""Runs the pipeline over finished logs."""

import math
import os
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from monitor.core.naming import STDIN
from monitor.core.series import PLOT_POINTS, MarkedSteps
from monitor.errors import UserError
from monitor.pipeline.charts import Retention
from monitor.pipeline.profiles import Profiles
from monitor.reports.report import Report, RunReport
from monitor.scanner.one_run import ScannedRun, scan_run, size_of, unread_path, written_at
from monitor.scanner.workers import Progress, read_each
from monitor.settings.config import config_path, load_config
from monitor.siblings.finished import FinishedRuns
from monitor.sources.discover import discover
from monitor.sources.found_run import FoundRun
from monitor.sources.passed_over import each_named

PathLike = str | os.PathLike[str]


def scan_paths(
    paths: PathLike | Iterable[PathLike],
    *,
    config: PathLike | None = None,
    rules: PathLike | None = None,
    series: bool = False,
    plots: bool = False,
    charts: bool = False,
    whole: Iterable[MarkedSteps] = (),
    exclude: Iterable[str] = (),
    since: float = 0.0,
    progress: Progress | None = None,
    explain: bool = False,
    jobs: int = 1,
) -> Report:
    """`series` keeps every point of each signal, `plots` enough of them for a sparkline, and
    `charts` all that a page can show, and the `whole` steps unthinned. Up to `jobs` processes read
    the runs written `since`.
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
    found = [run for run in found if written_at(run) >= since]
    retention = Retention.for_report(len(found)) if charts else Retention(PLOT_POINTS * plots, 0)
    retention = retention._replace(points=None if series else retention.points, whole=tuple(whole))

    def read(index: int, on_read: Callable[[int], None]) -> ScannedRun:
        return scan_run(found[index], profiles.of(found[index]), retention, explain, on_read)

    # Only this process can read its standard input.
    jobs = 1 if any(STDIN in run.files for run in found) else jobs
    results = read_each(read, [size_of(run) for run in found], jobs, progress)
    scanned = list(zip(found, results, strict=True))
    for run, each in scanned:
        each.report = _dated(each.report, written_at(run), settings.history.older_than_seconds)
    report = _report(scanned, errors, profiles)
    explanations = [each.explanation for each in results if each.explanation] if explain else None
    ignored = report.ignored + each_named(others)
    return replace(report, ignored=ignored, passed_over=others, explanations=explanations)


def _dated(run: RunReport, written: float, old_after: float) -> RunReport:
    """A log that has long been silent is not `running`, though it tells of no end."""
    if not run.records or math.isinf(written):
        return run
    if run.status == "running" and time.time() - written > old_after:
        run = replace(run, status="ended", ending="no ending in the log")
    return replace(run, seen_at=written, ended_at=None if run.status == "running" else written)


def _report(
    scanned: list[tuple[FoundRun, ScannedRun]], errors: list[str], profiles: Profiles
) -> Report:
    """`errors` are of the paths in which no run was found."""
    runs, unread, finished = [], [unread_path(error) for error in errors], FinishedRuns()
    errors, ignored = list(errors), list[str]()
    with_runs = {run.pattern for run, each in scanned if each.summary}
    for run, each in scanned:
        errors += each.errors
        if each.summary:
            runs.append(each.report)
            finished.add(each.summary, profiles.of(run))
        else:
            unread.append(each.report)
        if each.why_unread:
            # A folder of runs also holds files that are no logs: a fault only if none is one.
            is_stray = run.pattern in with_runs and os.path.isdir(run.pattern)
            (ignored if is_stray else errors).append(each.why_unread)
    return Report(finished.with_notes(runs), errors, ignored, None, unread, finished.sweeps())
