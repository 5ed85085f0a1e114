"""Mutes that are made by a command or a button, and kept in the state."""

import hashlib

from monitor.errors import UserError
from monitor.notify.routing import MuteSettings
from monitor.notify.table import Table

MOST_MUTES = 1000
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
        self.remove(*(key for key, mute in self.items() if mute.ends_at <= now))
