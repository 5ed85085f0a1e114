"""Unwraps what container runtimes write: Kubernetes CRI logs and Docker's json-file logs."""

import json
import re

from monitor.core.snapshot import stateful
from monitor.parse.decode.line_buffer import LineBuffer
from monitor.parse.formats.base import FileFormat, Sink
from monitor.parse.formats.text.reader import TextFormat

_CRI = re.compile(
    rb"\d{4}-\d\d-\d\dT[\d:.]{8,20}(?:Z|[+-]\d\d:\d\d) (stdout|stderr) ([FP])(?::\w{0,20})?(?: |$)"
)
#: How such a log begins.
_START = re.compile(_CRI.pattern + rb'|\{"log":"(?:[^"\\\n]|\\.)*+","stream":"std')


@stateful
class ContainerFormat(TextFormat):
    """The runtime splits long lines, and may put the other stream's lines between the pieces."""

    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        super().__init__(path, sink, None)
        self._buffer = LineBuffer(sink, returns=False)
        self._streams = {"stdout": LineBuffer(sink), "stderr": LineBuffer(sink)}
        self._line = 0

    @staticmethod
    def sniff(head: bytes) -> bool:
        return bool(_START.match(head))

    def feed(self, piece: bytes) -> None:
        for lines in self._buffer.feed(piece):
            for line in lines.split(b"\n")[:-1]:
                self._unwrap(line)

    def close(self) -> None:
        if rest := self._buffer.close():
            self._unwrap(rest[:-1])
        for stream in self._streams.values():
            self.read(stream.close(), counts=False)
        super().close()

    def _unwrap(self, line: bytes) -> None:
        self._line += 1
        self._sink.count_lines(1)
        stream, content = "stdout", line + b"\n"
        if cri := _CRI.match(line):
            stream, content = cri[1].decode(), line[cri.end() :] + b"\n" * (cri[2] == b"F")
        elif line.startswith(b'{"log":"'):
            try:
                entry = json.loads(line.decode(errors="replace"), strict=False)
                stream = "stderr" if entry.get("stream") == "stderr" else "stdout"
                content = str(entry["log"]).encode(errors="replace")
            except (ValueError, RecursionError):
                self._sink.unreadable("bad_json")
                return
        for lines in self._streams[stream].feed(content):
            self.read(lines, counts=False)
