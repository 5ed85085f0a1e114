"""The watching process, as the process that starts the job sees it.

It is a process of its own, so that nothing that befalls it can hold up the job's output.
"""

import contextlib
import fcntl
import os
import queue
import signal
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from monitor.launch.forwarding import FORWARDED
from monitor.launch.messages import CalledOff, Exited, Restart, Signalled
from monitor.launch.output import yield_to_job

_MAX_BACKLOG, _PIPE_BYTES = 16 << 20, 1 << 20
#: It has the output of all the job's attempts on standard input, which never ends.
Watch = Callable[[Connection], None]


class WatcherProcess:
    """Forks, so make it before any thread. `say` shows a line to the user."""

    def __init__(self, watch: Watch, say: Callable[[str], None]) -> None:
        self._connection, other_end = Pipe()
        source, output = os.pipe()
        self.pid = os.fork()
        if not self.pid:
            self._connection.close()
            _become_watcher(watch, other_end, source)
        other_end.close()
        os.close(source)
        os.set_blocking(output, False)
        with contextlib.suppress(OSError):
            fcntl.fcntl(output, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
        self._output = open(output, "wb", buffering=0)  # noqa: SIM115
        self._backlog, self._is_behind, self._say = bytearray(), False, say
        self._written = 0
        #: What it says once an attempt is over: None if it has ended.
        self.answers: queue.SimpleQueue[Restart | None] = queue.SimpleQueue()

    def feed(self, data: bytes) -> None:
        """Never waits, so call it often. Far behind, the oldest output is passed over."""
        self._backlog += data
        if len(self._backlog) > _MAX_BACKLOG:
            del self._backlog[: self._backlog.find(b"\n", _MAX_BACKLOG // 2) + 1 or None]
            if not self._is_behind:
                self._is_behind = True
                self._say("the job prints faster than it can be read, so some is not judged")
        try:
            written = self._output.write(self._backlog[:_PIPE_BYTES]) or 0
            self._written += written
            del self._backlog[:written]
        except OSError:  # Nothing reads it any more.
            self._backlog.clear()

    def wait(self, seconds: float) -> bool:
        """The attempt's output has ended. Gives whether there is one of the `answers`."""
        self.feed(b"")
        time.sleep(seconds * self.answers.empty())
        return not self.answers.empty()

    def tell_exit(self, status: int) -> None:
        self.tell(Exited(status, self._written + len(self._backlog)))

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)  # Its id is not free, as it is never waited for.

    def tell(self, message: int | Signalled | Exited | CalledOff) -> None:
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def listen(self) -> None:
        """The loop of a thread of its own, once the job has started."""
        try:
            for message in iter(self._connection.recv, None):
                (self.answers.put if isinstance(message, Restart) else self._say)(message)
        except (EOFError, OSError):
            self._say("the watching process has died, so the job is no longer watched")
        self.answers.put(None)


def _become_watcher(watch: Watch, connection: Connection, source: int) -> NoReturn:
    try:
        os.setpgid(0, 0)  # Ctrl-C and Ctrl-Z are for the job.
        yield_to_job()
        for number in FORWARDED:  # Slurm and systemd signal every process. The job's end is ours.
            signal.signal(number, lambda *_: None)
        os.dup2(source, 0)
        nowhere = os.open(os.devnull, os.O_WRONLY)
        for fd in (1, 2):
            os.dup2(nowhere, fd)
        watch(connection)
    except Exception as error:
        why = f"{type(error).__name__}: {error}"
        connection.send(f"a fault in runvitals ({why}), so the job is no longer watched")
        connection.send(None)
    finally:
        os._exit(0)
