"""The HTTP server: waitress, arranged so that no client can keep it from the others."""

import logging
import resource
import socket
import threading
from typing import Any, cast

from waitress import wasyncore
from waitress.adjustments import Adjustments
from waitress.channel import HTTPChannel
from waitress.server import TcpWSGIServer
from waitress.task import WSGITask

from monitor.core.address import bind
from monitor.serve.routes import ENDS, Routes
from monitor.serve.view import DaemonView

MAX_CLIENTS = 128
#: Replies that wait for slow readers may take this much memory in all.
MAX_UNSENT_BYTES = 32 << 20
_WORKERS = 4


def _most_clients() -> int:
    """Logs that are held open may take half of the descriptors, and clients an eighth."""
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return MAX_CLIENTS if limit == resource.RLIM_INFINITY else min(MAX_CLIENTS, limit // 8)


class _OnlyRequest(WSGITask):
    """Ends the connection, as a worker would wait for a slow reader before a second reply."""

    def execute(self) -> None:
        self.set_close_on_finish()
        self.get_environment()[ENDS] = cast(_Client, self.channel).ends
        super().execute()


class _Client(HTTPChannel):
    task_class = _OnlyRequest

    def __init__(
        self, server: Any, sock: socket.socket, addr: Any, *rest: Any, **named: Any
    ) -> None:
        self.ends = addr[:2], sock.getsockname()[:2]
        super().__init__(server, sock, addr, *rest, **named)


class _Listener(TcpWSGIServer):
    """Makes room for a new client by dropping the oldest, where waitress would stop accepting."""

    channel_class = _Client
    active_channels: dict[int, HTTPChannel]  # type: ignore[assignment]

    def handle_accept(self) -> None:
        # Accept first: the new socket must not get the number of one that this round still names.
        clients = list(self.active_channels.values())
        super().handle_accept()
        spare = _most_clients() - len(clients) - 1
        unsent = sum(client.total_outbufs_len for client in clients)
        for client in clients:
            hoarding = client.total_outbufs_len and unsent > MAX_UNSENT_BYTES
            if (spare < 0 or hoarding) and not client.requests:
                spare += 1
                unsent -= client.total_outbufs_len
                client.handle_close()


class Server:
    """Binds at once, so that a port in use is reported before anything else starts."""

    def __init__(self, listen: str, view: DaemonView, token: str | None = None) -> None:
        self._socket = bind(listen)
        host, port = self._socket.getsockname()[:2]
        #: `HOST:PORT` as bound, with the real port where 0 was asked for.
        self.address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        self._routes = Routes(view, token)
        self._sockets: dict[int, socket.socket] = {}
        self._running: tuple[_Listener, threading.Thread] | None = None

    def set_token(self, token: str | None) -> None:
        self._routes.token = token

    def start(self) -> None:
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        sock = self._socket
        listener = _Listener(
            self._routes,
            self._sockets,
            _sock=sock,
            bind_socket=False,
            sockinfo=(sock.family, sock.type, sock.proto, sock.getsockname()),
            adj=Adjustments(
                threads=_WORKERS,
                ident="runvitals",
                connection_limit=2 * MAX_CLIENTS,
                channel_timeout=30,
                cleanup_interval=10,
                max_request_header_size=32 << 10,
                max_request_body_size=1 << 10,
                outbuf_overflow=1 << 40,  # Never spill to a disk, which may be full or read-only.
                log_socket_errors=False,
            ),
        )
        thread = threading.Thread(target=self._poll, name="http", daemon=True)
        self._running = listener, thread
        thread.start()

    def stop(self) -> None:
        if self._running:
            (listener, thread), self._running = self._running, None
            listener.pull_trigger()
            thread.join()
            listener.task_dispatcher.shutdown(timeout=1)
            wasyncore.close_all(self._sockets)
        self._socket.close()

    def _poll(self) -> None:
        while self._running:
            # With poll(), because select() fails once the daemon has 1,024 files open.
            wasyncore.loop(timeout=10, use_poll=True, map=self._sockets, count=1)
