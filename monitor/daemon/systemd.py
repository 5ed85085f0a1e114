"""systemd's notify protocol: one datagram to the socket that it names."""

import contextlib
import os
import re
import socket


def notify(*lines: str) -> None:
    address = os.environ.get("NOTIFY_SOCKET", "")
    if address.startswith(("/", "@")):
        with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as out:
            out.settimeout(1)
            out.sendto("\n".join(lines).encode(), re.sub("^@", "\0", address))


def watchdog_seconds() -> float:
    """How often to show a sign of life, if systemd wants one from this process; else 0."""
    period, pid = os.environ.get("WATCHDOG_USEC", ""), os.environ.get("WATCHDOG_PID")
    is_wanted = period.isdecimal() and pid in (None, str(os.getpid()))
    return int(period) / 1e6 / 3 if is_wanted else 0.0
