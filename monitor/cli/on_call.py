"""`runvitals status`, `alerts`, `ack`, `mute` and `unmute`: the commands that ask a daemon."""

import glob
import json
from typing import Annotated, Any
from urllib.parse import quote

import typer

from monitor.cli.options import AsJson, AskedStateDir, AskedUrl, SinceOption
from monitor.core.formatting import clock, complain, counted, printable
from monitor.errors import UserError

Pattern = Annotated[
    str, typer.Argument(metavar="RUN_PATTERN", help="A run's name, or a quoted pattern: 'ppo/*'.")
]
_CLOSED = """Closed {what} as a false alarm.
Its like stays quiet in this attempt, unless things get clearly worse.
A later NaN, or a death that is certain, is always sent.
To switch the rule off for this run, add to your rules file:

{rules}"""


def status(
    run: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="A run to show in detail.")
    ] = None,
    since: SinceOption = "24h",
    as_json: AsJson = False,
    state_dir: AskedStateDir = None,
    url: AskedUrl = None,
) -> None:
    """Show your runs, worst first: those that are watched, and those that have lately ended."""
    from monitor.cli.all_jobs import AllJobs
    from monitor.cli.status_table import print_run, print_runs

    jobs = AllJobs(state_dir, url)
    report = jobs.report(since) if run is None else jobs.one_run(run)
    if as_json:
        print(json.dumps(report.to_json(points=run is not None)))
    else:
        (print_runs if run is None else print_run)(jobs, report)


def alerts(
    since: SinceOption = "12h",
    as_json: AsJson = False,
    state_dir: AskedStateDir = None,
    url: AskedUrl = None,
) -> None:
    """List recent alerts, and which receivers got them."""
    from monitor.cli.alert_list import print_alerts
    from monitor.cli.all_jobs import AllJobs
    from monitor.notify.archive import alerts_json

    jobs = AllJobs(state_dir, url)
    if as_json:
        print(json.dumps(alerts_json(jobs.alerts(since))))
    else:
        print_alerts(jobs.alerts(since), since)
    for problem in jobs.problems:
        complain(problem)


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
    state_dir: AskedStateDir = None,
    url: AskedUrl = None,
) -> None:
    """Acknowledge an alert, which stops its reminders."""
    from monitor.cli.finding import connect
    from monitor.history.records import read_history
    from monitor.history.unwatched import left_with_alert

    if not (incident_id.isascii() and incident_id.isalnum()):
        raise UserError(f"no alert has the id {incident_id!r}; `runvitals alerts` lists them")
    body = {"undo": True} if undo else {"false_alarm": false_alarm}
    try:
        daemon = connect(state_dir, url, lambda each: each.has_alert(incident_id))
        incident = daemon.send("POST", f"incidents/{incident_id}/ack", body)
    except UserError:
        left = not url and left_with_alert(read_history(state_dir, 0, []), incident_id.lower())
        if not left:
            raise
        name = printable(left.run.run)
        if not left.is_own_job:
            raise UserError(f"the daemon that watched {name} has ended: start it again") from None
        print(f"{name} has ended, and its `run` too. No reminder follows, so no answer is needed.")
        return
    what = printable(f"{incident['rule']} on {incident['run']} ({incident['id'][:8]})")
    if undo:
        state = "It is open" if incident["state"] == "active" else "It has ended"
        print(f"Took back any answer to {what}. {state}.")
    elif false_alarm:
        print(_CLOSED.format(what=what, rules=_rules(incident)))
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
    length: Annotated[str, typer.Option("--for", metavar="DURATION", help="How long, such as 2h.")],
    kind: Annotated[
        str | None, typer.Option("--kind", metavar="KIND", help="Only this kind of incident.")
    ] = None,
    state_dir: AskedStateDir = None,
    url: AskedUrl = None,
) -> None:
    """Mute the alerts of matching runs for a while."""
    from monitor.cli.client import read_mute
    from monitor.cli.finding import connect

    daemon = connect(state_dir, url)
    match = {"run": pattern} | ({"kind": kind} if kind else {})
    made = read_mute(daemon.send("POST", "mutes", {"match": match, "for": length}))
    print(printable(f"Muted {f'{kind} on ' if kind else ''}{pattern} until {clock(made.ends_at)}."))
    if matched := sum(map(made.concerns, daemon.report().runs)):
        print(f"It covers {counted(matched, 'run')}. What is still wrong then will be sent.")
    else:
        print("It covers no run yet; `runvitals status` lists their names.")


def unmute(pattern: Pattern, state_dir: AskedStateDir = None, url: AskedUrl = None) -> None:
    """Remove the mutes that have this pattern, or that name a run which it matches."""
    from monitor.cli.finding import connect
    from monitor.notify.mutes import CONFIG_PREFIX
    from monitor.notify.routing import matches

    daemon = connect(state_dir, url)
    runs = [
        run
        for run in daemon.report().runs
        if matches({"run": [pattern]}, {"run": run.run}, run.aliases)
    ]
    names = {name for run in runs for name in (run.run, *run.aliases)}
    patterns = [[each] for each in (pattern, *names, *map(glob.escape, names))]
    mutes = daemon.mutes()
    made = [key for key in mutes if not key.startswith(CONFIG_PREFIX)]
    ending = [
        key for key in made if pattern in (key, "*") or mutes[key].match.get("run") in patterns
    ]
    left = [
        f"{each.words} {f'(unmute {key})' if key in made else 'in the config file'}"
        for key, each in mutes.items()
        if key not in ending and any(map(each.concerns, runs))
    ]
    if not ending:
        hint = (
            f"it is covered by {', '.join(left)}" if left else "`runvitals status` lists the mutes"
        )
        raise UserError(f"no mute was made for {pattern}; {hint}")
    for key in ending:
        daemon.send("DELETE", f"mutes/{quote(key, safe='')}")
        print(f"Unmuted {mutes[key].words}.")
    for words in left:
        print(f"Still muted: {words}.")
