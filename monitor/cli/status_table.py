"""The output of `status`: a table of runs, or one run in detail."""

from contextlib import suppress

from rich.text import Text

from monitor.cli.all_jobs import AllJobs
from monitor.cli.run_table import print_table
from monitor.cli.run_text import answers, print_facts, print_incident, print_unjudged
from monitor.cli.terminal import Terminal
from monitor.core.formatting import clock, counted, printable, some
from monitor.errors import UserError
from monitor.notify.routing import MuteSettings
from monitor.reports.report import Report
from monitor.reports.unmatched_rules import unmatched_rules
from monitor.serve.health import RunHealth, beyond, run_health, tally, worst_first

#: On a terminal, so that the worst stay in view. Each curve also costs a request.
_MOST_ROWS = 25
_MOST_LINES, _MOST_NAMES = 10, 5
_NO_RUNS = "No runs yet. Start one with `runvitals run -- COMMAND`, or look back with --since 30d."


def print_runs(jobs: AllJobs, report: Report) -> None:
    out, mutes = Terminal(), jobs.mutes()
    rows = worst_first(report.runs + report.unread)
    shown = rows[:_MOST_ROWS] if out.is_terminal else rows
    shown[:_MOST_ROWS] = [_with_points(jobs, row) for row in shown[:_MOST_ROWS]]
    advised: set[str] = set()
    for row in print_table(out, shown):
        _print_trouble(out, row, advised)
        if any(mute.concerns(row.run) for mute in mutes) and not any(i.muted for i in row.open):
            out.say("muted", "dim", 2)
    if more := len(rows) - len(shown):
        out.say(f"… and {more:,} more: runvitals status | less", "dim")
    levels = ", ".join(tally(rows).values())
    out.say(f"{counted(len(rows), 'run')}: {levels}." if rows else _NO_RUNS, "bold")
    problems = beyond([row.run for row in shown if not row.open], report.errors)
    _print_footer(
        out,
        problems + unmatched_rules(report.runs),
        mutes,
        [daemon.link() for daemon in jobs.daemons],
    )


def print_run(jobs: AllJobs, report: Report) -> None:
    run, _, incidents = row = run_health(report.runs[0])
    out, daemon = Terminal(), jobs.owners.get(run.id)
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
    mutes = [mute for mute in jobs.mutes() if mute.concerns(run)]
    problems = beyond([run], report.errors) + unmatched_rules([run])
    _print_footer(out, problems, mutes, [daemon.link(run.run)] if daemon else [])


def _with_points(jobs: AllJobs, row: RunHealth) -> RunHealth:
    if daemon := jobs.owners.get(row.run.id):
        with suppress(UserError):  # It has just expired.
            return row._replace(run=daemon.report(row.run.run).runs[0])
    return row


def _print_trouble(out: Terminal, row: RunHealth, advised: set[str]) -> None:
    """Its open alerts, or else why it is not judged. No advice is given twice."""
    for each in row.open or filter(None, [row.failure]):
        words = [f"{each.id[:8]} {each.severity} {each.rule}", *answers(each, row.run.dormant)]
        line = printable(f"  {', '.join(words)}: {each.summary}")
        out.print(Text(line), no_wrap=True, overflow="ellipsis")
    if (problem := row.run.input_problem) and (not row.open or row.run.is_unwatched):
        keys = row.run.unused_keys[:8] if problem.reason in ("no signal", "no steps") else []
        out.say(problem.summary + f" Its keys: {', '.join(keys)}" * bool(keys), "yellow", 2)
        for advice in (each for each in problem.advice if each not in advised):
            out.say(f"Try: {advice}", indent=4)
        advised.update(problem.advice)


def _print_footer(
    out: Terminal, errors: list[str], mutes: list[MuteSettings], links: list[str]
) -> None:
    problems = [f"Problem: {problem}" for problem in errors]
    muted = [f"Muted until {clock(each.ends_at)}: {each.words}" for each in mutes]
    for lines, style in ((problems, "yellow"), (muted, "")):
        for line in lines[:_MOST_LINES]:
            out.say(line, style)
        if more := lines[_MOST_LINES:]:
            out.say(f"… and {len(more):,} more", style)
    for link in links[:_MOST_LINES]:
        out.verbatim(f"Page: {link}", "dim")
