"""The daemon's one clock, which is never set: neither by NTP, nor by a suspend or a migration.

Steady time begins as Unix time, and the state carries it from one start to the next. Convert it
with `to_wall` to show it, and convert the times of files with `from_wall`.
"""

import time

#: Readings of the two clocks that are further apart were interrupted.
_TOGETHER = 0.1

_origin = time.time() - time.monotonic()
_first_lead = 0


def now() -> float:
    return _origin + time.monotonic()


def lead() -> int:
    """By how many whole seconds the wall clock has been set forward, in all."""
    while True:
        before, wall = now(), time.time()
        if now() - before < _TOGETHER:
            return round(wall - before)


def to_wall(steady: float) -> float:
    return steady + lead()


def from_wall(wall: float) -> float:
    return wall - lead()


def age(modified_at: float) -> float:
    """The least that a file's age can be: a step forward may not have reached its server."""
    return now() + min(lead(), _first_lead) - modified_at


def resume(stored_lead: int = 0, stored_at: float = 0.0) -> None:
    """Go on from an earlier start. If the wall clock has gone back since, no time has passed."""
    global _origin, _first_lead
    _origin = max(time.time() - stored_lead, stored_at) - time.monotonic()
    _first_lead = lead()
