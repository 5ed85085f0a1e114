"""The report of `scan`, for a terminal. Text from a log is never read as markup."""

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from monitor.core.formatting import number, printable, sparkline
from monitor.core.model import Incident
from monitor.core.signals import SIGNALS
from monitor.reports.report import Report, RunReport
from monitor.sources.passed_over import summarised

_STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "cyan"}
_KEYS_SHOWN, _NOTES_SHOWN = 24, 3


def print_report(report: Report) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 120
    for run in report.runs:
        _print_run(console, run)
    for run in report.unread:
        console.print(_heading(run))
        _print_keys(console, run)
        _print_problem(console, run)
        console.print()
    for line in summarised(report.passed_over):
        console.print(Text(f"ignored {printable(line)}", "dim"), soft_wrap=True)
    if report.runs:
        troubled = sum(any(incident.is_alert for incident in run.incidents) for run in report.runs)
        total = len(report.alerts) + sum(run.unlisted_alerts for run in report.runs)
        alerts = f"{_count(total, 'alert')} in {troubled} of" if troubled else "No alert in"
        unjudged = {
            "no signal": sum(bool(run.input_problem) for run in report.runs),
            "no data": len(report.unread),
        }
        doubts = ", ".join(f"{count:,} with {level}" for level, count in unjudged.items() if count)
        style = "bold red" if troubled else "bold yellow" if doubts else "bold green"
        verdict = f"{alerts} {_count(len(report.runs), 'run')}."
        console.print(Text(verdict + f" Not judged: {doubts}." * bool(doubts), style))


def _count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _print_run(console: Console, run: RunReport) -> None:
    # A log that just stops may belong to a job that is still going, or to one that vanished.
    facts = [
        run.format or "no steps",
        "no ending in the log" if run.status == "running" else run.status,
    ]
    facts.append(_count(run.records, "record"))
    if run.last_step is not None:
        facts.append(
            f"last step {run.last_step}" + (f" of {run.total_steps}" * bool(run.total_steps))
        )
    if run.attempts > 1:
        facts.append(_count(run.attempts, "attempt"))
    if run.overflows:
        facts.append(_count(run.overflows, "skipped step"))
    console.print(_heading(run))
    _indent(console, Text(", ".join(facts)))
    if run.signals:
        _indent(console, _signals(run, console.width))
    _print_keys(console, run)
    _print_problem(console, run)
    if run.unlisted_alerts:
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in run.incident_counts.items())
        earlier = _count(run.unlisted_alerts, "earlier alert")
        _indent(console, Text(f"{earlier} not listed; in all: {kinds}", "bold"))
    notes = [incident for incident in run.incidents if not incident.is_alert]
    for incident in (*(i for i in run.incidents if i.is_alert), *notes[:_NOTES_SHOWN]):
        _print_incident(console, incident, run.attempts > 1)
    if len(notes) > _NOTES_SHOWN:
        _indent(console, Text(f"{_count(len(notes) - _NOTES_SHOWN, 'more note')} in --json", "dim"))
    console.print()


def _heading(run: RunReport) -> Text:
    path = run.path if run.path and run.path != run.run else ""
    return Text.assemble((printable(run.run), "bold"), "  " * bool(path), (printable(path), "dim"))


def _print_keys(console: Console, run: RunReport) -> None:
    if keys := run.unused_keys:
        more = f" and {len(keys) - _KEYS_SHOWN:,} more" * (len(keys) > _KEYS_SHOWN)
        shown = ", ".join(keys[:_KEYS_SHOWN])
        _indent(console, Text(printable(f"unused keys: {shown}{more}"), "dim"))


def _print_problem(console: Console, run: RunReport) -> None:
    if problem := run.input_problem:
        reason = (problem.reason.upper(), "bold yellow")
        _indent(console, Text.assemble(reason, "  ", printable(problem.summary)))
        for advice in problem.advice:
            _indent(console, Text(f"Try: {advice}"), 4)


def _signals(run: RunReport, width: int) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    table.add_column("signal", no_wrap=True)
    table.add_column("key", overflow="fold")
    for heading in ("values", "first", "last"):
        table.add_column(heading, justify="right", no_wrap=True)
    table.add_column(no_wrap=True)
    for name in sorted(run.signals, key=list(SIGNALS).index):
        signal = run.signals[name]
        curve = sparkline([value for _, value in signal.points or ()], max(width // 3 - 10, 8))
        cells = (
            printable(signal.key),
            f"{signal.count:,}",
            number(signal.first),
            number(signal.last),
        )
        table.add_row(name, *map(Text, cells), Text(curve, "blue"))
    return table


def _print_incident(console: Console, incident: Incident, with_attempt: bool) -> None:
    where = [f"step {incident.step}"] * (incident.step is not None)
    where += [f"attempt {incident.attempt}"] * with_attempt
    where += [f"line {incident.line}"] * (incident.line is not None)
    if incident.end_reason:
        where.append(f"{incident.end_reason} at step {incident.end_step}")
    severity = (incident.severity.upper(), _STYLES[incident.severity])
    rule = f" {printable(incident.rule)}{' (predicted)' * incident.predicted}"
    _indent(console, Text.assemble(severity, (rule, "bold"), "  ", ", ".join(where)))
    details = [incident.summary]
    if incident.is_alert and not incident.symptom_of:
        details += [f"Last checkpoint before it: {incident.checkpoint}"] * bool(incident.checkpoint)
        details += [f"Try: {advice}" for advice in incident.advice]
    for detail in details:
        _indent(console, Text(printable(detail)), 4)


def _indent(console: Console, content: Text | Table, columns: int = 2) -> None:
    console.print(Padding(content, (0, 0, 0, columns), expand=False))
