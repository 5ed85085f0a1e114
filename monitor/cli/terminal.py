"""What `status` and `alerts` share: the console, and words for the API's JSON."""

import time
from datetime import datetime
from typing import Any

from rich.console import Console
from rich.padding import Padding
from rich.text import Text

from monitor.core.formatting import printable
from monitor.notify.mutes import concerns_run, describe_match
from monitor.notify.routing import Match

Json = dict[str, Any]
STYLES = {"critical": "bold red", "warning": "bold yellow", "info": "cyan", "ok": "green"}


def say(console: Console, text: str, style: str = "", indent: int = 0) -> None:
    """Text from a log is never read as markup."""
    console.print(Padding(Text(printable(text), style), (0, 0, 0, indent), expand=False))


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def age(moment: str) -> float:
    return max(time.time() - datetime.fromisoformat(moment).timestamp(), 0.0)


def clock(moment: str) -> str:
    """In local time, with the day unless that is today."""
    local = datetime.fromisoformat(moment).astimezone()
    return local.strftime("%H:%M" if local.date() == datetime.now().date() else "%b %d %H:%M")


def answers(incident: Json) -> list[str]:
    return [word for word in ("predicted", "acknowledged", "muted") if incident.get(word)]


def mutes_of(run: Json, mutes: list[Json]) -> list[Json]:
    labels, aliases = run["labels"], run.get("aliases", ())
    return [each for each in mutes if concerns_run(_match(each), run["run"], labels, aliases)]


def mute_words(mute: Json) -> str:
    return printable(describe_match(_match(mute)))


def _match(mute: Json) -> Match:
    return {key: each if type(each) is list else [each] for key, each in mute["match"].items()}
