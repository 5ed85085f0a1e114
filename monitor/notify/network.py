"""What HTTP and SMTP share: one deadline for a whole exchange, and words for a failure."""

import socket
import ssl
import threading
import time
from contextlib import ExitStack, suppress

from monitor.notify.receivers.base import DeliveryError


class Deadline(ExitStack):
    """Cuts a connection when time is up. A socket's own timeout restarts with every byte."""

    def __init__(self, seconds: float) -> None:
        super().__init__()
        self._seconds, self._end = seconds, time.monotonic() + seconds

    def watch(self, connection: socket.socket) -> None:
        # A duplicate, because TLS takes the original over.
        copy = self.enter_context(socket.socket(fileno=socket.dup(connection.fileno())))
        timer = threading.Timer(self._end - time.monotonic(), _cut, [copy])
        timer.daemon = True
        timer.start()
        self.callback(_cut, copy)  # httpx leaves the connection open when a SOCKS handshake fails.
        self.callback(timer.join)
        self.callback(timer.cancel)

    def failure(self, error: BaseException, otherwise: str) -> DeliveryError:
        """In the system's own words, where it has any. They never quote an address."""
        late = time.monotonic() >= self._end
        reason = f"no answer within {self._seconds:g} s" if late else _cause(error)
        return DeliveryError(reason or otherwise, retry=True)


def _cut(connection: socket.socket) -> None:
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _cause(error: BaseException | None) -> str | None:
    if isinstance(error, ssl.SSLError):
        return f"TLS failed: {str(error.reason or 'no handshake').lower().replace('_', ' ')}"
    if isinstance(error, OSError) and error.strerror:
        return error.strerror.lower()
    return None if error is None else _cause(error.__cause__ or error.__context__)
