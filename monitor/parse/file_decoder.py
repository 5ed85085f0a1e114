"""One file's way from raw bytes to its format's reader, chosen by content."""

from collections.abc import Iterable
from pathlib import PurePath

from monitor.parse.config import ParserConfig
from monitor.parse.decode import container, encodings
from monitor.parse.entry import EntrySink, RewriteDeduplicator
from monitor.parse.file_types import is_binary
from monitor.parse.formats import json_document, tensorboard, tfrecord
from monitor.parse.formats.text.reader import TextFormat
from monitor.parse.formats.text.table import Columns
from monitor.parse.steps.assigner import StepAssigner
from monitor.parse.steps.progress import RunProgress
from monitor.snapshot import stateful

#: The format is told from at most this much of the beginning.
_HEAD = 1 << 15
_PROBE = 4096
_OPENERS = b"[{| \t\r\n"


@stateful
class ParseContext:
    """What the files of one run have in common."""

    def __init__(self, vocabulary: ParserConfig) -> None:
        self.vocabulary = vocabulary
        self.ledger = RunProgress()
        self.tracker = StepAssigner(self.ledger)
        self.scalars = tensorboard.Scalars(vocabulary, self.ledger, self.tracker.recorder)
        self._replays: dict[str, RewriteDeduplicator] = {}

    def feeder(self, source: str) -> EntrySink:
        replay = self._replays.setdefault(source, RewriteDeduplicator())
        return EntrySink(source, self.vocabulary, self.tracker, replay)


@stateful
class FileDecoder:
    """Each layer waits for just enough bytes to be sure, so how they are cut changes nothing."""

    def __init__(self, source: str, shared: ParseContext) -> None:
        self._shared = shared
        self.speaks_as = source  #: Copies of one document, and event files, speak as one source.
        self._head = b""
        self._gunzip: encodings.Gunzip | None = None
        self._inflated = False  # Whether we know if it is gzip.
        self._transcoder: encodings.Transcoder | None = None
        self._container: container.Container | None = None
        self.reader: (
            TextFormat | json_document.JsonDocumentFormat | tensorboard.TensorBoardFormat | None
        ) = None
        self._binary = self._encoded = False
        self._probe: bytes | None = b""
        self.columns: Columns | None = None  #: The header of the file before it was rotated.

    @property
    def is_plain_lines(self) -> bool:
        """Whether another file like this one could be appended to it."""
        return isinstance(self.reader, TextFormat) and not (self._gunzip or self._encoded)

    def feed(self, data: bytes, last: bool = False) -> None:
        if not self._inflated:
            data, self._head = self._head + data, b""
            if len(data) < len(encodings.GZIP_MAGIC) and not last:
                self._head = data
                return
            self._inflated = True
            if data.startswith(encodings.GZIP_MAGIC):
                self._gunzip = encodings.Gunzip(self._shared.ledger)
        for piece in self._gunzip.feed(data) if self._gunzip else (data,):
            self._decode(piece, False)
        if last:
            self._decode(b"", True)
            if self._gunzip:
                self._gunzip.close()
            if self._container:
                self._unwrap(self._container.close())
            if self.reader and not isinstance(self.reader, tensorboard.TensorBoardFormat):
                self.reader.close()

    def _decode(self, data: bytes, last: bool) -> None:
        shared = self._shared
        if not (self._transcoder or self.reader or self._binary):
            data, self._head = self._head + data, b""
            if len(data) < tfrecord.HEADER_BYTES and not last:
                self._head = data
                return
            if tfrecord.payload_length(data[: tfrecord.HEADER_BYTES]) is not None:
                self.reader, self.speaks_as = (
                    tensorboard.TensorBoardFormat(shared.ledger),
                    tensorboard.SOURCE,
                )
            elif is_binary(data[: tfrecord.HEADER_BYTES]):
                self._binary = True
                shared.ledger.skip("binary")
            else:
                name, mark = encodings.encoding(data)
                self._transcoder, data = encodings.Transcoder(name), data[mark:]
                self._encoded = name != "utf-8" or mark > 0
        if self._binary:
            shared.ledger.lines += data.count(b"\n")
        elif isinstance(self.reader, tensorboard.TensorBoardFormat):
            for scalar in self.reader.feed(data):
                shared.scalars.take(*scalar, leads=shared.tracker.lead is None)
        elif self._transcoder:
            room = _PROBE - len(self._probe) if self._probe is not None else len(data)
            self._read(self._transcoder.feed(data[:room]), last)
            if self._probe is not None:
                self._look_for_noise(self._probe + data[:room])
                if data[room:]:
                    self._decode(data[room:], last)

    def _look_for_noise(self, head: bytes) -> None:
        """Data with no signature may still be no text, which takes more bytes to tell."""
        self._probe = head if len(head) < _PROBE else None
        if len(head) == _PROBE and is_binary(head) and not self._shared.ledger.records:
            self._binary = True
            self._shared.ledger.skip("binary")

    def _read(self, data: bytes, last: bool) -> None:
        if self.reader is None:
            data, self._head = self._head + data, b""
            if not self._choose(data[:_HEAD], last):
                self._head = data
                return
            if isinstance(self.reader, json_document.JsonDocumentFormat):
                data = json_document.PREAMBLE.sub(b"", data, 1)
        if self._container:
            self._unwrap(self._container.feed(data))
        elif self.reader:
            self.reader.feed(data)

    def _choose(self, head: bytes, last: bool) -> bool:
        shared, ledger = self._shared, self._shared.ledger
        body = json_document.PREAMBLE.sub(b"", head, 1)
        content = body.lstrip(_OPENERS)
        if container.START.match(head):
            self._container = container.Container(ledger)
        elif json_document.START.match(body):
            self.speaks_as = PurePath(self.speaks_as).name
            self.reader = json_document.JsonDocumentFormat(ledger, shared.feeder(self.speaks_as))
            return True
        elif not (last or len(head) == _HEAD or b"\n" in content or b"\r" in content):
            return False
        source = self.speaks_as
        self.reader = TextFormat(
            source, shared.vocabulary, ledger, shared.tracker, shared.feeder(source)
        )
        self.reader.columns = self.columns
        return True

    def _unwrap(self, pieces: Iterable[tuple[bytes, int]]) -> None:
        assert isinstance(self.reader, TextFormat)
        for lines, line in pieces:
            self.reader.read(lines, line)
