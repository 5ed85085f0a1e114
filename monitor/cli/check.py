"""`runvitals check`."""

from typing import Annotated

import typer

from monitor.cli.options import ConfigOption, RulesOption
from monitor.core.formatting import printable, some


def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...", help="Also list the runs found in these.", show_default=False
        ),
    ] = None,
    config: ConfigOption = None,
    rules: RulesOption = None,
) -> None:
    """Check the settings, rules and secrets that `watch` would use. Nothing is sent."""
    from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
    from monitor.errors import UserError
    from monitor.forecast import Forecaster
    from monitor.settings.config import load_config
    from monitor.sources.discover import discover
    from monitor.sources.passed_over import summarised

    for path in paths or ():
        if path.endswith((".yaml", ".yml")):
            raise UserError(f"{path}: give it as --config {path} or as --rules {path}")
    forecaster = load_config(config).forecaster
    if forecaster.enabled:
        Forecaster.load(forecaster.model)  # `watch` would only warn, and go on without it.
    loaded = LoadedConfig(WatchOptions(config=config, flags={"rules": rules}))
    settings = loaded.config
    receivers = [f"{receiver.name} ({receiver.type})" for receiver in settings.receivers]
    others: dict[str, str] = {}
    runs, problems = discover(
        [*(paths or ()), *loaded.namer.patterns], settings, passed_over=others
    )
    lines = [
        f"config: {loaded.file or 'no file; defaults and RUNVITALS_* variables'}",
        f"rules: {settings.rules or 'as shipped'}",
        f"receivers: {', '.join(receivers) or 'none, so alerts would only be shown'}",
        *(f"run {run.identity.name}: {some(run.files, 1)}" for run in runs[:20]),
        *([f"and {len(runs) - 20:,} more runs"] if len(runs) > 20 else []),
        *(f"ignored {line}" for line in summarised(others)),
        *(f"note: {problem}" for problem in problems),
        "OK",
    ]
    for line in lines:
        print(printable(line))
