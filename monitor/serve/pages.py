"""The routes for people."""

import time

from werkzeug.wrappers import Response

from monitor.serve import chart
from monitor.serve.health import beyond, run_health, worst_first
from monitor.serve.request import DaemonRequest
from monitor.serve.sweep import sweep_views
from monitor.serve.view import DaemonView


def list_page(request: DaemonRequest) -> Response:
    view = request.view
    runs, status = view.runs() + view.unread(), view.status()
    rows = worst_first(runs)
    return _page(
        "list",
        rows=rows,
        pending=status.outbox_pending,
        mutes=status.mutes,
        sweeps=sweep_views(status.sweeps, rows),
        warnings=beyond(runs, _warnings(view)),
    )


def run_page(request: DaemonRequest) -> Response:
    """It is `unlocked` if the browser has given the token as its password."""
    view, name = request.view, request.query.get("name", "")
    run, status = view.run(name), view.status()
    if run is None:
        return _page("missing", 404, name=name, warnings=())
    return _page(
        "run",
        row=run_health(run),
        charts=chart.run_charts(run, chart.PointLimits(), forecasts=run.status == "running"),
        siblings=sum(len(sweep.runs) - 1 for sweep in status.sweeps if sweep.has(run.run)),
        warnings=beyond([run], _warnings(view, run.paths)),
        mutes={key: mute for key, mute in status.mutes.items() if mute.concerns(run)},
        unlocked=request.has_token,
    )


def sweep_page(request: DaemonRequest) -> Response:
    """Of the sweep that has the run of that name."""
    view, name = request.view, request.query.get("name", "")
    own = [sweep for sweep in view.status().sweeps if sweep.has(name)]
    sweep = next(iter(sweep_views(own, map(run_health, view.runs()))), None)
    return _page(
        "sweep", 200 if sweep else 404, sweep=sweep, name=name, warnings=_warnings(view, [])
    )


def _page(page: str, status: int = 200, /, **values: object) -> Response:
    from monitor.serve.html import render_page  # Jinja costs memory, and most daemons show no page.

    # No other site may frame a page with buttons, and so lead a click onto them.
    headers = {"X-Frame-Options": "SAMEORIGIN"} if page == "run" else {}
    return Response(render_page(page, now=time.time(), **values), status, headers, "text/html")


def _warnings(view: DaemonView, paths: list[str] | None = None) -> list[str]:
    """A page about some `paths` leaves out the faults of other input, which would seem theirs."""
    stuck = [] if view.healthy() else ["The poll loop is stuck: no log is being read."]
    return stuck + [
        text
        for area, text in view.status().problems
        if area != "input" or paths is None or any(path in text for path in paths)
    ]
