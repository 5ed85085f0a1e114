"""One file's way from raw bytes to its format, which is chosen by content."""

from monitor.core.snapshot import stateful
from monitor.parse.decode import encodings
from monitor.parse.file_types import is_binary
from monitor.parse.formats import FILE_FORMATS
from monitor.parse.formats.base import FileFormat
from monitor.parse.sink import FileSink

#: Enough bytes for any signature or byte order mark.
_SIGNATURE = 12
#: A text format is told from at most this much of the beginning.
_HEAD = 1 << 15
_PROBE = 4096


@stateful
class FileDecoder:
    """Each layer waits for just enough bytes to be sure, so how they are cut changes nothing."""

    def __init__(self, path: str, sink: FileSink, previous: FileFormat | None = None) -> None:
        self._path, self._sink, self._previous = path, sink, previous
        self.format: FileFormat | None = None
        self._head = b""
        self._gunzip: encodings.Gunzip | None = None
        self._inflated = False  # Whether we know if it is gzip.
        self._transcoder: encodings.Transcoder | None = None
        self._unknown_binary = self._encoded = False
        self._probe: bytes | None = b""

    @property
    def appendable(self) -> bool:
        """Whether another file like this one could be appended to it."""
        return bool(self.format and self.format.appendable and not (self._gunzip or self._encoded))

    def feed(self, data: bytes, last: bool = False) -> None:
        if not self._inflated:
            data, self._head = self._head + data, b""
            if len(data) < len(encodings.GZIP_MAGIC) and not last:
                self._head = data
                return
            self._inflated = True
            if data.startswith(encodings.GZIP_MAGIC):
                self._gunzip = encodings.Gunzip(self._sink)
        for piece in self._gunzip.feed(data) if self._gunzip else (data,):
            self._decode(piece, False)
        if last:
            self._decode(b"", True)
            if self._gunzip:
                self._gunzip.close()
            if self.format:
                self.format.close()

    def _decode(self, data: bytes, last: bool) -> None:
        if not (self._transcoder or self.format or self._unknown_binary):
            data, self._head = self._head + data, b""
            if len(data) < _SIGNATURE and not last:
                self._head = data
                return
            is_known = self._choose(data[:_SIGNATURE], True, binary=True)
            if not is_known and is_binary(data[:_SIGNATURE]):
                self._give_up()
            elif not is_known:
                self._transcoder, self._encoded = encodings.Transcoder(), data[:1] >= b"\xef"
        if self._unknown_binary:
            self._sink.count_lines(data.count(b"\n"))
        elif self._transcoder:
            room = _PROBE - len(self._probe) if self._probe is not None else len(data)
            self._read_text(self._transcoder.feed(data[:room], last), last)
            if self._probe is not None:
                self._look_for_noise(self._probe + data[:room])
                if data[room:]:
                    self._decode(data[room:], last)
        elif self.format:
            self.format.feed(data)

    def _look_for_noise(self, head: bytes) -> None:
        """Data with no signature may still be no text, which takes more bytes to tell."""
        self._probe = head if len(head) < _PROBE else None
        if len(head) == _PROBE and is_binary(head) and self._sink.step is None:
            self._give_up()

    def _give_up(self) -> None:
        self._unknown_binary = True
        self._sink.unreadable("binary")

    def _read_text(self, data: bytes, last: bool) -> None:
        if self.format is None:
            data, self._head = self._head + data, b""
            if not self._choose(data[:_HEAD], last or len(data) >= _HEAD, binary=False):
                self._head = data
        if self.format:
            self.format.feed(data)

    def _choose(self, head: bytes, complete: bool, binary: bool) -> bool:
        for candidate in (each for each in FILE_FORMATS if each.binary == binary):
            if (fits := candidate.sniff(self._path, head, complete)) is None:
                break
            if fits:
                self._sink.source = candidate.source(self._path)
                self.format = candidate(self._path, self._sink, self._previous)
                self._previous = None
                break
        return self.format is not None
