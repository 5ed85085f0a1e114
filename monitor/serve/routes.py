"""The WSGI application: what each path answers."""

import gzip
import json
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug import exceptions, wrappers

from monitor.errors import UserError
from monitor.reports.report import Report
from monitor.serve import access, html, metrics, on_call
from monitor.serve.health import run_health
from monitor.serve.sweep import sweep_views
from monitor.serve.view import DaemonView, UnknownIdError

#: The key of the WSGI environment that holds the client's end of the connection, and ours.
ENDS = "runvitals.ends"
_HTML = "text/html; charset=utf-8"
_WORTH_COMPRESSING = 1400
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "same-origin"),  # With none at all, a page's writes name no origin.
]
_ASK_FOR_PASSWORD = ("WWW-Authenticate", 'Basic realm="runvitals", charset="UTF-8"')
_ASK_FOR_TOKEN = ("WWW-Authenticate", "Bearer")
_SEND_TOKEN = "send the token as 'Authorization: Bearer TOKEN', or as a browser's password"
_NOT_OWN_USER = "only the daemon's own user and root, on its machine, may read without a token"
_MADE_TOKEN = "unless a token is configured, it is in the file `token` of the daemon's state folder"


class Request(NamedTuple):
    view: DaemonView
    name: str | None  #: The run asked for.
    since: str | None
    has_token: bool  #: Whether it came with the token.


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: tuple[tuple[str, str], ...] = ()


def _refusal(status: HTTPStatus, why: str, *headers: tuple[str, str]) -> Response:
    return Response(f"{why}\n".encode(errors="replace"), status=status, headers=headers)


def _json(data: object) -> Response:
    return Response(json.dumps(data, allow_nan=False).encode(), "application/json")


def _healthz(request: Request) -> Response:
    if request.view.healthy():
        return Response(b"ok\n")
    return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, "the poll loop is stuck")


def _readyz(request: Request) -> Response:
    if request.view.ready():
        return Response(b"ok\n")
    return _refusal(HTTPStatus.SERVICE_UNAVAILABLE, "starting or stopping")


def _metrics(request: Request) -> Response:
    view = request.view
    body = metrics.render_metrics(view.runs(), view.status(), view.healthy(), time.time())
    return Response(body, metrics.CONTENT_TYPE)


def _api(request: Request) -> Response:
    if request.name is None:
        runs, unread = request.view.runs(), request.view.unread()
    elif run := request.view.run(request.name):
        runs, unread = [run], []
    else:
        return _refusal(HTTPStatus.NOT_FOUND, "no run has that name")
    problems = [problem.text for problem in request.view.status().problems]
    return _json(Report(runs, problems, unread=unread).to_json())


def _incidents(request: Request) -> Response:
    return _json(on_call.list_incidents(request.view, request.since))


def _mutes(request: Request) -> Response:
    return _json(on_call.list_mutes(request.view))


def _daemon_warnings(view: DaemonView, paths: list[str] | None = None) -> list[str]:
    """A page about some `paths` leaves out the faults of other input, which would seem theirs."""
    stuck = [] if view.healthy() else ["The poll loop is stuck: no log is being read."]
    return stuck + [
        text
        for area, text in view.status().problems
        if area != "input" or paths is None or any(path in text for path in paths)
    ]


def _list_page(request: Request) -> Response:
    view = request.view
    runs = view.runs() + view.unread()
    page = html.render_list(runs, view.status(), _daemon_warnings(view), time.time())
    return Response(page.encode(), _HTML)


def _run_page(request: Request) -> Response:
    run = request.view.run(request.name or "")
    if run is None:
        return Response(
            html.render_missing(request.name or "").encode(), _HTML, HTTPStatus.NOT_FOUND
        )
    warnings, status = _daemon_warnings(request.view, run.paths), request.view.status()
    page = html.render_run(run, warnings, time.time(), status, request.has_token)
    # No other site may frame the page, and so lead a click onto its buttons.
    return Response(page.encode(), _HTML, headers=(("X-Frame-Options", "SAMEORIGIN"),))


