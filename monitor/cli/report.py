"""`runvitals report`."""

import json
import sys
import time
from typing import Annotated

import typer

from monitor.cli.options import AskedStateDir, AskedUrl, SinceOption, asked_folder
from monitor.core.formatting import complain

#: On a terminal, so many failed runs are shown in full.
_MOST_IN_FULL = 5


def report(
    since: SinceOption = "24h",
    as_json: Annotated[bool, typer.Option("--json", help="Print the runs as JSON.")] = False,
    state_dir: AskedStateDir = None,
    url: AskedUrl = None,
) -> None:
    """Say what ran, what failed and why, what that cost, and what to restart."""
    from monitor.history.failed_run import usable_checkpoint
    from monitor.history.overview import Overview
    from monitor.history.records import read_history
    from monitor.history.unwatched import as_they_stand
    from monitor.notify.durations import parse_duration
    from monitor.reports.report import VERSION, run_json

    seconds, folder, problems = parse_duration(since), asked_folder(state_dir, url), list[str]()
    if url:
        from monitor.cli.finding import connect

        runs = connect(None, url).history(since)
    else:
        runs = as_they_stand(read_history(folder, time.time() - seconds, problems))
    if as_json:
        listed = [run_json(run) | {"checkpoint": usable_checkpoint(run)} for run in runs]
        print(json.dumps({"version": VERSION, "runs": listed}, allow_nan=False))
    else:
        overview = Overview(runs, seconds)
        most = _MOST_IN_FULL if sys.stdout.isatty() else None
        print(overview.title, *overview.lines(most), sep="\n")
    for problem in problems:
        complain(problem)
