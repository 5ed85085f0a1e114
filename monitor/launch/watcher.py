"""The watching process, as the process that starts the job sees it.

It is a process of its own, so that nothing that befalls it can hold up the job's output.
"""

import contextlib
import os
import signal
import threading
import time
from collections.abc import Callable
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from monitor.launch.forwarding import FORWARDED
from monitor.launch.messages import Exited, Signalled, Started, StopJob, Summary
from monitor.launch.output import write_all, yield_to_job

_MAX_BACKLOG = 16 << 20
_WRITE, _REST_SECONDS = 1 << 16, 0.05
#: It has the job's output on standard input, which ends once it has called its second argument.
Watch = Callable[[Connection, Callable[[], None]], None]


class WatcherProcess:
    """Forks, so make it before any thread."""

    def __init__(self, watch: Watch) -> None:
        self.summary: list[str] = []
        self._connection, other_end = Pipe()
        source, self._output = os.pipe()
        self._pid = os.fork()
        if not self._pid:
            self._connection.close()
            _become_watcher(watch, other_end, source, self._output)
        other_end.close()
        os.close(source)
        self._backlog = bytearray()
        self._changed = threading.Condition()
        self._closed = self._behind = False
        self._over = threading.Event()
        self._say: Callable[[str], None] = lambda line: None

    def start(self, pid: int, say: Callable[[str], None], stop: Callable[[str], None]) -> None:
        """The job has started. `stop` is given the kind of alert that calls for its end."""
        self._say = say
        self.tell(Started(pid))
        threading.Thread(target=self._write, name="feed", daemon=True).start()
        threading.Thread(target=self._listen, args=[stop], name="listen", daemon=True).start()

    def feed(self, data: bytes) -> None:
        """Never waits. If the reading falls far behind, the oldest output is passed over."""
        with self._changed:
            if self._closed or not data:
                return
            self._backlog += data
            if len(self._backlog) > _MAX_BACKLOG:
                del self._backlog[: self._backlog.find(b"\n", _MAX_BACKLOG // 2) + 1 or None]
                if not self._behind:
                    self._behind = True
                    self._say("the job prints faster than it can be read, so some is not judged")
            self._changed.notify()

    def finish(self, exited: Exited) -> None:
        self.tell(exited)
        self._close()

    def wait(self, seconds: float) -> bool:
        """Whether it has ended."""
        return self._over.wait(seconds)

    def kill(self) -> None:
        with contextlib.suppress(OSError):
            os.kill(self._pid, signal.SIGKILL)  # Its id is not free, as it is never waited for.

    def tell(self, message: Started | Signalled | Exited) -> None:
        with contextlib.suppress(OSError):
            self._connection.send(message)

    def _close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify()

    def _write(self) -> None:
        yield_to_job()
        with contextlib.suppress(OSError):
            while True:
                with self._changed:
                    self._changed.wait_for(lambda: self._backlog or self._closed)
                    data = bytes(self._backlog[:_WRITE])
                    del self._backlog[:_WRITE]
                if not data:
                    break
                write_all(self._output, data)
                if len(data) < _WRITE:
                    time.sleep(_REST_SECONDS)
        self._close()
        os.close(self._output)

    def _listen(self, stop: Callable[[str], None]) -> None:
        try:
            while not isinstance(message := self._connection.recv(), Summary):
                if isinstance(message, StopJob):
                    stop(message.kind)
                else:
                    self._say(message)
            self.summary = message.lines
        except (EOFError, OSError):
            self._say("the watching process has died, so the job is no longer watched")
        finally:
            self._over.set()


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
        connection.send(Summary([]))
    finally:
        os._exit(0)
