"""The output of `status`: a table of runs, or one run in detail."""

from collections import Counter
from contextlib import suppress

from rich.console import Console
from rich.table import Table
from rich.text import Text

from monitor.cli.alert_list import ending_words
from monitor.cli.client import DaemonClient, NotFoundError
from monitor.cli.terminal import STYLES, Json, age, answers, clock, count, mute_words, mutes_of, say
from monitor.core.formatting import duration, number, printable, sparkline
from monitor.core.model import SEVERITY_RANK
from monitor.core.signals import SIGNALS

#: On a terminal, so that the worst stay in view. Each curve also costs a request.
_MOST_ROWS = 25
_MOST_LINES = 10
_SPARK = 10
_LEVELS = ("critical", "warning", "no data", "no signal", "ok", "history")


def print_runs(report: Json, daemon: DaemonClient) -> None:
    console, mutes = Console(highlight=False), daemon.get("mutes")["mutes"]
    runs = sorted(report["runs"] + report.get("unread", []), key=_place)
    shown = runs[:_MOST_ROWS] if console.is_terminal else runs
    rows = [["run", "state", "step", "left", "signal", ""]]
    for place, run in enumerate(shown):
        rows.append(_cells(_with_points(run, daemon) if place < _MOST_ROWS else run))
    widths = [max(Text(row[column]).cell_len for row in rows) for column in range(6)]
    widths[0] = min(widths[0], max(console.width - sum(widths[1:]) - 10, 12))
    if runs:
        _print_row(console, rows[0], widths, "dim")
    advised: set[str] = set()
    for run, cells in zip(shown, rows[1:], strict=True):
        _print_row(console, cells, widths, STYLES.get(_level(run), "") if _open(run) else "")
        for incident in _open(run):
            words = [incident["id"][:8], incident["severity"], incident["rule"]]
            line = " ".join(words) + "".join(f", {word}" for word in _notes(run, incident))
            console.print(
                Text(printable(f"  {line}: {incident['summary']}")),
                no_wrap=True,
                overflow="ellipsis",
            )
        if not _open(run):
            _print_problem(console, run, advised)
        if mutes_of(run, mutes) and not any(each["muted"] for each in _open(run)):
            say(console, "muted", "dim", 2)
    if len(shown) < len(runs):
        say(console, f"… and {len(runs) - len(shown):,} more: runvitals status | less", "dim")
    levels = Counter(map(_level, runs))
    tally = ", ".join(f"{levels[level]:,} {level}" for level in _LEVELS if levels[level])
    say(console, f"{count(len(runs), 'run')}: {tally}." if runs else "No runs yet.", "bold")
    _print_footer(console, _beyond(shown, report["errors"]), mutes, daemon.link())


def print_run(report: Json, daemon: DaemonClient) -> None:
    console, (run,) = Console(highlight=False), report["runs"]
    say(console, run["run"], "bold")
    facts = [_state(run) + f" ({run['ending']})" * bool(run["ending"])]
    if run["last_step"] is not None:
        facts.append(f"step {_steps(run).replace('/', ' of ')}")
    if run["last_step_at"]:
        facts.append(f"last step {duration(age(run['last_step_at']))} ago")
    if run["seconds_left"] is not None:
        facts.append(f"about {duration(run['seconds_left'])} left")
    facts += [count(run["attempts"], "attempt")] * (run["attempts"] > 1)
    say(console, ", ".join(facts), indent=2)
    labels = [f"{key}={value}" for key, value in run["labels"].items()]
    for title, values in (("files", run["paths"]), ("aliases", run["aliases"]), ("labels", labels)):
        if values:
            more = f" and {len(values) - 5} more" * (len(values) > 5)
            say(console, f"{title}: {', '.join(values[:5])}{more}", "dim", 2)
    _print_problem(console, run, set())
    table = Table("  signal", "first", "last", "", box=None, pad_edge=False, header_style="dim")
    for name in (name for name in SIGNALS if name in run["signals"]):
        signal = run["signals"][name]
        ends = (number(float(signal[end])) for end in ("first", "last"))
        table.add_row(f"  {name}", *ends, Text(_curve(signal, 30), "blue"))
    if table.rows:
        console.print(table)
    past = [each for each in run["incidents"] if each not in _open(run)]
    causes = {each["id"] for each in _open(run) if not answers(each)}
    for incident in _open(run) + past[-5:]:
        words = [f"{incident['id'][:8]} {incident['severity']} {incident['rule']}"]
        words += [ending_words(incident), *_notes(run, incident)]
        say(
            console,
            ", ".join(words),
            "dim" if incident in past else STYLES[incident["severity"]],
            2,
        )
        details = [incident["summary"]]
        if incident not in past and incident["symptom_of"] not in causes:
            checkpoint = incident["checkpoint"]
            details += [f"Last checkpoint before it: {checkpoint}"] * bool(checkpoint)
            details += [f"Try: {advice}" for advice in incident["advice"]]
        for detail in details:
            say(console, detail, indent=4)
    mutes = mutes_of(run, daemon.get("mutes")["mutes"])
    _print_footer(console, _beyond([run], report["errors"]), mutes, daemon.link(run["run"]))


