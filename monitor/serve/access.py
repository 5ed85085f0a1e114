"""Who may ask, and what a stranger is not shown."""

import base64
import hmac
from dataclasses import replace
from urllib.parse import urlsplit

from werkzeug.wrappers import Request

from monitor.address import is_loopback
from monitor.model import Incident
from monitor.report import RunReport


def holds_token(authorization: str, token: str) -> bool:
    """As a bearer token, or as the password of Basic authentication, which browsers ask for."""
    scheme, _, credentials = authorization.partition(" ")
    given = credentials.strip().encode("latin-1")  # WSGI's spelling of the header's bytes.
    if scheme.lower() == "basic":
        try:
            given = base64.b64decode(given).partition(b":")[2]
        except ValueError:
            return False
    elif scheme.lower() != "bearer":
        return False
    return hmac.compare_digest(given, token.encode(errors="surrogateescape"))


def may_write(request: Request, token: str | None) -> bool:
    """A browser adds its password to any site's request, but only our page can add a header."""
    authorization = request.headers.get("Authorization", "")
    deliberate = authorization.lower().startswith("bearer ") or "X-Runvitals" in request.headers
    return bool(token and deliberate and holds_token(authorization, token))


def from_another_site(request: Request) -> bool:
    """Another port of this host is another site too: it may be another user's."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    origin = request.headers.get("Origin")
    hosts = request.headers.get("Host"), request.headers.get("X-Forwarded-Host")
    return origin is not None and origin.partition("://")[2] not in hosts


def names_loopback(host_header: str) -> bool:
    """False for a request through a proxy, or from a web page whose name points at 127.0.0.1."""
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "localhost")
    except ValueError:
        return False


def without_log_text(run: RunReport) -> RunReport:
    """Summaries and advice stay: they are our own words."""
    incidents = [incident_without_log_text(each) for each in run.incidents]
    return replace(run, incidents=incidents, unused_keys=[], other_curves={})


def incident_without_log_text(incident: Incident) -> Incident:
    return replace(incident, excerpt=(), checkpoint=None)
