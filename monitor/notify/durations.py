"""Lengths of time as people type them: `90s`, `2h`, `1h30m`."""

import re

from monitor.errors import UserError

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])")
_LONGEST = 366 * 86400


def parse_duration(text: str) -> float:
    """In seconds."""
    seconds = sum(float(count) * _UNITS[unit] for count, unit in _PART.findall(text))
    if _PART.sub("", text) or not 0 < seconds <= _LONGEST:
        raise UserError(
            f"{text[:40]!r} is not a duration: write one such as 90s, 30m, 2h or 7d, up to a year"
        )
    return seconds
