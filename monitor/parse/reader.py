"""Reads all the files of one run."""

from monitor.events import Item
from monitor.parse.config import ParserConfig
from monitor.parse.file_decoder import FileDecoder, ParseContext
from monitor.parse.formats.text.reader import TextFormat
from monitor.snapshot import stateful


@stateful
class Reader:
    """Bytes in, samples and events out. How the bytes are cut into pieces changes nothing."""

    def __init__(self, vocabulary: ParserConfig) -> None:
        self._shared = ParseContext(vocabulary)
        self._ledger = self._shared.ledger
        self._streams: dict[str, FileDecoder] = {}
        self._format: str | None = None
        self.main_source: str | None = None  #: The file of the latest record.

    def feed(self, source: str, data: bytes) -> list[Item]:
        if source not in self._streams:
            self._streams[source] = FileDecoder(source, self._shared)
            self.main_source = self.main_source or source
        return self._read(source, data, False)

    def restart(self, source: str, rotated: bool = False) -> list[Item]:
        """The file begins anew. Its unfinished line may be cut in a number, so it is dropped.

        Plain lines that were `rotated` simply go on: rotation may have cut one in two.
        """
        if (old := self._streams.get(source)) and not (rotated and old.is_plain_lines):
            self._streams[source] = FileDecoder(source, self._shared)
            if isinstance(old.reader, TextFormat):  # A rotated table does not repeat its header.
                self._streams[source].columns = old.reader.columns
        return []

    def close(self, source: str) -> list[Item]:
        return self._read(source, b"", True) if source in self._streams else []

    def close_all(self) -> list[Item]:
        return [item for source in self._streams for item in self.close(source)]

    def _read(self, source: str, data: bytes, last: bool) -> list[Item]:
        stream, place = self._streams[source], (self.records, self.step)
        stream.feed(data, last)
        if (self.records, self.step) != place and stream.reader:
            self.main_source, self._format = source, stream.reader.format
        return self._ledger.drain()

    def unused_keys(self) -> list[str]:
        return self._shared.tracker.recorder.unused_keys()

    @property
    def sources(self) -> list[str]:
        return list(self._streams)

    @property
    def trainer(self) -> str | None:
        return self._shared.tracker.recorder.trainer

    @property
    def format(self) -> str | None:
        """The trainer's name, or else the kind of file; None until a step has been read."""
        return (self.trainer or self._format) if self.records else None

    @property
    def records(self) -> int:
        return self._ledger.records

    @property
    def attempts(self) -> int:
        return self._ledger.attempts

    @property
    def step(self) -> int | None:
        return self._ledger.step

    @property
    def total_steps(self) -> int | None:
        return self._ledger.total_steps

    @property
    def lines(self) -> int:
        return self._ledger.lines

    @property
    def skipped(self) -> dict[str, int]:
        return self._ledger.skipped
