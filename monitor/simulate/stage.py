"""What the demo plays on: a real daemon, a webhook for its alerts, and the ranks of one job."""

import logging
import os
import queue
import secrets
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from werkzeug.serving import make_server
from werkzeug.wrappers import Request, Response

from monitor.daemon.loaded_config import WatchOptions
from monitor.daemon.service import Daemon
from monitor.launch.tracing import traceable

Alert = dict[str, Any]


class DemoDaemon(Daemon):
    """That of `watch`, on a thread of the demo's own process."""

    def __init__(self, folder: Path, listen: str, webhook: str, stall_seconds: float) -> None:
        # The user's own settings stay out: a simulated failure must not page anyone.
        for name in list(os.environ):
            if name.startswith(("RUNVITALS_", "NOTIFY_SOCKET")):
                del os.environ[name]
        logging.getLogger("monitor").addHandler(logging.NullHandler())
        self.logs = folder / "logs"
        rules = folder / "rules.yaml"
        rules.write_text(f"detectors: {{stall: {{min_seconds: {stall_seconds}}}}}")
        flags = {
            "listen": listen,
            "state_dir": folder / "state",
            "labels": {"simulated": "true"},
            "interval": 0.2,
            "webhook": webhook,
            "rules": rules,
            "slurm": False,
        }
        super().__init__(WatchOptions(paths=[str(self.logs)], flags=flags), queue.SimpleQueue())
        del self._parts.historian.folders[0]  # Made-up runs are no part of the user's history.

    @contextmanager
    def watching(self) -> Iterator[str]:
        """Gives the page's URL. On the way out, it reads to the end and delivers its messages."""
        with ThreadPoolExecutor() as pool:
            running = pool.submit(self.run)
            try:
                while not (self._view.is_ready or running.done()):
                    time.sleep(0.02)
                yield f"http://{self._endpoint.server and self._endpoint.server.address}"
            finally:
                self._signals.put(signal.SIGTERM)
                running.result()

    def has_finished(self, run: str) -> bool:
        return any((each.run, each.status) == (run, "finished") for each in self._view.runs())


@contextmanager
def ranks(log: Path, count: int, hang_at: int) -> Iterator[list[subprocess.Popen[bytes]]]:
    """Real processes that have `log` open, so that there are stacks to take. See `rank.py`."""
    with ExitStack() as stack, log.open("w") as output:
        folder = stack.enter_context(TemporaryDirectory(prefix="runvitals-demo-"))
        shutil.copy(Path(__file__).with_name("rank.py"), Path(folder, "train.py"))
        variables = os.environ | traceable(os.environ, os.getpid()) | {"WORLD_SIZE": str(count)}
        processes = (
            subprocess.Popen(
                [sys.executable, "train.py", str(hang_at)],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=output,
                cwd=folder,
                env=variables | {"RANK": str(rank)},
                start_new_session=True,  # Ctrl-C is for the demo, which then ends them.
            )
            for rank in range(count)
        )
        yield [stack.enter_context(process) for process in processes]


@contextmanager
def webhook(on_alert: Callable[[Alert], None]) -> Iterator[str]:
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
