"""Who may ask."""

import base64
import hmac
import os
import re
from contextlib import suppress
from ipaddress import IPv6Address
from pathlib import Path
from urllib.parse import urlsplit

from werkzeug.wrappers import Request

from monitor.core.address import is_loopback

#: One end of a connection: an IP address and a port.
End = tuple[str, int]


def holds_token(authorization: str, token: str | None) -> bool:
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
    return bool(token and hmac.compare_digest(given, token.encode(errors="surrogateescape")))


def browser_key(token: str) -> str:
    """What an unlocked browser keeps, in place of the token.

    Whoever listens on the port after the daemon could read it. So it tells nothing of the token,
    and gives no right to read: it only lets those write who may read already.
    """
    return hmac.new(token.encode(errors="surrogateescape"), b"browser", "sha256").hexdigest()


def holds_key(request: Request, token: str | None) -> bool:
    given = request.headers.get("X-Runvitals", "").encode("latin-1")
    return bool(token and hmac.compare_digest(given, browser_key(token).encode()))


def may_write(request: Request, token: str | None) -> bool:
    """Of a request that may read.

    A browser adds its password to any site's request, but only our page can add a header.
    """
    authorization = request.headers.get("Authorization", "")
    deliberate = authorization.lower().startswith("bearer ") or "X-Runvitals" in request.headers
    return holds_key(request, token) or (deliberate and holds_token(authorization, token))


def from_another_site(request: Request) -> bool:
    """Another port of this host is another site too: it may be another user's."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    origin = request.headers.get("Origin")
    hosts = request.headers.get("Host"), request.headers.get("X-Forwarded-Host")
    return origin is not None and origin.partition("://")[2] not in hosts


def from_own_user(host_header: str, client: End, server: End) -> bool:
    """Whether the kernel lists the client's socket as open, and as this user's or root's.

    Any web page can point a name of its own at 127.0.0.1, so the request must use no such name.
    """
    # A socket that its process has closed is listed as root's, but has no inode.
    row = (
        rf": {_as_listed(client)} {_as_listed(server)}(?: \S+){{4}} +(0|{os.geteuid()}) +\d+ [1-9]"
    )
    for table in ("tcp", "tcp6"):
        with suppress(OSError, ValueError):
            host = urlsplit(f"//{host_header}").hostname or "localhost"
            direct = is_loopback(host) or _in_ipv6(host) in map(
                _in_ipv6, (server[0], "0.0.0.0", "::")
            )
            if direct and re.search(row, Path("/proc/net", table).read_text()):
                return True
    return False


def _in_ipv6(host: str) -> bytes:
    return IPv6Address(host if ":" in host else f"::ffff:{host}").packed


def _as_listed(end: End) -> str:
    """A pattern for both tables: an IPv6 socket may be one end of an IPv4 connection."""
    words = "".join(f"{word:08X}" for word in memoryview(_in_ipv6(end[0])).cast("I"))
    mapped = IPv6Address(_in_ipv6(end[0])).ipv4_mapped
    return f"(?:{words[:24]}){'?' * bool(mapped)}{words[24:]}:{end[1]:04X}"
