"""The options that mean the same in several commands."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="The config file.")]
RulesOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Rules to lay over the shipped ones.")
]
SlackOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="A Slack webhook. Prefer RUNVITALS_SLACK: arguments show in ps."
    ),
]
WebhookOption = Annotated[
    str | None, typer.Option(metavar="URL", help="A webhook. Or set RUNVITALS_WEBHOOK.")
]
IntervalOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="Time between polls; 0.5 unless set.")
]
ExcludeOption = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Files or folders to leave out. May be repeated."),
]
