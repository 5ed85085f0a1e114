"""The pages. Each is one self-contained file, and all that goes into it is escaped."""

import base64
import hashlib
import re
import time
from collections.abc import Iterable, Sequence
from functools import cache, partial
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from monitor.core import formatting
from monitor.core.model import Incident
from monitor.core.series import MarkedSteps
from monitor.core.version import __version__
from monitor.history.failed_run import quoted
from monitor.notify.mutes import CONFIG_PREFIX
from monitor.notify.routing import MuteSettings
from monitor.notify.wording import incident_name
from monitor.parse.limits import LISTED_KEYS, explain
from monitor.reports.failures import cause_of
from monitor.reports.report import Report, RunReport, time_json
from monitor.serve import actions, chart
from monitor.serve.health import RunHealth, tally, worst_first
from monitor.serve.sweep import sweep_views

_TEMPLATES = Path(__file__).with_name("templates")
_STYLES = ("page.css", "chart.css", "print.css")
#: One script, in this order: they share their top-level names. The pages are complete without it.
_SCRIPTS = ("patch", "steady", "times", "live", "buttons", "filter", "links", "print")
#: They follow in a block, which keeps their names from the others.
_CHART_SCRIPTS = ("axis", "curve", "plot", "group", "run", "compare", "sweep", "zoom", "start")


def render_page(page: str, /, **values: object) -> str:
    return _environment().get_template(f"{page}.html").render(values)


def render_report(report: Report, whole: Sequence[MarkedSteps] = ()) -> str:
    """The list and every run's page in one file. The `whole` steps are not thinned."""
    rows = worst_first(report.runs + report.unread)
    limits = chart.report_limits(report.runs)._replace(whole=whole)
    sweeps = sweep_views(report.sweeps, rows)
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


def _filter_words(row: RunHealth) -> list[str]:
    """Those that find a run, though its row may not show them."""
    causes = {cause_of(alert) for alert in row.alerts}
    words = {"failed": row.failure, "oom": causes & {"gpu_memory", "host_memory"}}
    return sorted({*causes, *(alert.rule for alert in row.alerts), *filter(words.get, words)})


def _muted(run: RunReport, mutes: Iterable[MuteSettings]) -> str:
    own = [mute for mute in mutes if mute.concerns(run)]
    return "muted" if any(not mute.is_partial for mute in own) else "partly muted" * bool(own)


def _last_ended(row: RunHealth) -> list[Incident]:
    """The alert that ended last, if any has: its advice may still be needed."""
    ended = (alert for alert in row.alerts if not alert.active)
    return sorted(ended, key=lambda alert: (alert.ended_at or 0, not alert.symptom_of))[-1:]


def _beyond_stacks(incident: Incident) -> list[str]:
    """The observations, but for those that abridge a stack."""
    headings = tuple(group.heading for group in incident.stacks)
    return [line for line in incident.observations if not line.startswith(headings)]


def _moment(moment: float, full: bool = False) -> Markup:
    """`times.js` puts it in the reader's zone; with seconds and the zone's name if `full`."""
    exact = f"{time_json(moment)}"
    words = exact.replace("T", " ").replace("Z", " UTC")
    return Markup('<time datetime="{}"{}>{}</time>').format(exact, " data-full" * full, words)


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
        "precise": lambda value: f"{value:,.5g}".replace("nan", "NaN"),
        "duration": lambda seconds: formatting.duration(max(seconds, 0)),
        "grouped": "{:,}".format,
        "common_labels": _common_labels,
        "steps": formatting.group_steps,
        "heading": chart.chart_title,
        "chart_name": chart.chart_name,
        "onset": chart.onset,
        "steps_around": chart.steps_around,
        "name": incident_name,
        "ending": formatting.ending,
        "explain": explain,
        "tally": tally,
        "cause": cause_of,
        "filter_words": _filter_words,
        "muted": _muted,
        "last_ended": _last_ended,
        "beyond_stacks": _beyond_stacks,
        "shell_word": quoted,
        "in_config": lambda key: key.startswith(CONFIG_PREFIX),
        "moment": _moment,
        "quoted": partial(quote, safe="", errors="surrogateescape"),
    }
    charts = _joined([f"charts/{name}.js" for name in _CHART_SCRIPTS])
    scripts = _joined([f"{name}.js" for name in _SCRIPTS])
    style, script = _joined(_STYLES), f"{scripts}{{\n{charts}}}"
    environment.globals |= {
        "version": __version__,
        "actions": actions,
        "restart": formatting.RESTART,
        "most_keys": LISTED_KEYS,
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
