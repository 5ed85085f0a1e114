"""The watching process, as the process that starts the job sees it.

It is a process of its own, so that nothing that befalls it can hold up the job's output.
"""

import contextlib
import fcntl
import os
import signal
import threading
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from monitor.launch.forwarding import FORWARDED
from monitor.launch.messages import Exited, Signalled
from monitor.launch.output import yield_to_job

_MAX_BACKLOG, _PIPE_BYTES = 16 << 20, 1 << 20
#: It has the job's output on standard input, which ends once it has called its second argument.
Watch = Callable[[Connection, Callable[[], None]], None]


class WatcherProcess:
    """Forks, so make it before any thread. `say` shows a line to the user."""

    def __init__(self, watch: Watch, say: Callable[[str], None]) -> None:
        self._connection, other_end = Pipe()
        source, output = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            self._connection.close()
            _become_watcher(watch, other_end, source, output)
        other_end.close()
        os.close(source)
        os.set_blocking(output, False)
        with contextlib.suppress(OSError):
            fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._output = open(output, "wb", buffering=0)  # noqa: SIM115
        self._backlog, self._is_behind, self._say = bytearray(), False, say
        self._listener = threading.Thread(target=self._listen, name="listen", daemon=True)

    def start(self, pid: int) -> None:
        """The job has started."""
        self.tell(pid)
        self._listener.start()

    def feed(self, data: bytes) -> None:
        """Never waits, so call it often. Far behind, the oldest output is passed over."""
        self._backlog += data
        if len(self._backlog) > _MAX_BACKLOG:
            del self._backlog[: self._backlog.find(b"\n", _MAX_BACKLOG // 2) + 1 or None]
            if not self._is_behind:
                self._is_behind = True
                self._say("the job prints faster than it can be read, so some is not judged")
        try:
            del self._backlog[: self._output.write(self._backlog[:_PIPE_BYTES]) or 0]
        except (OSError, ValueError):  # Nothing reads it any more.
            self._backlog.clear()

    def wait(self, seconds: float) -> bool:
        """The job's output has ended. Gives whether the process has, too."""
        self.feed(b"")
        if not self._backlog:
            self._output.close()
        self._listener.join(seconds)
        return not self._listener.is_alive()

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)  # Its id is not free, as it is never waited for.

    def tell(self, message: int | Signalled | Exited) -> None:
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def _listen(self) -> None:
        try:
            for line in iter(self._connection.recv, None):
                self._say(line)
        except (EOFError, OSError):
            self._say("the watching process has died, so the job is no longer watched")


def _become_watcher(watch: Watch, connection: Connection, source: int, output: int) -> NoReturn:
    try:
        os.setpgid(0, 0)  # Ctrl-C and Ctrl-Z are for the job.
        yield_to_job()
        for number in FORWARDED:  # Slurm and systemd signal every process. The job's end is ours.
            signal.signal(number, lambda *_: None)
        os.dup2(source, 0)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for fd in (1, 2):
            os.dup2(nowhere, fd)
        watch(connection, lambda: os.close(output))
    except Exception as error:
        why = f"{type(error).__name__}: {error}"
        connection.send(f"a fault in runvitals ({why}), so the job is no longer watched")
        connection.send(None)
    finally:
        os._exit(0)
