"""`runvitals demo`: watch simulated trainers fail."""

import contextlib
import math
import signal
import socket
from typing import Annotated

import typer

from monitor.errors import UserError

_USUAL_PORT = 9779


def demo(
    speed: Annotated[
        float,
        typer.Option(min=0.01, max=1000, help="Run this many times faster. At 1, it takes 40 s."),
    ] = 1.0,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT",
            help=f"Where to serve the page. By default 127.0.0.1:{_USUAL_PORT}, or any free port.",
        ),
    ] = None,
    keep_running: Annotated[
        bool, typer.Option("--keep-running", help="Start the runs again and again, until stopped.")
    ] = False,
) -> None:
    """Watch six simulated jobs: five fail and raise alerts, and one finishes quietly."""
    from monitor.core.address import parse_listen
    from monitor.simulate.demo import Demo

    if math.isnan(speed):
        raise UserError("--speed: expected a number")
    listen = listen or _free_address()
    parse_listen(listen)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # So that the logs go with us.
        signal.signal(stop, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt):
        raise typer.Exit(0 if Demo(speed).play(listen, keep_running) else 1)


def _free_address() -> str:
    try:
        with socket.create_server(("127.0.0.1", _USUAL_PORT)):
            return f"127.0.0.1:{_USUAL_PORT}"
    except OSError:
        return "127.0.0.1:0"
