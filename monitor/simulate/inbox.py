"""The demo's webhook receiver, on loopback."""

import json
import queue
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Alert = dict[str, Any]


class DemoWebhook:
    def __init__(self) -> None:
        alerts: queue.SimpleQueue[Alert] = queue.SimpleQueue()
        path = f"/{secrets.token_hex(16)}"  # Other users of the machine can reach loopback too.

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self) -> None:
                if self.path != path:
                    self.send_error(404)
                    return
                body = self.rfile.read(int(self.headers["content-length"]))
                for alert in json.loads(body)["alerts"]:
                    alerts.put(alert)
                self.send_response(204)
                self.end_headers()

            def log_message(self, *_: Any, **__: Any) -> None:
                pass

        self._alerts = alerts
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}{path}"
        threading.Thread(target=self._server.serve_forever, args=[0.1], daemon=True).start()

    def take(self) -> list[Alert]:
        """The alerts that have arrived since the last call."""
        return [self._alerts.get() for _ in range(self._alerts.qsize())]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()
