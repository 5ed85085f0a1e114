"""`runvitals check`."""

from typing import TYPE_CHECKING, Annotated

import typer

from monitor.cli.options import ConfigOption, RulesOption
from monitor.core.formatting import printable, some

if TYPE_CHECKING:
    from monitor.pipeline.profiles import Profiles
    from monitor.sources.found_run import FoundRun

_MOST_RUNS = 20


def check(
    paths: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PATH]...",
            help="Also find runs and try rules on these.",
            show_default=False,
        ),
    ] = None,
    config: ConfigOption = None,
    rules: RulesOption = None,
) -> None:
    """Check the settings, rules and secrets that `watch` would use. Nothing is sent."""
    from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
    from monitor.detect import Rules
    from monitor.detect.detectors import CUSTOM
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
    if any(rule.kind == CUSTOM for rule in Rules.load(settings.rules).enabled(()).values()):
        problems += _try_rules(runs, loaded.profiles)
    lines = [
        f"config: {loaded.file or 'no file; defaults and RUNVITALS_* variables'}",
        f"rules: {settings.rules or 'as shipped'}",
        f"receivers: {', '.join(receivers) or 'none, so alerts would only be shown'}",
        *(f"run {run.identity.name}: {some(run.files, 1)}" for run in runs[:_MOST_RUNS]),
        *([f"and {len(runs) - _MOST_RUNS:,} more runs"] if runs[_MOST_RUNS:] else []),
        *(f"ignored {line}" for line in summarised(others)),
        *(f"note: {problem}" for problem in problems),
        "OK",
    ]
    print("\n".join(map(printable, lines)))


def _try_rules(runs: "list[FoundRun]", profiles: "Profiles") -> list[str]:
    """Reads the runs that are listed, until each custom rule has found its key."""
    from monitor.core.naming import STDIN
    from monitor.pipeline.charts import Retention
    from monitor.reports.unmatched_rules import unmatched_rules
    from monitor.scanner.one_run import scan_run

    reports = []
    for run in (each for each in runs[:_MOST_RUNS] if STDIN not in each.files):
        report = scan_run(run, profiles.of(run), Retention(0, 0), False, lambda _: None).report
        reports += [report] * bool(report.records)
        if reports and not unmatched_rules(reports):
            break
    untried = ["custom rules were not tried: give the PATH of a log that has steps"]
    return unmatched_rules(reports) if reports else untried
