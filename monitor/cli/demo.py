"""`runvitals demo`: watch simulated trainers fail."""

from __future__ import annotations

import contextlib
import math
import signal
import socket
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.errors import UserError

if TYPE_CHECKING:
    from rich.console import Console

    from monitor.simulate.demo import Demo, DemoJob
    from monitor.simulate.inbox import Alert

_USUAL_PORT = 9779
_PAUSE_STEPS = 360
_FINISH_WAIT_SECONDS = 20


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
    """Watch five simulated jobs: four fail and raise alerts, and one finishes quietly."""
    from rich.console import Console

    from monitor.core.address import parse_listen
    from monitor.simulate.demo import JOBS, STEPS_PER_SECOND, started

    if math.isnan(speed):
        raise UserError("--speed: expected a number")
    if listen:
        parse_listen(listen)
    console = Console(highlight=False, markup=False, emoji=False)
    for stop in (signal.SIGTERM, signal.SIGHUP):  # So that the daemon and the logs go with us.
        signal.signal(stop, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), started(listen or _free_address()) as running:
        address = running.address()
        console.print("These trainers are simulated. The daemon that watches them is real.\n")
        for job in JOBS:
            fate = f"{job.failure} from step {job.onset}"
            if not job.failure:
                fate = f"healthy, and finishes at step {job.steps}"
            console.print(f"  {job.run:24}{job.trainer + ' log':20}{fate}")
        console.print(f"\nStatus page: {address}", style="bold")
        console.print("Alerts are shown as they arrive at a built-in webhook.\n")
        alerts, finished = _round(running, speed, console)
        while keep_running:
            for _ in range(_PAUSE_STEPS):
                _show(running.listen(1 / STEPS_PER_SECOND / speed), console)
            _round(running, speed, console)
        alerts += _show(running.finish(), console)
        _sum_up(alerts, finished, console)


def _free_address() -> str:
    try:
        with socket.create_server(("127.0.0.1", _USUAL_PORT)):
            return f"127.0.0.1:{_USUAL_PORT}"
    except OSError:
        return "127.0.0.1:0"


def _round(running: Demo, speed: float, console: Console) -> tuple[list[Alert], list[DemoJob]]:
    """Gives the alerts that arrived, and the healthy jobs that the daemon saw finish."""
    from monitor.simulate.demo import JOBS, STEPS

    alerts: list[Alert] = []
    finished: list[DemoJob] = []
    with console.status("Training") as status:
        for step, arrived in running.play(speed):
            status.update(f"Training: step {step}")
            alerts += _show(arrived, console)
            wait = _FINISH_WAIT_SECONDS if step == STEPS else 0
            for job in JOBS:
                is_due = not job.failure and step > job.steps and job not in finished
                if is_due and running.has_finished(job, wait):
                    finished.append(job)
                    console.print(f"\n{job.run} has finished. No message is sent.\n", style="green")
    return alerts, finished


def _show(alerts: list[Alert], console: Console) -> list[Alert]:
    from rich.console import Group
    from rich.panel import Panel
    from rich.text import Text

    for alert in alerts:
        notes = alert["annotations"]
        if alert["status"] == "firing":
            colour = "red" if alert["labels"]["severity"] == "critical" else "yellow"
        else:
            colour = "green" if notes["end_reason"] == "recovered" else "white"
        lines = [
            Text(line, "dim", no_wrap=True, overflow="ellipsis")
            if line.startswith("Log: ")
            else Text(line)
            for line in notes["description"].splitlines()
        ]
        title, width = Text(notes["title"], "bold"), min(console.width, 110)
        console.print(
            Panel(Group(*lines), title=title, title_align="left", border_style=colour, width=width)
        )
    return alerts


def _sum_up(alerts: list[Alert], finished: list[DemoJob], console: Console) -> None:
    """Compare what arrived with what the trainers were told to do."""
    from monitor.simulate.demo import JOBS

    console.print()
    as_planned = True
    for job in JOBS:
        own = [a for a in alerts if a["labels"]["run"] == job.run and a["status"] == "firing"]
        caught = [a["annotations"]["step"] for a in own if a["labels"]["kind"] == job.failure]
        if job.failure:
            verdict = f"{job.failure} " + (f"reported at step {caught[0]}" if caught else "MISSED")
        elif own:
            verdict = "FALSE ALARM"
        else:
            verdict = "healthy, and no alert; " + ("finished" if job in finished else "END MISSED")
        as_planned &= bool(caught) if job.failure else not own and job in finished
        console.print(f"  {job.run:24}{verdict}")
    console.print("\nTo keep the status page up: runvitals demo --keep-running")
    console.print("Now try your own logs: runvitals scan PATH, or runvitals watch PATH")
    if not as_planned:
        raise typer.Exit(1)
