"""The `runvitals` command. Each subcommand is a module that imports what it needs when it runs."""

import atexit
import gc
import io
import os
import sys
from typing import Annotated

import typer

from monitor.cli.check import check
from monitor.cli.demo import demo
from monitor.cli.on_call import ack, alerts, mute, status, unmute
from monitor.cli.report import report
from monitor.cli.run import run
from monitor.cli.scan import scan
from monitor.cli.stacks import stacks
from monitor.cli.test_alert import send_test_alert
from monitor.cli.train import train
from monitor.cli.watch import watch
from monitor.core.formatting import complain
from monitor.core.version import __version__
from monitor.errors import UserError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # They would print local variables, which hold secrets.
)
app.command(context_settings={"allow_interspersed_args": False})(run)
for command in (watch, scan, status, report, stacks, alerts, ack, mute, unmute, demo, check):
    app.command()(command)
app.command("test-alert")(send_test_alert)
app.command()(train)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"runvitals {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Watch machine-learning training runs through their logs."""


def main() -> None:
    # Our matrices are tiny, and idle BLAS threads spin on cores that the training job needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Neither pydantic's search for plugins nor httpx's own command is of use, and both are slow.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "1")
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    # Reading makes many short-lived objects and hardly any cycles, so collect seldom.
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)  # Python would search all that is loaded for cycles as it exits.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        app(prog_name="runvitals")
    except UserError as error:
        complain(str(error))
        sys.exit(2)
