"""The mutes: those of the config file, and those that a command or a button has made."""

import hashlib
from collections.abc import Sequence

from monitor.core.model import RunIdentity
from monitor.errors import UnknownIdError, UserError
from monitor.notify.routing import Match, MuteSettings, matches
from monitor.notify.table import Table

MOST_MUTES = 1000
CONFIG_PREFIX = "config-"


def mute_id(match: Match) -> str:
    return hashlib.sha256(ascii(sorted(match.items())).encode()).hexdigest()[:12]


class Mutes(Table[str, MuteSettings]):
    """The table has those that are kept in the state, by id."""

    configured: Sequence[MuteSettings] = ()

    def in_force(self, now: float) -> dict[str, MuteSettings]:
        every = {f"{CONFIG_PREFIX}{n}": mute for n, mute in enumerate(self.configured, 1)}
        return {key: mute for key, mute in (every | self.copy()).items() if now < mute.ends_at}

    def cover(self, run: RunIdentity, labels: dict[str, str], now: float) -> bool:
        return any(matches(mute.match, labels, run.aliases) for mute in self.in_force(now).values())

    def add(self, mute: MuteSettings) -> str:
        """Gives its id. It replaces a mute with the same `match`."""
        key = mute_id(mute.match)
        if key not in self and len(self) >= MOST_MUTES:
            raise UserError(f"there are {MOST_MUTES} mutes already: end some, and use patterns")
        self.put(key, mute)
        return key

    def end(self, key: str, now: float) -> MuteSettings:
        mute = self.in_force(now).get(key)
        if mute is None:
            raise UnknownIdError("no mute has that id; `runvitals status` lists the mutes")
        if key not in self:
            raise UserError("that mute is in the config file: remove it there")
        self.remove(key)
        return mute

    def prune(self, now: float) -> None:
        self.remove(*self.keys() - self.in_force(now).keys())
