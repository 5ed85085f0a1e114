"""The output of `status`: a table of runs, or one run in detail."""

from contextlib import suppress

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from monitor.cli.client import DaemonClient
from monitor.cli.run_text import answers, curve, print_facts, print_incident, print_unjudged, steps
from monitor.cli.terminal import STYLES, Terminal
from monitor.core.formatting import clock, counted, duration, number, printable, some
from monitor.core.signals import SIGNALS
from monitor.errors import UserError
from monitor.notify.routing import MuteSettings
from monitor.reports.unmatched_rules import unmatched_rules
from monitor.serve.health import RunHealth, beyond, run_health, tally, worst_first

#: On a terminal, so that the worst stay in view. Each curve also costs a request.
_MOST_ROWS = 25
_MOST_LINES, _MOST_NAMES, _SPARK = 10, 5, 10
_HEADINGS = ["run", "state", "step", "left", "signal", ""]


def print_runs(daemon: DaemonClient) -> None:
    out, report, mutes = Terminal(), daemon.report(), list(daemon.mutes().values())
    rows = worst_first(report.runs + report.unread)
    shown = rows[:_MOST_ROWS] if out.is_terminal else rows
    table = [_cells(row, daemon, place < _MOST_ROWS) for place, row in enumerate(shown)]
    widths = [max(map(cell_len, column)) for column in zip(_HEADINGS, *table, strict=True)]
    widths[0] = min(widths[0], max(out.width - sum(widths[1:]) - 10, 12))
    if rows:
        _print_cells(out, _HEADINGS, widths, "dim")
    advised: set[str] = set()
    for row, cells in zip(shown, table, strict=True):
        _print_cells(out, cells, widths, STYLES.get(row.level, ""))
        _print_trouble(out, row, advised)
        if any(mute.concerns(row.run) for mute in mutes) and not any(i.muted for i in row.open):
            out.say("muted", "dim", 2)
    if more := len(rows) - len(shown):
        out.say(f"… and {more:,} more: runvitals status | less", "dim")
    levels = ", ".join(tally(rows).values())
    out.say(f"{counted(len(rows), 'run')}: {levels}." if rows else "No runs yet.", "bold")
    problems = beyond([row.run for row in shown if not row.open], report.errors)
    problems += unmatched_rules(report.runs)
    _print_footer(out, problems, mutes, daemon.link())


def print_run(daemon: DaemonClient, name: str) -> None:
    out, report = Terminal(), daemon.report(name)
    run, _, incidents = row = run_health(report.runs[0])
    out.say(run.run, "bold")
    labels = [f"{key}={value}" for key, value in run.labels.items()]
    for title, values in {"files": run.paths, "aliases": run.aliases, "labels": labels}.items():
        if values:
            out.say(f"{title}: {some(values, _MOST_NAMES)}", "dim", 2)
    print_facts(out, run, live=True)
    print_unjudged(out, run)
    causes = {each.id for each in row.open if not answers(each)}
    for each in incidents[: len(row.open) + _MOST_NAMES]:
        print_incident(out, run, each, advise=each in row.open and each.symptom_of not in causes)
    mutes = [mute for mute in daemon.mutes().values() if mute.concerns(run)]
    problems = beyond([run], report.errors) + unmatched_rules([run])
    _print_footer(out, problems, mutes, daemon.link(run.run))


def _cells(row: RunHealth, daemon: DaemonClient, with_curve: bool) -> list[str]:
    """The main signal is the one that is in trouble, else the reward, else the loss."""
    run = row.run
    with suppress(UserError):  # It has just expired.
        run = daemon.report(run.run).runs[0] if with_curve else run
    wanted = [*(each.signal for each in row.open), "reward", "loss", *SIGNALS]
    name = next((name for name in wanted if name in run.signals), None)
    return [
        printable(run.run),
        row.state,
        "-" if run.last_step is None else steps(run, "/"),
        "-" if run.seconds_left is None else duration(run.seconds_left),
        f"{name} {number(run.signals[name].last)}" if name else "-",
        curve(run.signals[name], _SPARK) if name else "",
    ]


def _print_cells(out: Terminal, cells: list[str], widths: list[int], style: str) -> None:
    """A name is never cut, as other commands need it: a long one gets a line of its own."""
    name, *others = cells
    if cell_len(name) > widths[0]:
        out.verbatim(name, style)
        name = ""
    padded = (f"{c:{side}{w}}" for c, side, w in zip(others, "<>><<", widths[1:], strict=True))
    out.verbatim("  ".join([set_cell_size(name, widths[0]), *padded]).rstrip(), style)


def _print_trouble(out: Terminal, row: RunHealth, advised: set[str]) -> None:
    """Its open alerts, or else why it is not judged. No advice is given twice."""
    for each in row.open:
        words = [f"{each.id[:8]} {each.severity} {each.rule}", *answers(each, row.run.dormant)]
        line = printable(f"  {', '.join(words)}: {each.summary}")
        out.print(Text(line), no_wrap=True, overflow="ellipsis")
    if not row.open and (problem := row.run.input_problem):
        keys = row.run.unused_keys[:8] if problem.reason in ("no signal", "no steps") else []
        out.say(problem.summary + f" Its keys: {', '.join(keys)}" * bool(keys), "yellow", 2)
        for advice in (each for each in problem.advice if each not in advised):
            out.say(f"Try: {advice}", indent=4)
        advised.update(problem.advice)


def _print_footer(out: Terminal, errors: list[str], mutes: list[MuteSettings], link: str) -> None:
    problems = [f"Problem: {problem}" for problem in errors]
    muted = [f"Muted until {clock(each.ends_at)}: {each.words}" for each in mutes]
    for lines, style in ((problems, "yellow"), (muted, "")):
        for line in lines[:_MOST_LINES]:
            out.say(line, style)
        if more := lines[_MOST_LINES:]:
            out.say(f"… and {len(more):,} more", style)
    out.verbatim(f"Page: {link}", "dim")
