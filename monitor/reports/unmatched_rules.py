"""Tells of a custom rule that can never fire, because its key is in no log."""

from collections.abc import Sequence
from difflib import get_close_matches

from monitor.reports.report import RunReport


def unmatched_rules(runs: Sequence[RunReport]) -> list[str]:
    """One line for each rule that matches nothing in any of the runs that have steps."""
    runs = [run for run in runs if run.records]
    keys = {key for run in runs for key in run.unused_keys}
    keys.update(signal.key for run in runs for signal in run.signals.values())
    lines = []
    for name, key in runs[0].unmatched_rules.items() if runs else ():
        if all(name in run.unmatched_rules for run in runs):
            close = "".join(f"; did you mean {it}?" for it in get_close_matches(key, keys, 1))
            lines.append(f"rule {name} matches no key: nothing is logged as {key}{close}")
    return lines
