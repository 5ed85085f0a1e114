"""A daemon that is forked with its imports done, since a kill among those tests nothing."""

import contextlib
import os
import select
import subprocess
import sys

from tests.support.daemon import Watch

#: For each line that it is given, it prints the id of a new daemon, and then its exit status.
_PARENT = """
import gc, os, sys
os.environ["OPENBLAS_NUM_THREADS"] = "1"
import monitor.cli, monitor.daemon.service, monitor.notify.transport, monitor.serve.server
monitor.core.snapshot.version(), monitor.notify.transport._trust()
monitor.pipeline.profiles.Profiles(monitor.settings.config.Config())
gc.freeze()
for _ in sys.stdin:
    if not (pid := os.fork()):
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(".printed", os.O_WRONLY), 1)
        os.dup2(1, 2)
        monitor.cli.main()
    print(pid, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


class _Child:
    """As much of `Popen` as `Watch` needs."""

    stdin = returncode = None

    def __init__(self, parent: subprocess.Popen) -> None:
        parent.stdin.write(b"\n")
        self._reports = parent.stdout
        self.pid = int(self._reports.readline())

    def poll(self, timeout: float = 0) -> int | None:
        if self.returncode is None and select.select([self._reports], [], [], timeout)[0]:
            self.returncode = int(self._reports.readline())
        return self.returncode

    def wait(self, timeout: float) -> int:
        assert self.poll(timeout) is not None, "it has not ended"
        return self.returncode

    def send_signal(self, number: int) -> None:
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


class ForkedWatch(Watch):
    forks = True  #: If not, the next start is of the installed command.
    _parent = None

    def __exit__(self, *_):
        super().__exit__()
        if self._parent:
            self._parent.communicate()

    def spawn(self):
        if not self.forks:
            return super().spawn()
        self._parent = self._parent or subprocess.Popen(
            [sys.executable, "-c", _PARENT, *self.command[1:]],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self._printed.write_bytes(b"")
        self.process = _Child(self._parent)
        return self
