"""What the demo plays on: a real daemon, the folder that it watches and a webhook for alerts."""

import logging
import os
import secrets
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx
from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from monitor.core.contact import CONTACT_FILE, running_contact
from monitor.errors import UserError

Alert = dict[str, Any]
_START_SECONDS = 60


class DemoStage:
    def __init__(self, folder: Path, daemon: "subprocess.Popen[bytes]") -> None:
        """Waits until the daemon listens."""
        self.logs, self._folder, self._daemon = folder / "logs", folder, daemon
        self._http = httpx.Client(trust_env=False)
        self.address = self._wait_for(self._address, _START_SECONDS)
        if not self.address:
            raise UserError(f"the daemon did not start within {_START_SECONDS} s")

    def pause(self, seconds: float) -> None:
        """It ends in an error, with the daemon's last words, if the daemon ends."""
        with suppress(subprocess.TimeoutExpired):
            status = self._daemon.wait(max(seconds, 0))
            said = (self._folder / "daemon.txt").read_text(errors="replace")
            last = said.strip().rpartition("\n")[2].removeprefix("runvitals: ")
            raise UserError(last if status == 2 else f"the daemon ended with {status}: {last}")

    def sees_finish(self, run: str, seconds: float) -> bool:
        """Whether the daemon gives the run the status `finished`, within that time."""
        return bool(self._wait_for(lambda: self._status(run) == "finished", seconds))

    def _address(self) -> str | None:
        contact = running_contact(self._folder / "state" / CONTACT_FILE)
        return contact.url if contact else None

    def _status(self, run: str) -> str | None:
        with suppress(httpx.HTTPError, ValueError):
            reply = self._http.get(f"{self.address}/api/v1/runs", params={"name": run})
            return str(reply.json()["runs"][0]["status"])
        return None

    def _wait_for(self, answer: Callable[[], Any], seconds: float) -> Any:
        deadline = time.monotonic() + seconds
        while not (found := answer()) and time.monotonic() < deadline:
            self.pause(0.1)
        return found


@contextmanager
def staged(listen: str, on_alert: Callable[[Alert], None]) -> Iterator[DemoStage]:
    """On the way out, the daemon reads to the end and delivers its messages."""
    # The user's own settings stay out: a simulated failure must not page anyone.
    own = ("RUNVITALS_", "NOTIFY_SOCKET")
    variables = {name: value for name, value in os.environ.items() if not name.startswith(own)}
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="runvitals-demo-")))
        (folder / "logs").mkdir()
        variables["RUNVITALS_WEBHOOK"] = stack.enter_context(_webhook(on_alert))
        command = [sys.executable, "-P", "-u", "-m", "monitor.cli.until_stdin_closes", "watch"]
        command += [f"{folder}/logs", "--listen", listen, "--state-dir", f"{folder}/state"]
        daemon = subprocess.Popen(
            [*command, "--label", "simulated=true", "--interval", "0.2"],
            env=variables,
            stdin=subprocess.PIPE,
            stdout=stack.enter_context((folder / "daemon.txt").open("wb")),
            stderr=subprocess.STDOUT,
            start_new_session=True,  # Ctrl-C is ours to pass on.
        )
        stack.callback(daemon.communicate)
        yield DemoStage(folder, daemon)


@contextmanager
def _webhook(on_alert: Callable[[Alert], None]) -> Iterator[str]:
    """Gives its URL."""
    path = f"/{secrets.token_hex(16)}"  # Other users of the machine can reach loopback too.

    @Request.application
    def receive(request: Request) -> Response:
        if request.path != path:
            return Response(status=404)
        for alert in request.get_json()["alerts"]:
            on_alert(alert)
        return Response(status=204)

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, receive, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.1], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{server.port}{path}"
    finally:
        server.shutdown()
