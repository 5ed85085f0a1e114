"""The job's output: copied to ours unchanged, with a second copy for the watching process."""

import contextlib
import fcntl
import os
import select
import subprocess
import termios
import threading
import time
from collections import deque
from collections.abc import Callable

from monitor.core.formatting import printable
from monitor.launch.forwarding import FORWARDED

_READ = 1 << 16
#: After a small read the relay rests, so that a job that prints often does not wake it each time.
_SMALL_READ, _REST_SECONDS = 4000, 0.005
#: How long a line of ours waits for the job to finish its own.
_LINE_WAIT_SECONDS = 1.0
#: After the job's end, output is relayed until it pauses for so long, and at most for so long.
_QUIET_SECONDS, _LATE_SECONDS = 0.1, 1.0
#: Beyond that, it goes on while any waits, but for no more than the channels can have held.
_WAITING_BYTES = 1 << 18


def _write_all(fd: int, data: bytes) -> None:
    view = memoryview(data)
    while view:
        try:
            view = view[os.write(fd, view) :]
        except BlockingIOError:  # Whoever shares it has made it non-blocking.
            select.select([], [fd], [])


def yield_to_job() -> None:
    """This thread, and those that it starts, keep their share but never interrupt the job."""
    with contextlib.suppress(OSError, AttributeError):
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def fill_standard_streams() -> None:
    """A closed one would be taken by the next file that is opened."""
    while (fd := os.open(os.devnull, os.O_RDWR)) <= 2:
        os.set_inheritable(fd, True)
    os.close(fd)


class _Channel:
    """Leads to `target`, through a pseudo-terminal if that is a terminal, and else a pipe."""

    def __init__(self, target: int) -> None:
        self.target = target
        self.unfinished = b""  #: What has been shown of the present line.
        self.unfed = b""  #: The part of that which the watching process has not been given.
        self.failed = False
        self.is_terminal = os.isatty(target)
        try:
            self.source, self.job_end = os.openpty() if self.is_terminal else os.pipe()
        except OSError:  # There are no pseudo-terminals left.
            self.is_terminal = False
            self.source, self.job_end = os.pipe()
        if self.is_terminal:
            modes = termios.tcgetattr(self.job_end)
            modes[1] &= ~termios.OPOST  # The real terminal turns \n into \r\n.
            termios.tcsetattr(self.job_end, termios.TCSANOW, modes)
            self.resize()

    def resize(self) -> None:
        with contextlib.suppress(OSError):
            size = fcntl.ioctl(self.target, termios.TIOCGWINSZ, bytes(8))
            fcntl.ioctl(self.source, termios.TIOCSWINSZ, size)


def _stand_in(channel: _Channel) -> "subprocess.Popen[bytes]":
    """A process that copies the channel once we are gone, however we go, until nothing writes.

    Without a reader, the job or what it leaves in the background would die at its next line.
    """
    deaf = " ".join(str(int(number)) for number in FORWARDED)
    return subprocess.Popen(
        ["/bin/sh", "-c", f"trap '' {deaf}; read -r _; exec cat <&2 2>/dev/null"],
        stdin=subprocess.PIPE,
        stdout=channel.target,
        stderr=channel.source,
        cwd="/",
        env={"PATH": f"{os.defpath}:{os.environ.get('PATH', '')}"},
        start_new_session=True,
    )


class OutputRelay:
    """`feed` gets all the output as one text, and is called at pauses too. It must not block."""

    def __init__(self, feed: Callable[[bytes], None]) -> None:
        # Where both lead to one place they share a channel, which keeps their order.
        shared = os.path.sameopenfile(1, 2)
        self._channels = [_Channel(2)] if shared else [_Channel(1), _Channel(2)]
        self._open = {channel.source: channel for channel in self._channels}
        self.stdout, self.stderr = self._channels[0].job_end, self._channels[-1].job_end
        self._stand_ins = [_stand_in(channel) for channel in self._channels]
        self._feed = feed
        self._lines: deque[tuple[float, str]] = deque(maxlen=1000)
        self._job_over = threading.Event()
        self._thread = threading.Thread(target=self._relay, name="relay", daemon=True)

    def start(self) -> None:
        """The job has its ends of the channels."""
        for channel in self._channels:
            os.close(channel.job_end)
        self._thread.start()

    def resize(self) -> bool:
        """Take over the size of the window. False if there is none."""
        terminals = [channel for channel in self._channels if channel.is_terminal]
        for channel in terminals:
            channel.resize()
        return bool(terminals)

    def say(self, line: str) -> None:
        """Show a line of ours on stderr, between two of the job's."""
        self._lines.append((time.monotonic(), line))

    def finish(self, seconds: float) -> bool:
        """The job has ended. Gives whether all its output has been relayed.

        What it left behind may keep its output open, and is not awaited.
        """
        self._job_over.set()
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _relay(self) -> None:
        yield_to_job()
        while not self._job_over.is_set():
            if 0 < sum(self._copy_ready(_QUIET_SECONDS)) < _SMALL_READ:
                time.sleep(_REST_SECONDS)
            self._feed(b"")
            self.show_lines()
        deadline, owed = time.monotonic() + _LATE_SECONDS, _WAITING_BYTES
        while self._open and time.monotonic() < deadline and self._copy_ready(_QUIET_SECONDS):
            pass
        while owed > 0 and (sizes := self._copy_ready(0)):
            owed -= sum(sizes)
        for channel in self._channels:
            self._feed(channel.unfed + b"\n" * (bool(channel.unfed) and channel.target == 1))

    def _copy_ready(self, seconds: float) -> list[int]:
        """Gives the size of each read."""
        # Steps are read before errors: a step that follows a crash would pass for a recovery.
        ready = select.select(list(self._open), [], [], seconds)[0]
        return [self._copy(self._open[source]) for source in ready]

    def _copy(self, channel: _Channel) -> int:
        try:
            data = os.read(channel.source, _READ)
        except OSError:  # This is how a pseudo-terminal ends.
            data = b""
        if not data:
            del self._open[channel.source]
            return 0
        text = channel.unfed + data
        cut = len(text)
        if len(self._channels) > 1 and cut < 2 * _READ:  # Two streams are merged by whole lines.
            cut = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        self._feed(text[:cut])
        channel.unfed = text[cut:]
        channel.unfinished = (channel.unfinished + data).rpartition(b"\n")[2][-4096:]
        try:
            _write_all(channel.target, data)
        except OSError as error:
            if not channel.failed:
                channel.failed = True
                name = "stdout" if channel.target == 1 else "stderr"
                self.say(f"cannot write to {name}: {error.strerror}; the job goes on without it")
        return len(data)

    def show_lines(self, at_once: bool = False) -> None:
        """Ours. Others may call it once the relay has ended."""
        channel = self._channels[-1]
        while self._lines:
            since, line = self._lines[0]
            data = f"runvitals: {printable(line)}\n".encode(errors="replace")
            if channel.unfinished:
                if channel.is_terminal and not at_once:  # Above the bar or prompt, drawn again.
                    data = b"\r\x1b[K" + data + channel.unfinished.rpartition(b"\r")[2]
                elif at_once or time.monotonic() - since > _LINE_WAIT_SECONDS:
                    data, channel.unfinished = b"\n" + data, b""
                else:
                    return
            self._lines.popleft()
            with contextlib.suppress(OSError):
                _write_all(2, data)
