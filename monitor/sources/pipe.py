"""Standard input and other pipes."""

import re
import select
import threading
import time
from collections import deque
from io import FileIO

from monitor.core.naming import STDIN
from monitor.sources.chunk import CHUNK, Chunk
from monitor.sources.links import open_checked

_BUFFER, _LAST_BYTES = 16 << 20, 1 << 17
#: What arrives within one such span of time is given out together.
_GRAIN_SECONDS = 0.04
_LINE_END = re.compile(rb"[\r\n]")


class PipeReader:
    """A thread empties the pipe into a buffer, so that the job that writes to it does not wait."""

    position, rereading = None, False

    def __init__(self, path: str) -> None:
        self.trouble = ""
        self.written_at = time.time()
        self.received = 0  #: In bytes.
        self.hurries = False  #: A backlog is passed over but for its last lines.
        self._path = path
        self._arrivals: deque[tuple[int, float]] = deque(maxlen=1000)  # `received`, and when.
        self._buffer = bytearray()
        self._room = threading.Condition()
        self._open = True
        threading.Thread(target=self._drain, name="pipe", daemon=True).start()

    @property
    def lag(self) -> int:
        return len(self._buffer)

    @property
    def ended(self) -> bool:
        return not self._open and not self._buffer

    def poll(self, may_wait: bool = True) -> Chunk | None:
        with self._room:
            if self.hurries and len(self._buffer) > 2 * _LAST_BYTES:
                line_end = _LINE_END.search(self._buffer, len(self._buffer) - _LAST_BYTES)
                del self._buffer[: line_end.start() if line_end else 0]
            given, self.written_at = self.received - len(self._buffer), time.time()
            while self._arrivals and self._arrivals[0][0] <= given:
                self._arrivals.popleft()
            if not self._buffer:
                return None
            end, arrived_at = self._arrivals[0]
            data = bytes(self._buffer[: min(end - given, CHUNK)])
            del self._buffer[: len(data)]
            self._room.notify()
        return Chunk(data, arrived_at)

    def _drain(self) -> None:
        path, is_stdin = self._path, self._path == STDIN
        try:
            while self._open:
                with FileIO(
                    0 if is_stdin else path, closefd=not is_stdin, opener=open_checked
                ) as pipe:
                    self._copy(pipe)
                # A named pipe may have one writer after another.
                self._open = not (is_stdin or path.startswith(("/dev/", "/proc/")))
        except OSError as error:
            self.trouble = error.strerror or "it cannot be read"
        finally:
            self._open = False

    def _copy(self, pipe: FileIO) -> None:
        while (data := pipe.read(CHUNK)) != b"":
            if data is None:  # The parent process left the pipe non-blocking.
                select.select([pipe], [], [])
                continue
            with self._room:
                self._room.wait_for(lambda: len(self._buffer) < _BUFFER)
                self._buffer += data
                self.received, now = self.received + len(data), time.time()
                if self._arrivals and self._arrivals[-1][1] >= now - now % _GRAIN_SECONDS:
                    self._arrivals.pop()
                self._arrivals.append((self.received, now))
