"""Passing signals on, so that each reaches the job once.

The job shares our process group and terminal, so the kernel handles its input, Ctrl-C and Ctrl-Z.
"""

import contextlib
import os
import signal
import subprocess

#: Those that cannot be caught, that stop us with the job, or that tell of a fault of our own.
_OURS = "KILL STOP TSTP TTIN TTOU CHLD PIPE XFSZ SEGV BUS FPE ILL"
FORWARDED = signal.valid_signals() - {signal.Signals[f"SIG{name}"] for name in _OURS.split()}
_WAIT_SECONDS = 0.1


class SignalForwarder:
    """A signal that was sent to us alone is passed on. One for the whole group has arrived.

    Nothing in a signal tells the two apart, so an idle `cat` stands by: it dies of the second kind.
    """

    def __init__(self) -> None:
        self._idle = _start_idle()

    def forward(self, number: int, job: "subprocess.Popen[bytes]") -> None:
        reached_group = self._reached_group(number)
        with contextlib.suppress(OSError):
            if not reached_group or os.getpgid(job.pid) != os.getpgrp():
                job.send_signal(number)

    def close(self) -> None:
        with self._idle:
            self._idle.kill()

    def _reached_group(self, number: int) -> bool:
        try:
            status = self._idle.wait(_WAIT_SECONDS)
        except subprocess.TimeoutExpired:
            return False
        self.close()
        self._idle = _start_idle()
        return status == -number


def _start_idle() -> "subprocess.Popen[bytes]":
    return subprocess.Popen(
        ["/bin/sh", "-c", "ulimit -c 0; exec cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
