"""The job's life: start it, pass signals on, and end with its status."""

import contextlib
import errno
import os
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence

import psutil

from monitor.core.formatting import duration, printable
from monitor.launch.forwarding import FORWARDED, SignalForwarder
from monitor.launch.messages import Exited, Signalled
from monitor.launch.output import OutputRelay
from monitor.launch.stopping import GRACE_SECONDS, MARK, stop_job
from monitor.launch.watcher import Watch, WatcherProcess

#: The longest wait after the job's end: for its output to be judged, and for 30 s of sending.
_FINISH_SECONDS = 50
_NOT_FOUND, _NOT_RUNNABLE = 127, 126


class Supervisor:
    """`watch` runs in a process of its own."""

    def __init__(self, watch: Watch) -> None:
        self._watcher = WatcherProcess(watch)
        self._relay = OutputRelay(self._watcher.feed)
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._mark = os.urandom(8).hex()
        self._stop_kind = ""
        self._stopper: threading.Thread | None = None

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Gives the status to exit with."""
        for number in FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:  # As under nohup: the job inherits that.
                signal.signal(number, lambda number, _: self._signals.put(number))
        signal.signal(signal.SIGCHLD, lambda number, _: self._signals.put(number))
        try:
            job = subprocess.Popen(
                command,
                stdout=self._relay.stdout,
                stderr=self._relay.stderr,
                close_fds=False,
                env={"PYTHONUNBUFFERED": "1", **environment, MARK: self._mark},
            )
        except OSError as error:
            self._watcher.kill()
            return _refuse(command[0], error)
        started, process = time.monotonic(), psutil.Process(job.pid)
        self._watcher.start(job.pid, self._relay.say, self._request_stop)
        self._relay.start()
        status = self._wait(job, process)
        self._finish(status, time.monotonic() - started)
        return status if status >= 0 else 128 - status

    def _request_stop(self, kind: str) -> None:
        self._stop_kind = kind
        self._signals.put(signal.SIGCHLD)

    def _wait(self, job: "subprocess.Popen[bytes]", process: psutil.Process) -> int:
        forwarder = SignalForwarder()
        while job.poll() is None or not self._signals.empty():
            if self._stop_kind and not self._stopper and job.returncode is None:
                self._relay.say(
                    f"stopping the job on {self._stop_kind}: "
                    f"SIGTERM now, and SIGKILL after {GRACE_SECONDS} s"
                )
                self._stopper = threading.Thread(target=stop_job, args=[process, self._mark])
                self._stopper.start()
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
        if self._stopper:
            self._stopper.join()
        relay.finish()
        is_relayed = self._await(relay.wait, float("inf"))
        self._watcher.finish(Exited(status))
        if not self._await(self._watcher.wait, _FINISH_SECONDS):
            relay.say("not waiting any longer for the watching process; an alert may be lost")
        self._watcher.kill()
        by = f", stopped on {self._stop_kind}" if self._stopper else ""
        relay.say(f"the job {_ending(status)} after {duration(seconds)}{by}")
        for line in self._watcher.summary:
            relay.say(line)
        if is_relayed:
            relay.flush()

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
    if status >= 0:
        return f"exited with status {status}"
    try:
        return f"was ended by {signal.Signals(-status).name}"
    except ValueError:
        return f"was ended by signal {-status}"


def _refuse(program: str, error: OSError) -> int:
    missing = error.errno == errno.ENOENT
    why = "command not found" if missing and "/" not in program else error.strerror
    if missing and "/" in program and os.path.exists(program):
        why = "the interpreter on its first line is missing"
    print(f"runvitals: cannot start {printable(program)}: {why}", file=sys.stderr)
    return _NOT_FOUND if missing else _NOT_RUNNABLE
