"""One file's way from raw bytes to its format, which is chosen by content."""

from monitor.core.snapshot import stateful
from monitor.parse.decode import encodings
from monitor.parse.file_types import is_binary
from monitor.parse.formats import BINARY_FORMATS, TEXT_FORMATS
from monitor.parse.formats.base import FileFormat
from monitor.parse.formats.text.reader import TextFormat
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
        self._transcoder: encodings.Transcoder | None = None
        self._is_noise = self._is_utf8 = False
        self._probe: bytes | None = b""

    @property
    def appendable(self) -> bool:
        """Whether a file that takes over after a rotation simply continues it."""
        return isinstance(self.format, TextFormat) and self._is_utf8 and not self._gunzip

    def feed(self, data: bytes, last: bool = False) -> None:
        self._inflate(data, last)
        if last:
            self._decode(b"", True)
            if self.format:
                self.format.close()

    def _inflate(self, data: bytes, last: bool) -> None:
        if self._gunzip is None:
            self._decode(data, False)
        elif not self._gunzip.is_broken:
            for piece, _ in self._gunzip.feed(data):
                self._decode(piece, False)
            self._gunzip.is_broken |= last and self._gunzip.in_member
            if self._gunzip.is_broken:
                self._sink.unreadable("bad_gzip")

    def _decode(self, data: bytes, last: bool) -> None:
        if not (self._transcoder or self.format or self._is_noise):
            data, self._head = self._head + data, b""
            if len(data) < _SIGNATURE and not last:
                self._head = data
                return
            if data.startswith(encodings.GZIP_MAGIC) and not self._gunzip:
                self._gunzip = encodings.Gunzip()
                self._inflate(data, last)
                return
            self._begin(data[:_SIGNATURE])
        if self._is_noise:
            self._sink.count_lines(data.count(b"\n"))
        elif self._transcoder and self._probe is not None:
            room = _PROBE - len(self._probe)
            self._probe += data[:room]
            self._read(data[:room], last)
            if len(self._probe) == _PROBE:
                # Data with no signature may still be no text, which takes more bytes to tell.
                if self._sink.step is None:
                    self._look_for_noise(self._probe)
                self._probe = None
                self._decode(data[room:], last)
        else:
            self._read(data, last)

    def _begin(self, signature: bytes) -> None:
        if known := next((it for it in BINARY_FORMATS if it.sniff(signature)), None):
            self.format = known(self._path, self._sink, self._previous)
        else:
            self._transcoder, self._is_utf8 = encodings.Transcoder(), signature < b"\xef"
            self._look_for_noise(signature)

    def _look_for_noise(self, head: bytes) -> None:
        if is_binary(head):
            self._is_noise = True
            self._sink.unreadable("binary")

    def _read(self, data: bytes, last: bool) -> None:
        data = self._transcoder.feed(data, last) if self._transcoder else data
        if self.format is None:
            data, self._head = self._head + data, b""
            known = next((it for it in TEXT_FORMATS if it.sniff(data[:_HEAD])), None)
            if not (known or last or len(data) >= _HEAD):
                self._head = data
                return
            self.format = (known or TextFormat)(self._path, self._sink, self._previous)
        self._previous = None
        self.format.feed(data)