def _print_problem(console: Console, run: Json, advised: set[str]) -> None:
    """No advice is given twice: `advised` has what was, and gains what is."""
    if problem := _problem(run):
        keys = run["unused_keys"][:8] if problem["reason"] in ("no signal", "no steps") else []
        say(console, problem["summary"] + f" Its keys: {', '.join(keys)}" * bool(keys), "yellow", 2)
        for line in problem["advice"]:
            if line not in advised:
                advised.add(line)
                say(console, f"Try: {line}", indent=4)


def _beyond(runs: list[Json], errors: list[str]) -> list[str]:
    """Those that were not shown with one of the runs."""
    shown = {_problem(run).get("summary") for run in runs if not _open(run)}
    return [error for error in errors if error not in shown]


def _print_row(console: Console, cells: list[str], widths: list[int], style: str) -> None:
    """A name is never cut, as other commands need it: a long one gets a line of its own."""
    if Text(cells[0]).cell_len > widths[0]:
        console.print(Text(cells[0], style), soft_wrap=True)
        cells = ["", *cells[1:]]
    texts = [Text(cell) for cell in cells]
    for column, text in enumerate(texts):
        text.align("right" if column in (2, 3) else "left", widths[column])
    line = Text("  ", style).join(texts)
    line.rstrip()
    console.print(line, soft_wrap=True)


def _print_footer(console: Console, errors: list[str], mutes: list[Json], link: str) -> None:
    problems = [f"Problem: {problem}" for problem in errors]
    muted = [f"Muted until {clock(each['until'])}: {mute_words(each)}" for each in mutes]
    for lines, style in ((problems, "yellow"), (muted, "")):
        for line in lines[:_MOST_LINES]:
            say(console, line, style)
        if len(lines) > _MOST_LINES:
            say(console, f"… and {len(lines) - _MOST_LINES:,} more", style)
    console.print(Text(f"Page: {link}", "dim"), soft_wrap=True)


def _open(run: Json) -> list[Json]:
    """Its open alerts, worst first."""
    found = [i for i in run["incidents"] if i["state"] == "active" and i["severity"] != "info"]
    return sorted(found, key=lambda i: (-SEVERITY_RANK[i["severity"]], bool(i["symptom_of"])))


def _level(run: Json) -> str:
    if alerts := _open(run):
        return "history" if run["dormant"] else str(alerts[0]["severity"])
    if reason := _problem(run).get("reason"):
        return "no signal" if reason == "no signal" else "no data"
    return "ok" if run["records"] else "no data"


def _problem(run: Json) -> Json:
    return run.get("input_problem") or {}  # An older daemon has no such field.


def _state(run: Json) -> str:
    """Its status, unless that is `running` only because nothing can be read from it."""
    reason = _problem(run).get("reason", "no signal")
    return str(reason if reason != "no signal" and run["status"] == "running" else run["status"])


def _place(run: Json) -> tuple[int, bool, str]:
    return _LEVELS.index(_level(run)), run["status"] not in ("running", "stalled"), run["run"]


def _notes(run: Json, incident: Json) -> list[str]:
    return answers(incident) + ["old, not sent"] * run["dormant"]


def _with_points(run: Json, daemon: DaemonClient) -> Json:
    with suppress(NotFoundError):  # It has just expired.
        return run | {"signals": daemon.get("runs", name=run["run"])["runs"][0]["signals"]}
    return run


def _cells(run: Json) -> list[str]:
    """The main signal is the one that is in trouble, else the reward, else the loss."""
    wanted = [*(each["signal"] for each in _open(run)), "reward", "loss", *SIGNALS]
    name = next((name for name in wanted if name in run["signals"]), None)
    signal, left = run["signals"].get(name), run["seconds_left"]
    return [
        printable(run["run"]),
        _state(run),
        _steps(run),
        "-" if left is None else duration(left),
        f"{name} {number(float(signal['last']))}" if signal else "-",
        _curve(signal, _SPARK) if signal else "",
    ]


def _steps(run: Json) -> str:
    step, total = run["last_step"], run["total_steps"]
    return "-" if step is None else f"{step}/{total}" if total else str(step)


def _curve(signal: Json, width: int) -> str:
    return sparkline([float(value) for _, value in signal.get("points", ())], width)
