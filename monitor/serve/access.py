"""Who may ask, and what a stranger is not shown."""

import base64
import hmac
from dataclasses import replace
from urllib.parse import urlsplit

from monitor.address import is_loopback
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


def names_loopback(host_header: str) -> bool:
    """False for a request through a proxy, or from a web page whose name points at 127.0.0.1."""
    try:
        return is_loopback(urlsplit(f"//{host_header}").hostname or "localhost")
    except ValueError:
        return False


def without_log_text(run: RunReport) -> RunReport:
    """Summaries and advice stay: they are our own words."""
    incidents = [replace(each, excerpt=(), checkpoint=None) for each in run.incidents]
    return replace(run, incidents=incidents, unused_keys=[])
