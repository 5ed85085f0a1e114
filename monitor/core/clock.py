"""Notices when the wall clock is set, as by NTP or after a suspend or a migration."""

import time

_LEAST_STEP = 1.0
#: Readings of the two clocks that are further apart were interrupted.
_TOGETHER = 0.1


class WallClock:
    def __init__(self) -> None:
        self._first_lead = self._lead = _read()[1]

    def read(self) -> tuple[float, float]:
        """The time, and by how much the clock was set since the last reading."""
        now, lead = _read()
        if abs(step := lead - self._lead) < _LEAST_STEP:
            return now, 0.0
        self._lead = lead
        return now, step

    def age(self, written_at: float) -> float:
        """The least that a file's age can be: a step forward may not have reached its server."""
        now, lead = _read()
        return now - max(lead - self._first_lead, 0.0) - written_at


def _read() -> tuple[float, float]:
    """The wall clock, and its lead over the monotonic one."""
    while True:
        before, now = time.monotonic(), time.time()
        if time.monotonic() - before < _TOGETHER:
            return now, now - before
