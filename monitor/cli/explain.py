"""`scan --explain`, for a terminal. Text from a log is never read as markup."""

import json

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from monitor.core.formatting import number
from monitor.parse.explanation.result import FileExplanation, RunExplanation

_STYLES = {"taken": "green", "unused": "yellow", "refused": "red"}
_PIPED_WIDTH = 120


def print_explanations(runs: list[RunExplanation]) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    for run in runs:
        console.print(Text(f"How {run.run} was read", "bold"))
        signals = ", ".join(f"{signal} from {key}" for signal, key in run.signals.items())
        _indent(console, Text(f"{run.records:,} records; {signals or 'no signal'}"))
        for file in run.files:
            console.print()
            console.print(Text(file.path, "bold"), soft_wrap=True)
            _print_kinds(console, file)
            _print_streams(console, file)
            _print_keys(console, file)
            _print_overrules(console, file, run.config_path)
        console.print()


def _print_kinds(console: Console, file: FileExplanation) -> None:
    if not (file.kinds or file.other_kinds):
        _indent(console, Text("No line, row or value was read from it."))
        return
    table = _table("times", "verdict", "kind of line or row")
    room = max(console.width - 24, 20)
    for kind in file.kinds:
        cell = Text(kind.reason)
        for shown in filter(None, dict.fromkeys((kind.template, kind.example))):
            line = Text(shown, "dim")
            line.truncate(room, overflow="ellipsis")
            cell.append("\n  ").append(line)
        table.add_row(f"{kind.count:,}", Text(kind.verdict, _STYLES[kind.verdict]), cell)
    if others := file.other_kinds:
        reasons = "; ".join(f"{count:,} x {reason}" for reason, count in others.items())
        table.add_row(f"{sum(others.values()):,}", "others", Text(reasons))
    _indent(console, table)


def _print_streams(console: Console, file: FileExplanation) -> None:
    table = _table("rows", "stream", "last step", "use")
    for it in file.streams:
        use = Text(it.reason, "green" if it.counts_steps else "")
        table.add_row(f"{it.rows:,}", Text(it.name), str(it.last_step), use)
    _print_table(console, table, file.other_streams, "streams")


def _print_keys(console: Console, file: FileExplanation) -> None:
    table = _table("values", "key", "last", "use")
    for it in file.keys:
        last = it.last if isinstance(it.last, str) else number(it.last)
        use = Text(it.reason, "green" if it.signals else "")
        table.add_row(f"{it.count:,}", Text(it.key), Text(last), use)
    _print_table(console, table, file.other_keys, "keys")


def _print_overrules(console: Console, file: FileExplanation, config_path: str) -> None:
    """A line of config is never wrapped or cut, so that it can be pasted."""
    if not file.overrules:
        return
    console.print()
    _indent(console, Text("To overrule this, paste it into a config and uncomment one setting:"))
    console.print()
    path = json.dumps(config_path, ensure_ascii=False)
    console.print(Text(f"runs:\n  - paths: [{path}]"), soft_wrap=True)
    for overrule in file.overrules:
        effect = Text(f"    ## {overrule.effect}", "dim")
        console.print(effect, no_wrap=True, overflow="ellipsis")
        console.print(Text(f"    # {overrule.config}"), soft_wrap=True)


def _table(*headings: str) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column(headings[0], justify="right", no_wrap=True, min_width=7)
    for heading in headings[1:]:
        if heading.startswith("last"):
            table.add_column(heading, justify="right", no_wrap=True)
        else:
            table.add_column(heading, overflow="fold", no_wrap=heading == "verdict")
    return table


def _print_table(console: Console, table: Table, others: int, noun: str) -> None:
    if table.row_count:
        console.print()
        _indent(console, table)
    if others:
        _indent(console, Text(f"other {noun}: {others:,}", "dim"), 11)


def _indent(console: Console, content: Text | Table, columns: int = 2) -> None:
    console.print(Padding(content, (0, 0, 0, columns), expand=False))
