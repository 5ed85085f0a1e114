"""Unwraps what container runtimes write: Kubernetes CRI logs and Docker's json-file logs."""

import json
import re
from collections.abc import Iterator

from monitor.parse.decode.line_buffer import LineBuffer
from monitor.parse.steps.progress import RunProgress
from monitor.snapshot import stateful

_CRI = (
    rb"\d{4}-\d\d-\d\dT[\d:.]{8,20}(?:Z|[+-]\d\d:\d\d) (stdout|stderr) ([FP])(?::\w{0,20})?(?: |$)"
)
#: How such a log begins.
START = re.compile(_CRI + rb'|\{"log":"(?:[^"\\\n]|\\.)*+","stream":"std')
_CRI_LINE = re.compile(_CRI)


@stateful
class Container:
    """The runtime splits long lines, and may put the other stream's lines between the pieces."""

    def __init__(self, ledger: RunProgress) -> None:
        self._ledger = ledger
        self._outer = LineBuffer(ledger, returns=False)
        self._streams = {"stdout": LineBuffer(ledger), "stderr": LineBuffer(ledger)}
        self._line = 0

    def feed(self, data: bytes) -> Iterator[tuple[bytes, int]]:
        """The trainer's whole lines, each with the line of the file in which it ends."""
        for lines in self._outer.feed(data):
            for line in lines.split(b"\n")[:-1]:
                yield from self._unwrap(line)

    def close(self) -> Iterator[tuple[bytes, int]]:
        if rest := self._outer.close():
            yield from self._unwrap(rest[:-1])
        for stream in self._streams.values():
            yield stream.close(), self._line

    def _unwrap(self, line: bytes) -> Iterator[tuple[bytes, int]]:
        self._line += 1
        self._ledger.lines += 1
        stream, content = "stdout", line + b"\n"
        if cri := _CRI_LINE.match(line):
            stream, content = cri[1].decode(), line[cri.end() :] + b"\n" * (cri[2] == b"F")
        elif line.startswith(b'{"log":"'):
            try:
                entry = json.loads(line.decode(errors="replace"), strict=False)
                stream = "stderr" if entry.get("stream") == "stderr" else "stdout"
                content = str(entry["log"]).encode(errors="replace")
            except (ValueError, RecursionError):
                self._ledger.skip("bad_json")
                return
        for lines in self._streams[stream].feed(content):
            yield lines, self._line
