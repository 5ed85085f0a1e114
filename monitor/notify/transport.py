"""One HTTP POST, with a deadline for all of it and with errors that never quote the URL."""

import contextlib
import functools
import logging
import math
import re
import socket
import ssl
import threading
import time
from email.utils import parsedate_to_datetime
from typing import Any

import httpx
from socksio import SOCKSError

from monitor.core.version import __version__
from monitor.notify.proxies import proxy_for
from monitor.notify.receivers.base import DeliveryError, Reply

LONGEST_WAIT = 3600.0
_WORTH_A_RETRY = frozenset({408, 425, 429})
#: Slack names its errors in one such word. Any other reply could echo the URL or the key.
_ERROR_WORD = re.compile(rb"[a-z]+(_[a-z]+){1,5}")
_HEADERS = {"content-type": "application/json", "user-agent": f"runvitals/{__version__}"}

for _name in ("httpx", "httpcore"):  # They log whole URLs, and those are secrets.
    logging.getLogger(_name).setLevel(logging.WARNING)


class _Deadline:
    """Cuts the connection when time is up. httpx's own timeouts restart with every byte."""

    def __init__(self, seconds: float) -> None:
        self.passed = False
        self._sockets: list[socket.socket] = []
        self._timer = threading.Timer(seconds, self._cut)
        self._timer.daemon = True
        self._timer.start()

    def trace(self, event: str, info: dict[str, Any]) -> None:
        if event.endswith("connect_tcp.complete"):
            # A duplicate, because TLS takes the original over.
            self._sockets.append(info["return_value"].get_extra_info("socket").dup())
            if self.passed:
                self._cut()

    def close(self) -> None:
        self._timer.cancel()
        self._timer.join()
        self._cut()  # httpx leaves the connection open when a SOCKS handshake fails.
        for connection in self._sockets:
            connection.close()

    def _cut(self) -> None:
        self.passed = True
        for connection in self._sockets:
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)


def post(url: str, body: bytes, headers: dict[str, str], seconds: float) -> Reply:
    """Raise `DeliveryError` unless it is accepted."""
    with contextlib.closing(_Deadline(seconds)) as deadline:
        try:
            with (
                _client(httpx.URL(url), seconds) as client,
                client.stream(
                    "POST",
                    url,
                    content=body,
                    headers=_HEADERS | headers,
                    extensions={"trace": deadline.trace},
                ) as response,
            ):
                return _check_response(response, url)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
            raise DeliveryError("the URL is not valid", retry=False) from None
        except (httpx.HTTPError, OSError, SOCKSError) as error:
            late = deadline.passed or isinstance(error, httpx.TimeoutException)
            reason = f"no answer within {seconds:g} s" if late else _cause(error)
            raise DeliveryError(reason, retry=True) from None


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


def _cause(error: BaseException) -> str:
    """The system's own words for a network error."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed: {str(cause.reason or 'no handshake').lower().replace('_', ' ')}"
        if isinstance(cause, OSError) and cause.strerror:
            return cause.strerror.lower()
        cause = cause.__cause__ or cause.__context__
    if isinstance(error, httpx.ProxyError):
        return "the proxy refused the connection"
    if isinstance(error, SOCKSError):
        return "the proxy gave no valid SOCKS5 answer"
    return "the connection ended without a valid answer"
