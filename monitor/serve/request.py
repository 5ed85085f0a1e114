"""What the function of a route is given."""

from urllib.parse import parse_qsl
from wsgiref.types import WSGIEnvironment

from werkzeug.wrappers import Request, Response

from monitor.serve.access import holds_token
from monitor.serve.view import DaemonView


class DaemonRequest(Request):
    def __init__(self, environ: WSGIEnvironment, view: DaemonView, token: str | None) -> None:
        """`token` is the daemon's."""
        super().__init__(environ, populate_request=False)
        self.view, self.token = view, token
        self.has_token = holds_token(self.headers.get("Authorization", ""), token)
        #: Unlike `args`, it keeps the name of a run whose file's name is not UTF-8.
        self.query = dict(parse_qsl(environ.get("QUERY_STRING", ""), errors="surrogateescape"))


def text(line: str, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(f"{line}\n".encode(errors="replace"), status, headers)
