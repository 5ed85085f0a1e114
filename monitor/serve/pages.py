"""The routes for people."""

import time

from werkzeug.wrappers import Response

from monitor.history.overview import Overview
from monitor.notify.durations import parse_duration
from monitor.serve import access, chart
from monitor.serve.health import beyond, run_health, worst_first
from monitor.serve.request import DaemonRequest
from monitor.serve.sweep import sweep_views
from monitor.serve.view import DaemonView


def list_page(request: DaemonRequest) -> Response:
    view = request.view
    runs, status = view.runs() + view.unread(), view.status()
    rows = worst_first(runs)
    return _page(
        request,
        "list",
        rows=rows,
        pending=status.outbox_pending,
        mutes=status.mutes,
        sweeps=sweep_views(status.sweeps, rows),
        warnings=beyond(runs, _warnings(view)),
    )


def run_page(request: DaemonRequest) -> Response:
    """A run that is no longer watched comes from the history. An `id` picks one of its name."""
    view, name, key = request.view, request.query.get("name", ""), request.query.get("id")
    run, status = view.run(name), view.status()
    if not (watched := bool(run and key in (None, run.id))):
        run = view.past_run(name, key)
    if run is None:
        return _page(request, "missing", 404, name=name, warnings=())
    is_running = watched and run.status == "running"
    return _page(
        request,
        "run",
        row=run_health(run),
        watched=watched,
        charts=chart.run_charts(run, chart.PointLimits(), forecasts=is_running),
        siblings=sum(len(it.runs) - 1 for it in status.sweeps if watched and it.has(run.run)),
        warnings=beyond([run], _warnings(view, run.paths)),
        mutes={key: mute for key, mute in status.mutes.items() if mute.concerns(run)},
    )


def sweep_page(request: DaemonRequest) -> Response:
    """Of the sweep `with` that run, or with the run of that `name`, which is then picked out."""
    view, picked, keys = request.view, request.query.get("name"), request.args.getlist("key")
    name = picked or request.query.get("with", "")
    own = [sweep for sweep in view.status().sweeps if sweep.has(name)]
    names = {run.identity.name for sweep in own for run in sweep.runs}
    # Points are costly, so they are fetched only for a key.
    runs = filter(None, map(view.run, names)) if keys else view.runs()
    sweep = next(iter(sweep_views(own, map(run_health, runs))), None)
    return _page(
        request,
        "sweep",
        200 if sweep else 404,
        sweep=sweep,
        charts=sweep and sweep.charts(keys, picked),
        name=name,
        warnings=_warnings(view, []),
    )


def history_page(request: DaemonRequest) -> Response:
    since = request.query.get("since", "24h")
    seconds = parse_duration(since)
    runs = request.view.history(time.time() - seconds)
    return _page(
        request,
        "history",
        since=since,
        overview=Overview(runs, seconds),
        rows=sorted(map(run_health, runs), key=lambda row: -(row.run.started_at or 0)),
        warnings=_warnings(request.view, []),
    )


def _page(request: DaemonRequest, page: str, status: int = 200, /, **values: object) -> Response:
    """It is `unlocked` if the browser has its key, or has given the token as its password."""
    from monitor.serve.html import render_page  # Jinja costs memory, and most daemons show no page.

    unlocked = request.has_token or access.holds_key(request, request.token)
    # No other site may frame a page with buttons, and so lead a click onto them.
    headers = {"X-Frame-Options": "SAMEORIGIN"} if page == "run" else {}
    text = render_page(page, now=time.time(), unlocked=unlocked, **values)
    return Response(text, status, headers, "text/html")


def _warnings(view: DaemonView, paths: list[str] | None = None) -> list[str]:
    """A page about some `paths` leaves out the faults of other input, which would seem theirs."""
    stuck = [] if view.healthy() else ["The poll loop is stuck: no log is being read."]
    return stuck + [
        text
        for area, text in view.status().problems
        if area != "input" or paths is None or any(path in text for path in paths)
    ]
