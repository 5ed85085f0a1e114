"""Asking another program, which may be missing or hang."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from subprocess import DEVNULL, CompletedProcess


def run_program(
    command: Sequence[str], seconds: float, variables: Mapping[str, str] | None = None
) -> CompletedProcess[bytes]:
    """One that cannot be started, or takes too long, fails like any other and says why."""
    try:
        return subprocess.run(
            command, stdin=DEVNULL, capture_output=True, timeout=seconds, env=variables
        )
    except subprocess.TimeoutExpired as error:
        return CompletedProcess(command, 1, error.stdout or b"", b"no answer came in time")
    except OSError as error:
        return CompletedProcess(command, 1, b"", os.fsencode(f"{command[0]}: {error.strerror}"))
