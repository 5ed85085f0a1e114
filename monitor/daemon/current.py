"""How runs stand at the moment when a message about them is sent."""

from collections.abc import Iterable, Set

from monitor.daemon.watched_run import WatchedRun
from monitor.notify.notification import CurrentState


def current_states(runs: Iterable[WatchedRun], names: Set[str]) -> dict[str, CurrentState]:
    """By name. An alert keeps the name that it was sent with, which may now be an alias."""
    named = [run for run in runs if not names.isdisjoint(run.identity.names)]
    states = {run: run.current() for run in named}
    by_alias = {name: state for run, state in states.items() for name in run.identity.aliases}
    return by_alias | {run.name: state for run, state in states.items()}
