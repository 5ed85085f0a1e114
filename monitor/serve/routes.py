"""The WSGI application: who gets an answer, and from which function."""

import gzip
from collections.abc import Iterable
from wsgiref.types import StartResponse, WSGIEnvironment

from werkzeug.exceptions import MethodNotAllowed, NotFound
from werkzeug.routing import Map, Rule
from werkzeug.wrappers import Response

from monitor.errors import UnknownIdError, UserError
from monitor.serve import access, api, pages
from monitor.serve.request import DaemonRequest, text
from monitor.serve.view import DaemonView

#: The key of the WSGI environment that holds the client's end of the connection, and ours.
ENDS = "runvitals.ends"
PROBES = {"/healthz": api.healthz, "/readyz": api.readyz}
ROUTES = PROBES | {
    "/metrics": api.metrics,
    "/api/v1/runs": api.runs,
    "/": pages.list_page,
    "/run": pages.run_page,
    "/sweep": pages.sweep_page,
    "/history": pages.history_page,
    "/api/v1/incidents": api.incidents,
    "/api/v1/history": api.history,
    "/api/v1/mutes": api.mutes,
}
_RULES = Map(
    [
        *(Rule(path, methods=["GET"], endpoint=read) for path, read in ROUTES.items()),
        Rule("/api/v1/incidents/<key>/ack", methods=["POST"], endpoint=api.acknowledge),
        Rule("/unlock", methods=["POST"], endpoint=api.unlock),
        Rule("/api/v1/stacks", methods=["POST"], endpoint=api.stacks),
        Rule("/api/v1/mutes", methods=["POST"], endpoint=api.mute),
        Rule("/api/v1/mutes/<key>", methods=["DELETE"], endpoint=api.unmute),
    ],
    merge_slashes=False,
).bind("")

_WORTH_COMPRESSING = 1400
_HEADERS = {
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # With none at all, a page's writes name no origin.
}
_ASK_FOR_PASSWORD = {"WWW-Authenticate": 'Basic realm="runvitals", charset="UTF-8"'}
_ASK_FOR_TOKEN = {"WWW-Authenticate": "Bearer"}
_SEND_TOKEN = "send the token as 'Authorization: Bearer TOKEN', or as a browser's password"
_NOT_OWN_USER = "only the daemon's own user and root, on its machine, may read without a token"
_MADE_TOKEN = "unless a token is configured, it is in the file `token` of the daemon's state folder"


class Routes:
    def __init__(self, view: DaemonView, token: str | None) -> None:
        self.token, self._view = token, view

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = DaemonRequest(environ, self._view, self.token or self._view.made_token)
        try:
            response = self._refusal(request) or _answer(request)
        except UserError as error:
            response = text(str(error), 404 if isinstance(error, UnknownIdError) else 400)
        except MethodNotAllowed as error:
            methods = ", ".join(sorted(error.valid_methods or ()))
            response = text(f"this route takes only {methods}", 405, {"Allow": methods})
        except NotFound:
            response = text(f"no such route; there are {', '.join(ROUTES)}", 404)
        response.headers.update(_HEADERS)
        if len(response.data) > _WORTH_COMPRESSING and request.accept_encodings["gzip"]:
            response.data = gzip.compress(response.data, compresslevel=1)
            response.content_encoding = "gzip"
        return response(environ, start_response)

    def _refusal(self, request: DaemonRequest) -> Response | None:
        """None if the request may read."""
        host, ends = request.headers.get("Host", ""), request.environ[ENDS]
        if request.has_token or request.path in PROBES:
            return None
        if not self.token and (request.path == "/metrics" or access.from_own_user(host, *ends)):
            return None
        why = _SEND_TOKEN if self.token else f"{_NOT_OWN_USER}: {_SEND_TOKEN}; {_MADE_TOKEN}"
        why = "that token is refused; " * bool(request.headers.get("Authorization")) + why
        # A page's own request would hang behind the browser's dialog, so the page asks instead.
        return text(
            why, 401, _ASK_FOR_TOKEN if "X-Runvitals" in request.headers else _ASK_FOR_PASSWORD
        )


def _answer(request: DaemonRequest) -> Response:
    endpoint, arguments = _RULES.match(request.path, request.method)
    if request.method not in ("GET", "HEAD"):
        if not access.may_write(request, request.token):
            why = f"a write needs 'Authorization: Bearer TOKEN'; {_MADE_TOKEN}"
            return text(why, 401, _ASK_FOR_TOKEN)
        if access.from_another_site(request):
            return text("a page of another site may not write", 403)
    response: Response = endpoint(request, **arguments)
    return response
