"""The report of `scan`, for a terminal."""

from rich.text import Text

from monitor.cli.run_table import print_table
from monitor.cli.run_text import print_facts, print_incident, print_unjudged
from monitor.cli.terminal import Terminal
from monitor.core.formatting import counted, printable
from monitor.reports.report import Report, RunReport
from monitor.reports.unmatched_rules import unmatched_rules
from monitor.serve.health import worst_first
from monitor.sources.passed_over import summarised

_NOTES_SHOWN = 3


def print_report(report: Report) -> None:
    out = Terminal(piped_width=120)
    shown = report.runs + report.unread
    if len(shown) > 1:  # In full: those with alerts, and one for each reason not to be judged.
        rows = list(print_table(out, worst_first(shown), kinds=True))
        unjudged = {it.reason: row.run for row in rows[::-1] if (it := row.run.input_problem)}
        shown = [row.run for row in rows if row.alerts or row.run in unjudged.values()]
        out.print()
    for run in shown:
        path = f"  {run.path}" if run.path and run.path != run.run else ""
        out.print(Text.assemble((printable(run.run), "bold"), (printable(path), "dim")))
        if run.records or run.incidents:
            print_facts(out, run, live=False)
        print_unjudged(out, run)
        _print_incidents(out, run)
        out.print()
    for line in summarised(report.passed_over):
        out.verbatim(f"ignored {line}", "dim")
    for line in unmatched_rules(report.runs):
        out.say(f"note: {line}", "yellow")
    if report.runs or not (report.unread or report.errors):
        _print_outcome(out, report)


def _print_incidents(out: Terminal, run: RunReport) -> None:
    if run.unlisted_alerts:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in run.incident_counts.items())
        earlier = counted(run.unlisted_alerts, "earlier alert")
        out.say(f"{earlier} not listed; in all: {kinds}", "bold", 2)
    notes = [each for each in run.incidents if not each.is_alert]
    for each in [each for each in run.incidents if each.is_alert] + notes[:_NOTES_SHOWN]:
        print_incident(out, run, each, advise=each.is_alert and not each.symptom_of)
    if more := notes[_NOTES_SHOWN:]:
        out.say(f"{counted(len(more), 'more note')} in --json", "dim", 2)


def _print_outcome(out: Terminal, report: Report) -> None:
    troubled = sum(any(incident.is_alert for incident in run.incidents) for run in report.runs)
    total = len(report.alerts) + sum(run.unlisted_alerts for run in report.runs)
    alerts = f"{counted(total, 'alert')} in {troubled} of" if troubled else "No alert in"
    unjudged = {
        "no signal": sum(bool(run.input_problem) for run in report.runs),
        "no data": len(report.unread),
    }
    doubts = ", ".join(f"{count:,} with {level}" for level, count in unjudged.items() if count)
    style = "bold red" if troubled else "bold yellow" if doubts else "bold green"
    runs = counted(len(report.runs), "run")
    out.say(f"{alerts} {runs}." + f" Not judged: {doubts}." * bool(doubts), style)
