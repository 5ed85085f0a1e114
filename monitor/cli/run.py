"""`runvitals run`."""

from __future__ import annotations

import os
import shlex
import sys
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any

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
from monitor.errors import UserError

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from monitor.daemon.loaded_config import WatchOptions

#: As it was given: the job must not inherit what we set for ourselves.
_ENVIRONMENT = dict(os.environ)


def run(
    command: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND...", help="The command to run.", show_default=False),
    ],
    stop_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND,...", help="Kill the job on an alert of these kinds, like stall."
        ),
    ] = None,
    restart: Annotated[
        int,
        typer.Option(
            metavar="N", min=0, help="Start the job again after a crash or a stall, up to N times."
        ),
    ] = 0,
    resume_with: Annotated[
        str | None,
        typer.Option(metavar="ARGS", help="Add these on a restart, like '--resume {checkpoint}'."),
    ] = None,
    config: ConfigOption = None,
    rules: RulesOption = None,
    listen: Annotated[
        str | None,
        typer.Option(
            metavar="HOST:PORT|off",
            help="Address of the status page and metrics. Default: 127.0.0.1:9779, or a free port.",
        ),
    ] = None,
    state_dir: StateDirOption = None,
    name: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", envvar="RUNVITALS_NAME", help="The run's name. Default: the script's."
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
            help="Also check the old contents of files that the job appends to.",
        ),
    ] = False,
    exclude: ExcludeOption = None,
) -> None:
    """Start a job and watch it. Its input, output, signals and exit status pass through."""
    from monitor.core.naming import check_template
    from monitor.launch.command import job_name
    from monitor.launch.members import MARK
    from monitor.launch.output import fill_standard_streams
    from monitor.launch.start import JobStart
    from monitor.launch.supervisor import Supervisor
    from monitor.settings.config import config_path, load_config, parse_labels

    fill_standard_streams()
    kinds, arguments = _kinds(stop_on or []), _arguments(resume_with or "", restart)
    flags: dict[str, Any] = {
        "rules": rules,
        "listen": listen,
        "state_dir": state_dir,
        "labels": parse_labels(label, "--label") if label else None,
        "slack": slack,
        "webhook": webhook,
        "interval": interval,
        "exclude": exclude,
    }
    settings = load_config(config, flags)
    try:
        check_template(name or "")
    except ValueError as error:
        raise UserError(f"--name: {error}") from None
    # Two jobs of one script must be told apart wherever alerts are merged by their labels.
    own = {"pid": str(os.getpid()), "job_id": os.environ.get("SLURM_JOB_ID", "")}
    flags["labels"] = {key: value for key, value in own.items() if value} | settings.labels

    def options() -> WatchOptions:
        from monitor.daemon.loaded_config import WatchOptions

        default = job_name(command).replace("{", "{{").replace("}", "}}")
        return WatchOptions(
            paths=["-"],
            config=config,
            flags=flags,
            name=name or default,
            replay=replay,
            own_job=True,
        )

    if config_path(config) or settings.rules or settings.token_file:
        from monitor.daemon.loaded_config import LoadedConfig

        LoadedConfig(options())  # It takes half a second, and only these leave it a fault to find.
    start = JobStart.now(command, _without_secrets(sys.argv[2 : -len(command)], arguments))

    def watch(connection: Connection) -> None:
        from monitor.launch.job_daemon import watch_job
        from monitor.launch.restarts import Restarts

        watch_job(
            options(), kinds, Restarts(restart, arguments, kinds, start.folder), start, connection
        )

    # A thread may hang in a write.
    os._exit(Supervisor(watch).run(command, _ENVIRONMENT | {MARK: start.mark}))


def _without_secrets(options: list[str], resume_with: list[str]) -> list[str]:
    """A receiver's URL is one, whatever it looks like. `resume_with` is judged word by word."""
    from monitor.core.redaction import HIDDEN, redact_command

    secret = ["--slack", "--webhook"]
    if redact_command(resume_with) != resume_with:
        secret.append("--resume-with")

    def shown(before: str, word: str) -> str:
        flag, equals, _ = word.partition("=")
        if before in secret:
            return HIDDEN
        return f"{flag}={HIDDEN}" if equals and flag in secret else word

    return [shown(before, word) for before, word in pairwise(["", *options]) if word != "--"]


def _arguments(resume_with: str, restart: int) -> list[str]:
    """They are split before a checkpoint's path is put in, so that it stays one word."""
    if resume_with and not restart:
        raise UserError("--resume-with is for restarts: add --restart N")
    try:
        return shlex.split(resume_with)
    except ValueError as error:
        raise UserError(f"--resume-with: {str(error).lower()}") from None


def _kinds(values: list[str]) -> set[str]:
    if not values:
        return set()  # The detectors are slow to import, and the job is waiting.
    from monitor.detect.detectors import KINDS

    kinds = {kind.strip() for value in values for kind in value.split(",")}
    if unknown := sorted(kinds - set(KINDS)):
        raise UserError(f"--stop-on: unknown kind {unknown[0]!r}; use {', '.join(KINDS)}")
    return kinds
