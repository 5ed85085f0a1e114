"""One HTTP POST, with a deadline for all of it and with errors that never quote the URL."""

import contextlib
import functools
import logging
import math
import re
import ssl
import time
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from socksio import ProtocolError, SOCKSError

from monitor.core.version import __version__
from monitor.notify.network import Deadline
from monitor.notify.proxies import proxy_for
from monitor.notify.receivers.base import DeliveryError, Reply

LONGEST_WAIT = 3600.0
_WORTH_A_RETRY = frozenset({408, 425, 429})
#: Slack names its errors in one such word. Any other reply could echo the URL or the key.
_ERROR_WORD = re.compile(rb"[a-z]+(_[a-z]+){1,5}")
_FAILURES: dict[type, str] = {
    httpx.ProxyError: "the proxy refused the connection",
    ProtocolError: "the proxy gave no valid SOCKS5 answer",
}
_HEADERS = {"content-type": "application/json", "user-agent": f"runvitals/{__version__}"}

for _name in ("httpx", "httpcore"):  # They log whole URLs, and those are secrets.
    logging.getLogger(_name).setLevel(logging.WARNING)


def post(url: str, body: bytes, headers: dict[str, str], seconds: float) -> Reply:
    """Raise `DeliveryError` unless it is accepted."""
    deadline = Deadline(seconds)

    def trace(event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            deadline.watch(info["return_value"].get_extra_info("socket"))

    try:
        with (
            deadline,
            _client(httpx.URL(url), seconds) as client,
            client.stream(
                "POST", url, content=body, headers=_HEADERS | headers, extensions={"trace": trace}
            ) as response,
        ):
            return _check_response(response, url)
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        raise DeliveryError("the URL is not valid", retry=False) from None
    except (httpx.HTTPError, OSError, SOCKSError) as error:
        reason = _FAILURES.get(type(error), "the connection ended without a valid answer")
        raise deadline.failure(error, reason) from None


def _client(url: httpx.URL, seconds: float) -> httpx.Client:
    try:
        return httpx.Client(verify=_trust(), timeout=seconds, proxy=proxy_for(url), trust_env=False)
    except OSError:
        raise DeliveryError("SSL_CERT_FILE or SSL_CERT_DIR cannot be used", retry=True) from None
    except (ValueError, httpx.InvalidURL):
        reason = "the proxy variables name no HTTP or SOCKS5 proxy"
        raise DeliveryError(reason, retry=True) from None


@functools.cache
def _trust() -> ssl.SSLContext:
    """certifi's authorities, or those of SSL_CERT_FILE, and the system's: sites have their own."""
    context = httpx.create_ssl_context()
    context.load_default_certs()
    return context


def _check_response(response: httpx.Response, url: str) -> Reply:
    status, headers = response.status_code, response.headers
    if response.is_success:
        spent = headers.get("x-ratelimit-remaining") == "0"
        pause = _seconds(headers.get("x-ratelimit-reset-after", "")) if spent else 0.0
        return Reply(pause, _date(headers.get("date", "")))
    reason = f"HTTP {status} {httpx.codes.get_reason_phrase(status)}".strip()
    with contextlib.suppress(httpx.HTTPError):
        word = next(response.iter_raw(), b"")[:80].strip()
        if _ERROR_WORD.fullmatch(word) and word.decode() not in url:
            reason += f" ({word.decode()})"
    retry = status >= 500 or status in _WORTH_A_RETRY
    wait = _seconds(headers.get("retry-after", "")) if retry else 0.0
    raise DeliveryError(reason, retry=retry, wait=wait)


def _seconds(header: str) -> float:
    """A wait given in seconds or as a date."""
    try:
        seconds = float(header)
    except ValueError:
        seconds = (_date(header) or 0.0) - time.time()
    return 0.0 if math.isnan(seconds) else min(max(seconds, 0.0), LONGEST_WAIT)


def _date(header: str) -> float | None:
    try:
        return parsedate_to_datetime(header).timestamp()
    except (ValueError, OverflowError):
        return None
