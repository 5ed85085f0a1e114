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
from monitor.siblings.comparison import compare
from monitor.siblings.finished import with_standing
from monitor.siblings.grouping import groups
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
        run = found[index]
        scanned = scan_run(run, profiles.of(run), retention, explain, on_read)
        scanned.report = _dated(
            scanned.report, written_at(run), settings.history.older_than_seconds
        )
        return scanned

    # Only this process can read its standard input.
    jobs = 1 if any(STDIN in run.files for run in found) else jobs
    results = read_each(read, [size_of(run) for run in found], jobs, progress)
    report = _report(list(zip(found, results, strict=True)), errors, profiles)
    return replace(
        report,
        ignored=report.ignored + each_named(others),
        passed_over=others,
        explanations=[each.explanation for each in results if each.explanation]
        if explain
        else None,
    )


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
    unread = [*map(unread_path, errors), *(each.report for _, each in scanned if not each.summary)]
    with_runs = {run.pattern for run, each in scanned if each.summary}
    errors, ignored = list(errors), list[str]()
    for run, each in scanned:
        errors += each.errors
        if each.why_unread:
            # A folder of runs also holds files that are no logs: a fault only if none is one.
            is_stray = run.pattern in with_runs and os.path.isdir(run.pattern)
            (ignored if is_stray else errors).append(each.why_unread)
    summaries = [each.summary for _, each in scanned if each.summary]
    profile_of = {run.identity.name: profiles.of(run) for run, _ in scanned}
    standings = dict(compare(summaries, lambda name: profile_of[name].forecaster))
    runs = [
        with_standing(run, standings[run.run], profile_of[run.run].rules)
        if run.run in standings
        else run
        for run in (each.report for _, each in scanned if each.summary)
    ]
    return Report(runs, errors, ignored, None, unread, list(groups(summaries)))
