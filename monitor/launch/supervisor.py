"""The job's life: start it, pass signals on, and end with its status."""

import contextlib
import errno
import math
import os
import queue
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence

from monitor.core.formatting import duration, printable
from monitor.jobs.processes import ptrace_scope
from monitor.launch.forwarding import FORWARDED, SignalForwarder
from monitor.launch.messages import Exited, Signalled
from monitor.launch.output import OutputRelay
from monitor.launch.tracing import traceable
from monitor.launch.watcher import Watch, WatcherProcess

#: The longest wait after the job's end: for its output to be judged or its last processes to be
#: stopped, and for 30 s of sending.
_FINISH_SECONDS = 50
_NOT_FOUND, _NOT_RUNNABLE = 127, 126


class Supervisor:
    """`watch` runs in a process of its own."""

    def __init__(self, watch: Watch) -> None:
        self._watcher = WatcherProcess(watch, lambda line: self._relay.say(line))
        self._relay = OutputRelay(self._watcher.feed)
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Gives the status to exit with."""
        # The job inherits what is ignored, as under nohup.
        heeded = [number for number in FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
        for number in (*heeded, signal.SIGCHLD):
            signal.signal(number, lambda number, _: self._signals.put(number))
        if ptrace_scope() == 1:
            environment = {**environment, **traceable(environment, self._watcher.pid)}
        try:
            job = subprocess.Popen(
                command,
                stdout=self._relay.stdout,
                stderr=self._relay.stderr,
                close_fds=False,
                env={"PYTHONUNBUFFERED": "1", **environment},
            )
        except OSError as error:
            self._watcher.kill()
            return _refuse(command[0], error)
        started = time.monotonic()
        self._watcher.start(job.pid)
        self._relay.start()
        status = self._wait(job)
        self._finish(status, time.monotonic() - started)
        return status if status >= 0 else 128 - status

    def _wait(self, job: "subprocess.Popen[bytes]") -> int:
        forwarder = SignalForwarder()
        while job.poll() is None or not self._signals.empty():
            try:  # A signal that another thread receives does not end the wait.
                number = self._signals.get(timeout=0.1)
            except queue.Empty:
                continue
            if number == signal.SIGCONT and self._relay.resize():  # It may have changed meanwhile.
                job.send_signal(signal.SIGWINCH)
            elif number == signal.SIGWINCH:
                self._relay.resize()  # The job may have asked before the size was there.
            if number in (signal.SIGINT, signal.SIGTERM):
                self._watcher.tell(Signalled(number))
            if number != signal.SIGCHLD:
                forwarder.forward(number, job)
        forwarder.close()
        return job.returncode

    def _finish(self, status: int, seconds: float) -> None:
        relay = self._relay
        is_relayed = self._await(relay.finish, math.inf)
        relay.say(f"the job {_ending(status)} after {duration(seconds)}")
        self._watcher.tell(Exited(status))
        if not self._await(self._watcher.wait, _FINISH_SECONDS):
            relay.say("not waiting any longer for the watching process; an alert may be lost")
        self._watcher.kill()
        if is_relayed:
            relay.show_lines(at_once=True)

    def _await(self, wait: Callable[[float], bool], seconds: float) -> bool:
        """Ctrl-C cuts it short."""
        deadline = time.monotonic() + seconds
        while not wait(0.05):
            with contextlib.suppress(queue.Empty):
                number = self._signals.get_nowait()
                if number == signal.SIGINT:
                    return False
                if number == signal.SIGTERM:
                    deadline = min(deadline, time.monotonic() + _FINISH_SECONDS)
            if time.monotonic() > deadline:
                return False
        return True


def _ending(status: int) -> str:
    names = {-number: number.name for number in signal.Signals}
    by_signal = f"was ended by {names.get(status, f'signal {-status}')}"
    return by_signal if status < 0 else f"exited with status {status}"


def _refuse(program: str, error: OSError) -> int:
    missing = error.errno == errno.ENOENT
    why = "command not found" if missing and "/" not in program else error.strerror
    if missing and "/" in program and os.path.exists(program):
        why = "the interpreter on its first line is missing"
    print(f"runvitals: cannot start {printable(program)}: {why}", file=sys.stderr)
    return _NOT_FOUND if missing else _NOT_RUNNABLE
