"""`runvitals status`, `alerts`, `ack`, `mute` and `unmute`: the commands that ask a daemon."""

import glob
import json
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from monitor.core.formatting import printable
from monitor.errors import UserError

StateDir = Annotated[
    Path | None, typer.Option(metavar="DIR", help="Ask the daemon with this state folder.")
]
Url = Annotated[
    str | None,
    typer.Option("--url", metavar="URL", help="Ask the daemon at this URL. Uses RUNVITALS_TOKEN."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, as the API gives it.")]
Pattern = Annotated[
    str, typer.Argument(metavar="RUN_PATTERN", help="A run's name, or a quoted pattern: 'ppo/*'.")
]


def status(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run to show in detail.")
    ] = None,
    as_json: AsJson = False,
    state_dir: StateDir = None,
    url: Url = None,
) -> None:
    """Show the runs that the daemon watches, worst first."""
    from monitor.cli.client import NotFoundError, connect
    from monitor.cli.status_table import print_run, print_runs

    daemon = connect(state_dir, url)
    try:
        report = daemon.get("runs") if run is None else daemon.get("runs", name=run)
    except NotFoundError:
        raise UserError(f"no run is named {run}; `runvitals status` lists them") from None
    if as_json:
        print(json.dumps(report))
    else:
        (print_runs if run is None else print_run)(report, daemon)


def alerts(
    since: Annotated[str, typer.Option(metavar="DURATION", help="How far back to go.")] = "12h",
    as_json: AsJson = False,
    state_dir: StateDir = None,
    url: Url = None,
) -> None:
    """List recent alerts, and which receivers got them."""
    from monitor.cli.alert_list import print_alerts
    from monitor.cli.client import connect
    from monitor.notify.durations import parse_duration

    parse_duration(since)
    history = connect(state_dir, url).get("incidents", since=since)
    if as_json:
        print(json.dumps(history))
    else:
        print_alerts(history["incidents"], since)


def ack(
    incident_id: Annotated[
        str, typer.Argument(metavar="INCIDENT_ID", help="The id, or the start of it.")
    ],
    false_alarm: Annotated[
        bool,
        typer.Option("--false-alarm", help="Also close it, and silence its like in that attempt."),
    ] = False,
    undo: Annotated[
        bool, typer.Option("--undo", help="Take back an acknowledgement or a false alarm.")
    ] = False,
    state_dir: StateDir = None,
    url: Url = None,
) -> None:
    """Acknowledge an alert, which stops its reminders."""
    from monitor.cli.client import connect

    if not (incident_id.isascii() and incident_id.isalnum()):
        raise UserError(f"no alert has the id {incident_id!r}; `runvitals alerts` lists them")
    body = {"undo": True} if undo else {"false_alarm": false_alarm}
    incident = connect(state_dir, url).send("POST", f"incidents/{incident_id}/ack", body)
    what = printable(f"{incident['rule']} on {incident['run']} ({incident['id'][:8]})")
    if undo:
        state = "It is open" if incident["state"] == "active" else "It has ended"
        print(f"Took back any answer to {what}. {state}.")
    elif false_alarm:
        print(f"Closed {what} as a false alarm.")
        print("Its like stays quiet in this attempt, unless things get clearly worse.")
        print("A later NaN, or a death that is certain, is always sent.")
        print(f"To switch the rule off for this run, add to your rules file:\n\n{_rules(incident)}")
    elif incident["state"] == "active":
        print(f"Acknowledged {what}.\nNo reminder follows; you will hear if it worsens or ends.")
    else:
        print(f"Acknowledged {what}, which has already ended.")


def _rules(incident: dict[str, Any]) -> str:
    import yaml

    entry = {
        "match": {"run": glob.escape(incident["run"])},
        "detectors": {incident["rule"]: {"enabled": False}},
    }
    return yaml.safe_dump({"runs": [entry]}, default_flow_style=None, sort_keys=False).rstrip()


def mute(
    pattern: Pattern,
    length: Annotated[
        str, typer.Option("--for", metavar="DURATION", help="How long, such as 2h. Required.")
    ] = "",
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help="Only this kind of incident.")
    ] = None,
    state_dir: StateDir = None,
    url: Url = None,
) -> None:
    """Mute the alerts of matching runs for a while."""
    from monitor.cli.client import connect
    from monitor.cli.terminal import clock, count, mutes_of
    from monitor.notify.durations import parse_duration

    if not length:
        raise UserError("say how long to mute, such as --for 2h")
    parse_duration(length)
    daemon = connect(state_dir, url)
    match = {"run": pattern} | ({"kind": kind} if kind else {})
    made = daemon.send("POST", "mutes", {"match": match, "for": length})
    matched = sum(bool(mutes_of(run, [made])) for run in daemon.get("runs")["runs"])
    print(
        printable(f"Muted {f'{kind} on ' if kind else ''}{pattern} until {clock(made['until'])}.")
    )
    if matched:
        print(f"It covers {count(matched, 'run')}. What is still wrong then will be sent.")
    else:
        print("It covers no run yet; `runvitals status` lists their names.")


def unmute(pattern: Pattern, state_dir: StateDir = None, url: Url = None) -> None:
    """Remove the mutes that have this pattern, or that name a run which it matches."""
    from monitor.cli.client import connect
    from monitor.cli.terminal import mute_words, mutes_of
    from monitor.notify.routing import matches

    daemon = connect(state_dir, url)
    mutes = daemon.get("mutes")["mutes"]
    runs = [
        run
        for run in daemon.get("runs")["runs"]
        if matches({"run": [pattern]}, {"run": run["run"]}, run["aliases"])
    ]
    names = {name for run in runs for name in (run["run"], *run["aliases"])}
    patterns = [pattern, *names, *map(glob.escape, names)]
    ended = [
        each
        for each in mutes
        if each["source"] != "config"
        and (pattern in (each["id"], "*") or each["match"].get("run") in patterns)
    ]
    for each in ended:
        daemon.send("DELETE", f"mutes/{quote(each['id'], safe='')}")
        print(f"Unmuted {mute_words(each)}.")
    left = [
        f"{mute_words(each)} "
        + ("in the config file" if each["source"] == "config" else f"(unmute {each['id']})")
        for each in mutes
        if each not in ended and any(mutes_of(run, [each]) for run in runs)
    ]
    if not ended:
        hint = (
            f"it is covered by {', '.join(left)}" if left else "`runvitals status` lists the mutes"
        )
        raise UserError(f"no mute was made for {pattern}; {hint}")
    for each in left:
        print(f"Still muted: {each}.")