def _sweep_page(request: Request) -> Response:
    view, name = request.view, request.name or ""
    own = [sweep for sweep in view.status().sweeps if sweep.has(name)]
    sweep = next(iter(sweep_views(own, map(run_health, view.runs()))), None)
    page = html.render_sweep(sweep, name, _daemon_warnings(view, []), time.time())
    return Response(page.encode(), _HTML, HTTPStatus.OK if sweep else HTTPStatus.NOT_FOUND)


PROBES: dict[str, Callable[[Request], Response]] = {"/healthz": _healthz, "/readyz": _readyz}
ROUTES = PROBES | {
    "/metrics": _metrics,
    "/api/v1/runs": _api,
    "/": _list_page,
    "/run": _run_page,
    "/sweep": _sweep_page,
    "/api/v1/incidents": _incidents,
    "/api/v1/mutes": _mutes,
}


class Routes:
    def __init__(self, view: DaemonView, token: str | None) -> None:
        self.token = token
        self._view = view

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        try:
            response = self._answer(environ)
        except UnknownIdError as error:
            response = _refusal(HTTPStatus.NOT_FOUND, str(error))
        except UserError as error:
            response = _refusal(HTTPStatus.BAD_REQUEST, str(error))
        body, content_type, status, own_headers = response
        headers = [("Content-Type", content_type), *_HEADERS, *own_headers]
        if len(body) > _WORTH_COMPRESSING and "gzip" in environ.get("HTTP_ACCEPT_ENCODING", ""):
            body = gzip.compress(body, compresslevel=1)
            headers.append(("Content-Encoding", "gzip"))
        start_response(f"{status} {status.phrase}", [*headers, ("Content-Length", str(len(body)))])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _answer(self, environ: WSGIEnvironment) -> Response:
        path, token = environ["PATH_INFO"] or "/", self.token or self._view.made_token()
        authorization = environ.get("HTTP_AUTHORIZATION", "")
        has_token = access.holds_token(authorization, token)
        if not (has_token or path in PROBES or self._needs_no_token(path, environ)):
            why = _SEND_TOKEN if self.token else f"{_NOT_OWN_USER}: {_SEND_TOKEN}; {_MADE_TOKEN}"
            why = "that token is refused; " * bool(authorization) + why
            # A page's own request would hang behind the browser's dialog, so the page asks instead.
            ask = _ASK_FOR_TOKEN if "HTTP_X_RUNVITALS" in environ else _ASK_FOR_PASSWORD
            return _refusal(HTTPStatus.UNAUTHORIZED, why, ask)
        if path not in ROUTES or environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return self._write(wrappers.Request(environ), path, token)
        query = dict(parse_qsl(environ.get("QUERY_STRING", ""), errors="surrogateescape"))
        return ROUTES[path](Request(self._view, query.get("name"), query.get("since"), has_token))

    def _needs_no_token(self, path: str, environ: WSGIEnvironment) -> bool:
        return not self.token and (
            path == "/metrics" or access.from_own_user(environ.get("HTTP_HOST", ""), *environ[ENDS])
        )

    def _write(self, request: wrappers.Request, path: str, token: str | None) -> Response:
        writes = on_call.WRITES.bind("")
        try:
            write, arguments = writes.match(path, request.method)
        except exceptions.HTTPException:
            methods = ", ".join(
                ["GET", "HEAD"] * (path in ROUTES) + [*writes.allowed_methods(path)]
            )
            if methods:
                why = f"this route takes only {methods}"
                return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, why, ("Allow", methods))
            return _refusal(HTTPStatus.NOT_FOUND, f"no such route; there are {', '.join(ROUTES)}")
        if not access.may_write(request, token):
            why = f"a write needs 'Authorization: Bearer TOKEN'; {_MADE_TOKEN}"
            return _refusal(HTTPStatus.UNAUTHORIZED, why, _ASK_FOR_TOKEN)
        if access.from_another_site(request):
            return _refusal(HTTPStatus.FORBIDDEN, "a page of another site may not write")
        return _json(write(self._view, on_call.read_body(request.get_data()), **arguments))
