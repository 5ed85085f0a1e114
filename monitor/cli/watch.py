"""`runvitals watch`."""

import contextlib
import logging
import os
import queue
import resource
import signal
from typing import Annotated

import typer

from monitor.cli.options import (
    ConfigOption,
    ExcludeOption,
    IntervalOption,
    LabelOption,
    RulesOption,
    SlackOption,
    StateDirOption,
    WebhookOption,
)

_M_ARENA_MAX = -8


def watch(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="PATH...",
            help="Files, folders or quoted globs, which need not exist yet, or - for stdin.",
            show_default=False,
        ),
    ] = None,
    config: ConfigOption = None,
    rules: RulesOption = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT|off",
            help="Address of the status page and metrics. Default: 127.0.0.1:9779.",
        ),
    ] = None,
    state_dir: StateDirOption = None,
    name: Annotated[
        str | None,
        typer.Option(
            metavar="RUN",
            envvar="RUNVITALS_NAME",
            help="Treat all PATHs as one run with this name.",
        ),
    ] = None,
    label: LabelOption = None,
    slack: SlackOption = None,
    webhook: WebhookOption = None,
    interval: IntervalOption = None,
    replay: Annotated[
        bool,
        typer.Option(
            "--replay",
            envvar="RUNVITALS_REPLAY",
            help="Also send alerts for past failures in logs that already exist.",
        ),
    ] = False,
    final_on_exit: Annotated[
        bool,
        typer.Option(
            "--final-on-exit",
            envvar="RUNVITALS_FINAL_ON_EXIT",
            help="Treat SIGTERM as the end of the job, and report a run that is unfinished.",
        ),
    ] = False,
    exclude: ExcludeOption = None,
) -> None:
    """Follow training logs, and send an alert when a run fails."""
    # Signals are caught before anything slow is imported: a sidecar may be stopped at once.
    signals: queue.SimpleQueue[int] = queue.SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda number, _: _caught(number, signals))

    _use_one_heap()
    from monitor.daemon.console import ConsoleHandler
    from monitor.daemon.loaded_config import WatchOptions
    from monitor.daemon.service import Daemon
    from monitor.settings.config import parse_labels

    flags = {
        "rules": rules,
        "listen": listen,
        "state_dir": state_dir,
        "labels": parse_labels(label, "--label") if label else None,
        "slack": slack,
        "webhook": webhook,
        "interval": interval,
        "exclude": exclude,
    }
    options = WatchOptions(
        paths=paths or (),
        config=config,
        flags=flags,
        name=name,
        replay=replay,
        final_on_exit=final_on_exit,
    )
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # For logs and processes.
    console = ConsoleHandler()
    console.install()
    status = 0
    daemon = Daemon(options, signals)
    try:
        daemon.run()
    except Exception:
        logging.getLogger("monitor").exception("runvitals has failed")
        status = 1
    console.flush()
    os._exit(status)  # A normal exit would wait for any thread that hangs in a read.


def _use_one_heap() -> None:
    """glibc gives each thread a heap that grows to its own peak. Our threads take turns anyway."""
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)


def _caught(number: int, signals: "queue.SimpleQueue[int]") -> None:
    signals.put(number)
    if number == signal.SIGINT:  # A second Ctrl-C does not wait.
        signal.signal(number, signal.SIG_DFL)
