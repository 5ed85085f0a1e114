"""One run in detail, as `scan` and `status RUN` print it."""

import time

from rich.text import Text

from monitor.cli.terminal import STYLES, Terminal
from monitor.core.formatting import (
    RESTART,
    clock,
    counted,
    duration,
    ending,
    number,
    printable,
    some,
    sparkline,
)
from monitor.core.model import Incident
from monitor.core.signals import SIGNALS
from monitor.core.trials import TrialReport
from monitor.reports.report import RunReport, SignalReport
from monitor.serve.health import run_health

_KEYS_SHOWN, _TRIALS_SHOWN = 24, 20


def print_facts(out: Terminal, run: RunReport, live: bool) -> None:
    """How far it has got, and its signals."""
    # A log that just stops may belong to a job that is still going, or to one that vanished.
    unknown = run.status == "running" and not live
    state = "no ending in the log" if unknown else run_health(run).state
    facts = [
        run.format or "no steps",
        f"{state} ({run.ending})" if run.ending else state,
        counted(run.records, "record"),
        run.last_step is not None and f"last step {steps(run, ' of ')}",
        run.last_step_at and f"logged {duration(max(time.time() - run.last_step_at, 0))} ago",
        run.seconds_left is not None and f"about {duration(run.seconds_left)} left",
        run.started_at and f"started {clock(run.started_at)}",
        run.ended_at and f"ended {clock(run.ended_at)}",
        run.lost_seconds and f"{duration(run.lost_seconds)} lost",
        run.attempts > 1 and not run.trials and counted(run.attempts, "attempt"),
        run.overflows and counted(run.overflows, "skipped step"),
    ]
    out.say(", ".join(str(fact) for fact in facts if fact), indent=2)
    width = max(out.width // 3 - 10, 8)
    rows = [_signal_row(name, run.signals[name], width) for name in SIGNALS if name in run.signals]
    out.table(("signal", "key", "values", "first", "last", ""), rows)
    if run.trials:
        shown = run.trials[-_TRIALS_SHOWN:]
        out.table(("trial", "status", "best", "parameters"), list(map(_trial_row, shown)))
    for line in run.trial_outcome:
        out.say(line, indent=2)


def print_unjudged(out: Terminal, run: RunReport) -> None:
    """The keys that no detector sees, and why the whole run is not judged, if it is not."""
    if run.unused_keys:
        out.say(f"unused keys: {some(run.unused_keys, _KEYS_SHOWN)}", "dim", 2)
    if problem := run.input_problem:
        reason = (problem.reason.upper(), "bold yellow")
        out.indented(Text.assemble(reason, "  ", printable(problem.summary)))
        for advice in problem.advice:
            out.say(f"Try: {advice}", indent=4)


def print_incident(out: Terminal, run: RunReport, incident: Incident, advise: bool) -> None:
    is_past_trial = incident.end_reason == "superseded" and incident.is_of_trial_alone
    facts = [
        incident.started_at and f"id {incident.id[:8]}",  # Only a daemon can be asked about it.
        incident.step is not None and f"step {incident.step}",
        run.attempts > 1 and not run.trials and f"attempt {incident.attempt}",
        incident.line is not None and f"line {incident.line}",
        not incident.active and ending("over" if is_past_trial else incident.end_reason),
    ]
    where = ", ".join(str(fact) for fact in (*answers(incident, run.dormant), *facts) if fact)
    if incident.end_step is not None:
        where += f" at step {incident.end_step}"
    severity = (incident.severity.upper(), STYLES[incident.severity])
    out.indented(Text.assemble(severity, (f" {printable(incident.rule)}", "bold"), "  ", where))
    advice = [
        f"A restart: {RESTART[incident.cause.restart]}" if incident.cause else None,
        incident.checkpoint and f"Last checkpoint before it: {incident.checkpoint}",
        *(f"Try: {each}" for each in incident.advice),
    ]
    for line in (incident.summary, *incident.observations, *filter(None, advice if advise else ())):
        out.say(line, indent=4)


def answers(incident: Incident, dormant: bool = False) -> list[str]:
    """Why it may have paged nobody, or no longer does."""
    words = {
        "predicted": incident.predicted,
        "acknowledged": incident.acknowledged,
        "muted": incident.muted,
        "old, not sent": dormant,
    }
    return [word for word, applies in words.items() if applies]


def steps(run: RunReport, between: str) -> str:
    """Its last step, and the planned one if that is known."""
    return f"{run.last_step}{between}{run.total_steps}" if run.total_steps else str(run.last_step)


def curve(signal: SignalReport, width: int) -> str:
    return sparkline([value for _, value in signal.points or ()], width)


def _trial_row(trial: TrialReport) -> tuple[str | Text, ...]:
    best = "-" if trial.best is None else number(trial.best)
    return printable(trial.trial), trial.status, best, printable(trial.params)


def _signal_row(name: str, signal: SignalReport, width: int) -> tuple[str | Text, ...]:
    figures = f"{signal.count:,}", number(signal.first), number(signal.last)
    return name, printable(signal.key), *figures, Text(curve(signal, width), "blue")
