"""`scan --explain`, for a terminal."""

import json

from rich.text import Text

from monitor.cli.terminal import Terminal
from monitor.core.formatting import number
from monitor.parse.explanation.result import FileExplanation, KindExplanation, RunExplanation

_STYLES = {"taken": "green", "unused": "yellow", "refused": "red"}
_Row = tuple[str | Text, ...]


def print_explanations(runs: list[RunExplanation]) -> None:
    out = Terminal(piped_width=120)
    for run in runs:
        out.say(f"How {run.run} was read", "bold")
        signals = ", ".join(f"{signal} from {key}" for signal, key in run.signals.items())
        out.say(f"{run.records:,} records; {signals or 'no signal'}", indent=2)
        for file in run.files:
            out.print()
            out.verbatim(file.path, "bold")
            _print_tables(out, file)
            if file.overrules:
                _print_overrules(out, file, run.config_path)
        out.print()


def _print_tables(out: Terminal, file: FileExplanation) -> None:
    kinds = [_kind_row(kind, max(out.width - 24, 20)) for kind in file.kinds]
    if others := file.other_kinds:
        reasons = "; ".join(f"{count:,} x {reason}" for reason, count in others.items())
        kinds.append((f"{sum(others.values()):,}", "others", reasons))
    if not kinds:
        out.say("No line, row or value was read from it.", indent=2)
    out.table(("times", "verdict", "kind of line or row"), kinds)
    streams: list[_Row] = [
        (f"{it.rows:,}", it.name, str(it.last_step), Text(it.reason, "green" * it.counts_steps))
        for it in file.streams
    ]
    _print_table(out, ("rows", "stream", "last step", "use"), streams, file.other_streams)
    keys: list[_Row] = [
        (
            f"{it.count:,}",
            it.key,
            it.last if isinstance(it.last, str) else number(it.last),
            Text(it.reason, "green" if it.signals else ""),
        )
        for it in file.keys
    ]
    _print_table(out, ("values", "key", "last", "use"), keys, file.other_keys)


def _kind_row(kind: KindExplanation, room: int) -> _Row:
    cell = Text(kind.reason)
    for shown in filter(None, dict.fromkeys((kind.template, kind.example))):
        line = Text(shown, "dim")
        line.truncate(room, overflow="ellipsis")
        cell.append("\n  ").append(line)
    return f"{kind.count:,}", Text(kind.verdict, _STYLES[kind.verdict]), cell


def _print_table(out: Terminal, headings: tuple[str, ...], rows: list[_Row], others: int) -> None:
    if rows:
        out.print()
        out.table(headings, rows)
    if others:
        out.say(f"other {headings[1]}s: {others:,}", "dim", 2)


def _print_overrules(out: Terminal, file: FileExplanation, config_path: str) -> None:
    out.print("\n  To overrule this, paste it into a config and uncomment one setting:\n\nruns:")
    out.verbatim(f"  - paths: [{json.dumps(config_path, ensure_ascii=False)}]")
    for overrule in file.overrules:
        out.print(Text(f"    ## {overrule.effect}", "dim"), no_wrap=True, overflow="ellipsis")
        out.verbatim(f"    # {overrule.config}")
