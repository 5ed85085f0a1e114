"""How and where a job was started, as an alert may show it."""

import contextlib
import socket
from collections.abc import Sequence
from typing import NamedTuple

import psutil

from monitor.core.redaction import redact_command


class Invocation(NamedTuple):
    """It is stored, and holds no secret. What is not known is empty."""

    command: Sequence[str] = ()
    host: str = ""
    output: str = ""  #: The file that gets the output of `run`.

    @staticmethod
    def here(command: Sequence[str], output: str = "") -> "Invocation":
        return Invocation(redact_command(command), socket.gethostname(), output)

    @staticmethod
    def of_process(pid: int) -> "Invocation | None":
        with contextlib.suppress(psutil.Error, OSError):
            return Invocation.here(psutil.Process(pid).cmdline())
        return None
