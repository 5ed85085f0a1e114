"""The output of `alerts`, oldest first, so that the latest is next to the prompt."""

from rich.text import Text

from monitor.cli.run_text import answers
from monitor.cli.terminal import STYLES, Terminal
from monitor.core.formatting import clock, counted, ending, printable
from monitor.notify.archive import ArchivedAlert

#: With more alerts than this, each has one line.
_MOST_IN_FULL = 20
_VERBS = {"sent": "told", "retried": "still trying to tell", "failed": "could not tell"}
_NEWS = {
    "escalated": " of the worsening",
    "ended": " of the end",
    "reminder": " again",
    "acknowledged": " of the answer",
}


def print_alerts(entries: list[ArchivedAlert], since: str) -> None:
    out = Terminal()
    for entry in entries:
        _print_alert(out, entry, in_full=len(entries) <= _MOST_IN_FULL)
    still_open = sum(each.incident.active for each in entries)
    runs = counted(len({(it.run.name, it.run.labels.get("pid")) for it in entries}), "run")
    outcome = f"{counted(len(entries), 'alert')} in {runs}; {still_open:,} still open."
    out.say(outcome if entries else f"No alert in the last {since}.", "bold")


def _print_alert(out: Terminal, entry: ArchivedAlert, in_full: bool) -> None:
    incident = entry.incident
    heading = Text.assemble(
        f"{clock(incident.started_at)} " if incident.started_at else "",
        (f"{incident.id[:8]} ", "dim"),
        (incident.severity, STYLES[incident.severity]),
        (printable(f" {incident.rule} {entry.run.name}"), "bold"),
    )
    ended = f" at {clock(incident.ended_at)}" if incident.ended_at and in_full else ""
    state = ", ".join([ending(incident.end_reason) + ended, *answers(incident)])
    if not in_full:
        reached = dict.fromkeys(each.receiver for each in entry.told if each.outcome == "sent")
        out.print(heading, f"{state}, told {'+'.join(reached) or 'nobody'}", soft_wrap=True)
        return
    told = [
        f"{_VERBS[each.outcome]} {each.receiver}{_NEWS.get(each.reason, '')} at {clock(each.at)}"
        for each in entry.told
    ]
    symptom = [f"a symptom of {incident.symptom_of[:8]}"] if incident.symptom_of else []
    out.print(heading)
    out.say(incident.summary, indent=2)
    out.say("; ".join(symptom + told) or "told nobody", "dim", 2)
    out.say(state, indent=2)
    out.print()
