"""The options that mean the same in several commands."""

import os
from pathlib import Path
from typing import Annotated

import typer

from monitor.errors import UserError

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
SinceOption = Annotated[str, typer.Option(metavar="DURATION", help="How far back to go.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the API gives it.")]
AskedStateDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Only the daemon with this state folder.")
]
AskedUrl = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Only the daemon at this URL. Uses RUNVITALS_TOKEN."),
]


def asked_folder(state_dir: Path | None, url: str | None) -> Path | None:
    """The state folder that a command is narrowed to."""
    if url and state_dir:
        raise UserError("give --state-dir or --url, not both")
    given = None if url else state_dir or os.environ.get("RUNVITALS_STATE_DIR")
    return Path(os.path.expanduser(given)) if given else None
