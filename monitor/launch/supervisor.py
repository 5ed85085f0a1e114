"""The job's life: start it, pass signals on, perhaps start it again, and end with its status."""

import contextlib
import errno
import math
import os
import queue
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence

from monitor.core.formatting import complain, duration
from monitor.daemon.threads import in_thread
from monitor.jobs.processes import ptrace_scope
from monitor.launch.forwarding import FORWARDED, SignalForwarder
from monitor.launch.messages import CalledOff, Signalled
from monitor.launch.output import OutputRelay
from monitor.launch.tracing import traceable
from monitor.launch.watcher import Watch, WatcherProcess

#: The longest wait after the job's end: for its files to be found, for its output to be judged or
#: its last processes to be stopped, and for 30 s of sending.
_FINISH_SECONDS = 85
_ENDING = (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP)
_NOT_FOUND, _NOT_RUNNABLE = 127, 126


class Supervisor:
    """`watch` runs in a process of its own."""

    def __init__(self, watch: Watch) -> None:
        self._watcher = WatcherProcess(watch, lambda line: self._relay.say(line))
        self._relay = OutputRelay(self._watcher.feed)
        self._signals: queue.SimpleQueue[int] = queue.SimpleQueue()
        self._ended_by = 0  # A signal that came with no job to end.

    def run(self, command: Sequence[str], environment: Mapping[str, str]) -> int:
        """Gives the status to exit with."""
        # The job inherits what is ignored, as under nohup.
        heeded = [number for number in FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
        for number in (*heeded, signal.SIGCHLD):
            signal.signal(number, lambda number, _: self._signals.put(number))
        if ptrace_scope() == 1:
            environment = {**environment, **traceable(environment, self._watcher.pid)}
        try:
            job: subprocess.Popen[bytes] | None = self._start(command, environment)
        except OSError as error:
            self._watcher.kill()
            complain(_refusal(command[0], error))
            return _NOT_FOUND if error.errno == errno.ENOENT else _NOT_RUNNABLE
        in_thread(self._watcher.listen)
        while job:
            started, status = time.monotonic(), self._wait(job)
            is_relayed = self._await(self._relay.finish, math.inf)
            self._relay.say(
                f"the job {_ending(status)} after {duration(time.monotonic() - started)}"
            )
            self._watcher.tell_exit(status)
            job = self._start_again(command, environment)
        self._watcher.kill()
        if is_relayed:
            self._relay.show_lines(at_once=True)
        return status if status >= 0 else 128 - status

    def _start(
        self, command: Sequence[str], environment: Mapping[str, str]
    ) -> "subprocess.Popen[bytes]":
        job = subprocess.Popen(
            command,
            stdout=self._relay.stdout,
            stderr=self._relay.stderr,
            close_fds=False,
            env={"PYTHONUNBUFFERED": "1", **environment},
        )
        self._watcher.tell(job.pid)
        self._relay.start()
        return job

    def _start_again(
        self, command: Sequence[str], environment: Mapping[str, str]
    ) -> "subprocess.Popen[bytes] | None":
        """None once the watching process has ended, and wants no restart."""
        while self._await(self._watcher.wait, _FINISH_SECONDS):
            if not (restart := self._watcher.answers.get()):
                return None
            self._await(self._pause, restart.pause)
            if number := self._ended_by:
                by_user = number in (signal.SIGINT, signal.SIGQUIT)
                self._watcher.tell(CalledOff(f"it got {signal.Signals(number).name}", by_user))
                continue
            try:
                self._relay = OutputRelay(self._watcher.feed)
                return self._start(
                    [*command, *restart.arguments], {**environment, **restart.variables}
                )
            except OSError as error:
                self._watcher.tell(CalledOff(_refusal(command[0], error)))
        self._relay.say("not waiting any longer for the watching process; an alert may be lost")
        return None

    def _pause(self, seconds: float) -> bool:
        """Gives whether the restart is off."""
        if self._relay.finish(0):
            self._relay.show_lines(at_once=True)
        time.sleep(seconds)
        return bool(self._ended_by)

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

    def _await(self, wait: Callable[[float], bool], seconds: float) -> bool:
        """Ctrl-C cuts it short."""
        deadline = time.monotonic() + seconds
        while not wait(0.05):
            with contextlib.suppress(queue.Empty):
                number = self._signals.get_nowait()
                self._ended_by = number if number in _ENDING else self._ended_by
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


def _refusal(program: str, error: OSError) -> str:
    missing = error.errno == errno.ENOENT
    why = "command not found" if missing and "/" not in program else error.strerror
    if missing and "/" in program and os.path.exists(program):
        why = "the interpreter on its first line is missing"
    return f"cannot start {program}: {why}"
