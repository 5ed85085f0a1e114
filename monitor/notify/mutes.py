"""Mutes that are made by a command or a button, and kept in the state."""

import hashlib
from collections.abc import Iterable
from typing import Any

from monitor.errors import UserError
from monitor.notify.routing import Match, MuteSettings, matches
from monitor.notify.table import Table
from monitor.reports.report import time_json

MOST_MUTES = 1000
#: The labels that tell one incident of a run from another.
_INCIDENT_LABELS = ("kind", "severity", "alertname", "rank")
CONFIG_PREFIX = "config-"


class StoredMutes(Table[str, MuteSettings]):
    """By id."""

    def add(self, mute: MuteSettings) -> str:
        """Gives its id. It replaces a mute with the same `match`."""
        key = hashlib.sha256(ascii(sorted(mute.match.items())).encode()).hexdigest()[:12]
        if key not in self and len(self) >= MOST_MUTES:
            raise UserError(f"there are {MOST_MUTES} mutes already: end some, and use patterns")
        self.put(key, mute)
        return key

    def prune(self, now: float) -> None:
        self.remove(*(key for key, mute in self.items() if mute.until.timestamp() <= now))


def concerns_run(match: Match, name: str, labels: dict[str, str], aliases: Iterable[str]) -> bool:
    """Whether some incident of the run could match."""
    of_run = {key: patterns for key, patterns in match.items() if key not in _INCIDENT_LABELS}
    return matches(of_run, labels | {"run": name}, aliases)


def describe_match(match: Match) -> str:
    return " ".join(f"{key}={','.join(patterns)}" for key, patterns in match.items())


def mute_json(key: str, mute: MuteSettings) -> dict[str, Any]:
    return {
        "id": key,
        "match": {name: each[0] if len(each) == 1 else each for name, each in mute.match.items()},
        "until": time_json(mute.until.timestamp()),
        "comment": mute.comment,
        "source": "config" if key.startswith(CONFIG_PREFIX) else "api",
    }
