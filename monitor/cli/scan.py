"""`runvitals scan`: report on finished logs."""

import contextlib
import json
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigOption, ExcludeOption, RulesOption
from monitor.core.formatting import complain
from monitor.errors import UserError

if TYPE_CHECKING:
    from monitor.core.output_file import OutputFile
    from monitor.core.series import MarkedSteps
    from monitor.reports.report import Report

#: Input smaller than this is read before a progress bar could be seen.
_LONG_INPUT = 8 << 20
_STEP = r"(\d{1,18}(?:\.\d+)?)([km]?)"
_UNITS = {"": 1, "k": 10**3, "m": 10**6}


def scan(
    paths: Annotated[
        list[str] | None,
        typer.Argument(metavar="PATH...", help="Log files, folders, globs, or - for stdin."),
    ] = None,
    config: ConfigOption = None,
    rules: RulesOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the report as JSON.")] = False,
    series: Annotated[
        bool, typer.Option("--series", help="With --json, add every point of each signal.")
    ] = False,
    explained: Annotated[
        bool, typer.Option("--explain", help="Show how each file was parsed, and why.")
    ] = False,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the report as one web page.")
    ] = None,
    steps: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIRST-LAST", help="With --html, keep every value of these steps, as 200k-210k."
        ),
    ] = None,
    exclude: ExcludeOption = None,
    since: Annotated[
        str | None,
        typer.Option(metavar="DURATION", help="Only runs with a file written since, such as 7d."),
    ] = None,
    jobs: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, help="Read with up to N processes. By default, one for each core."
        ),
    ] = None,
) -> None:
    """Report on finished logs. Exits 0 if all is well, 1 on alerts, 2 on input it cannot read."""
    from monitor.notify.durations import parse_duration
    from monitor.parse.limits import explain
    from monitor.scanner import scan_paths
    from monitor.scanner.workers import usable_cores

    if (whole := list(map(_step_range, steps or ()))) and not html:
        raise UserError("--steps is for the charts of --html; --json --series has every step")
    page = html and _page_file(html, paths or [])
    with _progress_bar() as progress:
        report = scan_paths(
            paths or [],
            config=config,
            rules=rules,
            series=series,
            exclude=exclude or (),
            since=time.time() - parse_duration(since) if since else 0.0,
            plots=not as_json,
            charts=bool(html),
            whole=whole,
            progress=progress,
            explain=explained,
            jobs=jobs or usable_cores(),
        )
    if as_json:
        print(json.dumps(report.to_json(points=series), allow_nan=False))
    else:
        from monitor.cli.explain import print_explanations
        from monitor.cli.summary import print_report

        print_explanations(report.explanations or [])
        print_report(report)
    warnings = [
        f"{run.path}: warning: skipped {count} x {explain(reason)}"
        for run in report.runs
        for reason, count in run.skipped_input.items()
    ]
    for line in (*warnings, *report.errors):
        complain(line)
    if page:
        _write_page(report, page, whole)
    raise typer.Exit(2 if report.errors else int(bool(report.alerts)))


def _step_range(text: str) -> "MarkedSteps":
    from monitor.core.series import MarkedSteps

    if match := re.fullmatch(f"{_STEP}-{_STEP}", text.lower().replace(",", "")):
        first, last = (round(float(match[at]) * _UNITS[match[at + 1]]) for at in (1, 3))
        if first <= last:
            return MarkedSteps(None, first, last)
    raise UserError(f"--steps {text}: give the first and the last step, as in 200k-210k")


def _page_file(path: Path, inputs: list[str]) -> "OutputFile":
    """It is checked before anything is read, as reading may take long."""
    from monitor.core.naming import STDIN
    from monitor.core.output_file import OutputFile
    from monitor.parse.file_types import might_be_log
    from monitor.serve.html import is_report
    from monitor.sources.pattern import PathPattern

    page = OutputFile(path, "report", is_report)
    page.check(0 if each == STDIN else each for each in inputs)
    # In a folder that is scanned, an empty file is a log that is yet to be written.
    if os.path.isfile(path) and not os.path.getsize(path) and might_be_log(path.name):
        file = os.path.abspath(path)
        page.check(path for each in inputs if PathPattern(each).below(file) is not None)
    return page


def _write_page(report: "Report", page: "OutputFile", whole: "list[MarkedSteps]") -> None:
    from monitor.serve.html import render_report

    if not report.runs and page.path.is_file() and page.path.stat().st_size:
        complain(f"no run was read, so {page.path} is left as it was")
    else:
        page.write(render_report(report, whole).encode(errors="replace"))


@contextlib.contextmanager
def _progress_bar() -> Iterator[Callable[[int, int], None] | None]:
    if not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    columns = (*Progress.get_default_columns(), DownloadColumn())
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Finding logs", total=None)

        def show(done: int, total: int) -> None:
            long, known = max(done, total) > _LONG_INPUT, total if total >= done else None
            bar.update(task, description="Reading", completed=done, total=known, visible=long)

        yield show
