"""The options that mean the same in several commands."""

from pathlib import Path
from typing import Annotated

import typer

ConfigOption = Annotated[Path | None, typer.Option(metavar="FILE", help="The config file.")]
RulesOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="A rules file, which overrides the default rules."),
]
SlackOption = Annotated[
    str | None,
    typer.Option(
        metavar="URL", help="A Slack webhook. RUNVITALS_SLACK is safer: ps shows arguments."
    ),
]
WebhookOption = Annotated[
    str | None, typer.Option(metavar="URL", help="A webhook. Or set RUNVITALS_WEBHOOK.")
]
StateDirOption = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Where to keep state and unsent messages.")
]
LabelOption = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="A label for every run. May be repeated."),
]
IntervalOption = Annotated[
    float | None, typer.Option(metavar="SECONDS", help="How often to check the logs. Default: 0.5.")
]
ExcludeOption = Annotated[
    list[str] | None,
    typer.Option(metavar="GLOB", help="Files or folders to leave out. May be repeated."),
]
