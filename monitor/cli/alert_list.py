"""The output of `alerts`, oldest first, so that the latest is next to the prompt."""

from rich.console import Console
from rich.text import Text

from monitor.cli.terminal import STYLES, Json, answers, clock, count, say
from monitor.core.formatting import printable

#: With more alerts than this, each has one line.
_MOST_IN_FULL = 20
_ENDINGS = {
    "superseded": "closed by a restart",
    "withdrawn": "no longer predicted",
    "expired": "no longer watched",
    "false_alarm": "closed as a false alarm",
}
_NEWS = {"escalated": " of the worsening", "ended": " of the end", "reminder": " again"}


def print_alerts(incidents: list[Json], since: str) -> None:
    console = Console(highlight=False)
    for incident in incidents:
        if len(incidents) <= _MOST_IN_FULL:
            _print_in_full(console, incident)
        else:
            _print_line(console, incident)
    if not incidents:
        say(console, f"No alert in the last {since}.")
        return
    still_open = sum(each["state"] == "active" for each in incidents)
    runs = count(len({each["run"] for each in incidents}), "run")
    say(console, f"{count(len(incidents), 'alert')} in {runs}; {still_open:,} still open.", "bold")


def ending_words(incident: Json) -> str:
    reason: str = incident["end_reason"] or "open"
    return _ENDINGS.get(reason, reason)


def _heading(incident: Json) -> Text:
    return Text.assemble(
        f"{clock(incident['started_at'])} " if incident["started_at"] else "",
        (incident["id"][:8], "dim"),
        " ",
        (incident["severity"], STYLES[incident["severity"]]),
        (printable(f" {incident['rule']} {incident['run']}"), "bold"),
    )


def _print_line(console: Console, incident: Json) -> None:
    told = dict.fromkeys(each["receiver"] for each in incident["told"] if each["outcome"] == "sent")
    state = "open" if incident["state"] == "active" else incident["end_reason"].replace("_", " ")
    words = [state, *answers(incident), f"told {'+'.join(told) or 'nobody'}"]
    console.print(_heading(incident), Text(printable(", ".join(words))), soft_wrap=True)


def _print_in_full(console: Console, incident: Json) -> None:
    console.print(_heading(incident))
    say(console, incident["summary"], indent=2)
    told = [_told(each) for each in incident["told"]]
    symptom = incident["symptom_of"] and f"a symptom of {incident['symptom_of'][:8]}"
    say(console, "; ".join(filter(None, [symptom, *told])) or "told nobody", "dim", 2)
    ended = f" at {clock(incident['ended_at'])}" if incident["ended_at"] else ""
    say(console, ", ".join([ending_words(incident) + ended, *answers(incident)]), indent=2)
    console.print()


def _told(told: Json) -> str:
    verb = {"sent": "told", "retried": "still trying to tell"}.get(
        told["outcome"], "could not tell"
    )
    news = _NEWS.get(told["reason"], " of the answer" * (told["reason"] == "acknowledged"))
    return f"{verb} {told['receiver']}{news} at {clock(told['at'])}"
