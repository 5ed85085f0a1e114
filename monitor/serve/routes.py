"""The WSGI application: what each path answers."""

import gzip
import json
import time
from collections.abc import Callable
from http import HTTPStatus
from typing import NamedTuple
from urllib.parse import parse_qsl
from wsgiref.types import StartResponse, WSGIEnvironment

from monitor.report import Report, RunReport
from monitor.serve import access, html, metrics
from monitor.serve.view import DaemonView

_HTML = "text/html; charset=utf-8"
_WORTH_COMPRESSING = 1400
_HEADERS = [
    ("Cache-Control", "no-store"),
    ("X-Content-Type-Options", "nosniff"),
    ("Referrer-Policy", "no-referrer"),
]
_HEADERS_BY_STATUS = {
    HTTPStatus.UNAUTHORIZED: [("WWW-Authenticate", 'Basic realm="runvitals", charset="UTF-8"')],
    HTTPStatus.METHOD_NOT_ALLOWED: [("Allow", "GET, HEAD")],
}


class Request(NamedTuple):
    view: DaemonView
    name: str | None  #: The run asked for.
    trusted: bool  #: Whether it may see text from the logs.

    def runs(self) -> list[RunReport]:
        return [self._shown(run) for run in self.view.runs()]

    def run(self) -> RunReport | None:
        run = self.view.run(self.name or "")
        return run and self._shown(run)

    def _shown(self, run: RunReport) -> RunReport:
        return run if self.trusted else access.without_log_text(run)


class Response(NamedTuple):
    body: bytes
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK


def _refusal(status: HTTPStatus, why: str) -> Response:
    return Response(f"{why}\n".encode(), status=status)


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
        runs = request.runs()
    elif run := request.run():
        runs = [run]
    else:
        return _refusal(HTTPStatus.NOT_FOUND, "no run has that name")
    report = Report(runs, [problem.text for problem in request.view.status().problems])
    return Response(json.dumps(report.to_json(), allow_nan=False).encode(), "application/json")


def _daemon_warnings(view: DaemonView) -> list[str]:
    stuck = [] if view.healthy() else ["The poll loop is stuck: no log is being read."]
    return stuck + [problem.text for problem in view.status().problems]


def _list_page(request: Request) -> Response:
    view = request.view
    page = html.render_list(request.runs(), view.status(), _daemon_warnings(view), time.time())
    return Response(page.encode(), _HTML)


def _run_page(request: Request) -> Response:
    run = request.run()
    if run is None:
        return Response(
            html.render_missing(request.name or "").encode(), _HTML, HTTPStatus.NOT_FOUND
        )
    page = html.render_run(run, _daemon_warnings(request.view), request.trusted, time.time())
    return Response(page.encode(), _HTML)


PROBES: dict[str, Callable[[Request], Response]] = {"/healthz": _healthz, "/readyz": _readyz}
ROUTES = PROBES | {"/metrics": _metrics, "/api/v1/runs": _api, "/": _list_page, "/run": _run_page}


class Routes:
    def __init__(self, view: DaemonView, token: str | None, loopback: bool) -> None:
        self.token = token
        self._view = view
        self._loopback = loopback

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> list[bytes]:
        body, content_type, status = self._answer(environ)
        headers = [("Content-Type", content_type), *_HEADERS, *_HEADERS_BY_STATUS.get(status, [])]
        if len(body) > _WORTH_COMPRESSING and "gzip" in environ.get("HTTP_ACCEPT_ENCODING", ""):
            body = gzip.compress(body, compresslevel=1)
            headers.append(("Content-Encoding", "gzip"))
        start_response(f"{status} {status.phrase}", [*headers, ("Content-Length", str(len(body)))])
        return [] if environ["REQUEST_METHOD"] == "HEAD" else [body]

    def _answer(self, environ: WSGIEnvironment) -> Response:
        path, token = environ["PATH_INFO"] or "/", self.token
        authorization = environ.get("HTTP_AUTHORIZATION", "")
        if token and path not in PROBES and not access.holds_token(authorization, token):
            why = "send the token as 'Authorization: Bearer TOKEN', or as a browser's password"
            return _refusal(HTTPStatus.UNAUTHORIZED, why)
        if path not in ROUTES:
            return _refusal(HTTPStatus.NOT_FOUND, f"no such route; there are {', '.join(ROUTES)}")
        if environ["REQUEST_METHOD"] not in ("GET", "HEAD"):
            return _refusal(HTTPStatus.METHOD_NOT_ALLOWED, "only GET and HEAD are served")
        query = dict(parse_qsl(environ.get("QUERY_STRING", ""), errors="surrogateescape"))
        local = self._loopback and access.names_loopback(environ.get("HTTP_HOST", ""))
        return ROUTES[path](Request(self._view, query.get("name"), bool(token) or local))
