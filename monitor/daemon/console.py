"""What `watch` prints. A terminal that blocks, or a flood of runs, must not hold up the work."""

import contextlib
import logging
import queue
import sys
import time

from monitor.core.formatting import printable
from monitor.core.redaction import without_tokens
from monitor.daemon.threads import in_thread

log = logging.getLogger("monitor")
#: For lines that each run gives: at most this many are printed in a minute.
rate_limited_log = logging.getLogger("monitor.runs")
_LINES_PER_MINUTE = 200


class ConsoleHandler(logging.Handler):
    """Warnings go to stderr, and the rest to stdout."""

    def __init__(self) -> None:
        super().__init__()
        self._lines: queue.Queue[tuple[bool, str]] = queue.Queue(10_000)
        self._minute, self._count = 0.0, 0
        in_thread(self._print_all)

    def install(self) -> None:
        logging.getLogger().addHandler(self)
        log.setLevel(logging.INFO)

    def emit(self, record: logging.LogRecord) -> None:
        text = printable(record.getMessage())
        if record.name == rate_limited_log.name:
            if record.created - self._minute > 60:
                self._minute, self._count = record.created, 0
            self._count += 1
            if self._count > _LINES_PER_MINUTE:
                return
            if self._count == _LINES_PER_MINUTE:
                text = "too many runs to describe here; the status page and the API list them all"
        if record.exc_info:
            text += "\n" + logging.Formatter().formatException(record.exc_info)
        warning = record.levelno >= logging.WARNING
        when = time.strftime("%Y-%m-%d %H:%M:%S", time.localtime(record.created))
        with contextlib.suppress(queue.Full):
            self._lines.put_nowait((warning, f"{when} {'warning: ' * warning}{text}\n"))

    def flush(self) -> None:
        with self._lines.all_tasks_done:
            self._lines.all_tasks_done.wait_for(lambda: not self._lines.unfinished_tasks, 0.3)

    def _print_all(self) -> None:
        while True:
            warning, line = self._lines.get()
            stream = sys.stderr if warning else sys.stdout
            with contextlib.suppress(OSError, AttributeError):  # The terminal has gone away.
                stream.buffer.write(without_tokens(line).encode(stream.encoding, "replace"))
                stream.flush()
            self._lines.task_done()
