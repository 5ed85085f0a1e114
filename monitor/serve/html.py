"""The pages. Each is one self-contained file, and all that goes into it is escaped."""

import base64
import glob
import hashlib
import re
import time
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from monitor.core import formatting
from monitor.core.version import __version__
from monitor.notify.mutes import CONFIG_PREFIX
from monitor.notify.wording import incident_name
from monitor.parse.limits import explain
from monitor.reports.report import Report, time_json
from monitor.serve import chart
from monitor.serve.health import RunHealth, tally, worst_first
from monitor.serve.sweep import sweep_views

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES = ("page.css", "chart.css", "print.css")
#: One script, in this order: they share their top-level names. The pages are complete without it.
_SCRIPTS = ("patch.js", "live.js", "buttons.js", "filter.js", "print.js")
#: They follow in a block, which keeps their names from the others.
_CHART_SCRIPTS = ("axis", "curve", "plot", "group", "run", "sweep", "zoom", "start")


def render_page(page: str, /, **values: object) -> str:
    return _environment().get_template(f"{page}.html").render(values)


def render_report(report: Report) -> str:
    """The list and every run's page in one file."""
    rows = worst_first(report.runs + report.unread)
    limits, sweeps = chart.report_limits(report.runs), sweep_views(report.sweeps, rows)
    sweep_of = {
        row.health.run.run: (number, len(sweep.rows) - 1)
        for number, sweep in enumerate(sweeps, 1)
        for row in sweep.rows
    }
    return render_page(
        "report",
        rows=rows,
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


def _common_labels(rows: Sequence[RunHealth]) -> set[str]:
    """Those that tell no run from another."""
    labelled = [set(map("=".join, row.run.labels.items())) for row in rows if row.run.labels]
    return set.intersection(*labelled) if labelled else set()


def _printable(value: object) -> object:
    """For every value that a template prints; markup has a type of its own, and passes."""
    return formatting.printable(value) if type(value) is str else value


@cache
def _environment() -> Environment:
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
        "ending": formatting.ending,
        "explain": explain,
        "tally": tally,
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
