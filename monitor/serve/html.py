"""The pages. Each is one self-contained file, and all that goes into it is escaped."""

from __future__ import annotations

import base64
import glob
import hashlib
import re
import time
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote

from monitor.core import formatting
from monitor.core.version import __version__
from monitor.notify.mutes import CONFIG_PREFIX, concerns_run, describe_match
from monitor.notify.wording import incident_name
from monitor.reports.report import Report, RunReport, time_json
from monitor.serve import chart
from monitor.serve.health import LEVELS, RunHealth, run_health, worst_first
from monitor.serve.sweep import SweepView, sweep_views

if TYPE_CHECKING:
    from collections.abc import Sequence

    from jinja2 import Environment

    from monitor.serve.view import DaemonStatus

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES = ("page.css", "chart.css", "print.css")
#: One script, in this order: they share their top-level names. The pages are complete without it.
_SCRIPTS = ("patch.js", "live.js", "buttons.js", "filter.js", "print.js")
#: They follow in a block, which keeps their names from the others.
_CHART_SCRIPTS = ("axis", "curve", "plot", "group", "run", "sweep", "zoom", "start")
_ENDINGS = {
    "superseded": "closed by a restart",
    "withdrawn": "no longer predicted",
    "false_alarm": "a false alarm",
}


def render_list(
    runs: Sequence[RunReport], status: DaemonStatus, warnings: Sequence[str], now: float
) -> str:
    rows = worst_first(runs)
    pending = status.outbox_pending
    return _render(
        "list",
        rows=rows,
        tally=_tally(rows),
        pending=pending,
        mutes=status.mutes,
        sweeps=sweep_views(status.sweeps, rows),
        warnings=_beyond(runs, warnings),
        now=now,
    )


def render_run(
    run: RunReport,
    warnings: Sequence[str],
    now: float,
    status: DaemonStatus,
    unlocked: bool,
) -> str:
    """The page is `unlocked` if the browser has given the token as its password."""
    own = {
        key: mute
        for key, mute in status.mutes.items()
        if concerns_run(mute.match, run.run, run.labels, run.aliases)
    }
    drawn = chart.run_charts(run, chart.PointLimits(), forecasts=run.status == "running")
    return _render(
        "run",
        row=run_health(run),
        charts=drawn,
        siblings=sum(len(sweep.runs) - 1 for sweep in status.sweeps if sweep.has(run.run)),
        warnings=_beyond([run], warnings),
        now=now,
        mutes=own,
        unlocked=unlocked,
    )


def render_sweep(sweep: SweepView | None, name: str, warnings: Sequence[str], now: float) -> str:
    """`name` is that of the run whose sweep was asked for."""
    return _render("sweep", sweep=sweep, name=name, warnings=warnings, now=now)


def render_missing(name: str) -> str:
    return _render("missing", name=name, warnings=())


def render_report(report: Report) -> str:
    """The list and every run's page in one file."""
    rows = worst_first(report.runs + report.unread)
    limits, sweeps = chart.report_limits(report.runs), sweep_views(report.sweeps, rows)
    sweep_of = {
        row.health.run.run: (number, len(sweep.rows) - 1)
        for number, sweep in enumerate(sweeps, 1)
        for row in sweep.rows
    }
    return _render(
        "report",
        rows=rows,
        tally=_tally(rows),
        draw=partial(chart.run_charts, limits=limits, forecasts=False),
        sweeps=sweeps,
        sweep_of=sweep_of,
        anchors={row.run.run: f"run-{number}" for number, row in enumerate(rows, 1)},
        warnings=report.beyond_unread(report.errors),
        ignored=report.beyond_unread(report.ignored),
        written=time.time(),
    )


def is_report(file: BinaryIO) -> bool:
    """By how it begins, which is the same in every release."""
    start = rb"<!doctype html>\n(?:<[^<]*){0,12}<title>[^<]* \xc2\xb7 runvitals</title>"
    return re.match(start, file.read(1 << 16)) is not None


def _beyond(runs: Sequence[RunReport], warnings: Sequence[str]) -> list[str]:
    """Those that none of the runs shows as its own."""
    shown = {run.input_problem.summary for run in runs if run.input_problem}
    return [warning for warning in warnings if warning not in shown]


def _common_labels(rows: Sequence[RunHealth]) -> set[str]:
    """Those that tell no run from another."""
    labelled = [set(map("=".join, row.run.labels.items())) for row in rows if row.run.labels]
    return set.intersection(*labelled) if labelled else set()


def _tally(rows: Sequence[RunHealth]) -> dict[str, str]:
    """How many runs are at each level, as in "3 with no data"."""
    counts = Counter(row.level for row in rows)
    return {
        level: f"{counts[level]:,} {'with ' * (' ' in level)}{level}"
        for level in LEVELS
        if counts[level]
    }


def _render(page: str, **values: object) -> str:
    return _environment().get_template(f"{page}.html").render(values)


def _printable(value: object) -> object:
    """For every value that a template prints; markup has a type of its own, and passes."""
    return formatting.printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
    from jinja2 import Environment, FileSystemLoader, StrictUndefined
    from markupsafe import Markup

    from monitor.parse.limits import explain

    environment = Environment(
        loader=FileSystemLoader(_TEMPLATES),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_printable,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.filters |= {
        "number": lambda value: formatting.number(value).replace("nan", "NaN"),
        "duration": lambda seconds: formatting.duration(max(seconds, 0)),
        "grouped": "{:,}".format,
        "common_labels": _common_labels,
        "steps": formatting.group_steps,
        "heading": chart.signal_title,
        "chart_name": chart.chart_name,
        "onset": chart.onset,
        "steps_around": chart.steps_around,
        "name": incident_name,
        "ending": lambda reason: _ENDINGS.get(reason, reason),
        "explain": explain,
        "match": describe_match,
        "literal": glob.escape,
        "in_config": lambda key: key.startswith(CONFIG_PREFIX),
        "moment": lambda moment: f"{time_json(moment)}".replace("T", " ").replace("Z", " UTC"),
        "quoted": partial(quote, safe="", errors="surrogateescape"),
    }
    charts = _joined([f"charts/{name}.js" for name in _CHART_SCRIPTS])
    style, script = _joined(_STYLES), f"{_joined(_SCRIPTS)}{{\n{charts}}}"
    environment.globals |= {
        "version": __version__,
        "style": Markup(style),
        "script": Markup(script),
        # A second line of defence: the browser runs and loads nothing but these two.
        "policy": f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'",
    }
    return environment


def _joined(names: Sequence[str]) -> str:
    return "\n".join((_TEMPLATES / name).read_text("utf-8") for name in names)


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
