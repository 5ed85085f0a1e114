"""Reads TensorBoard event files, in which each value comes alone, with a step of its own."""

from pathlib import PurePath

from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.formats import event_folders, tfrecord
from monitor.parse.formats.base import FileFormat, Sink
from monitor.parse.formats.scalars import put_scalar
from monitor.parse.formats.tfrecord import FOOTER_BYTES, HEADER_BYTES


@stateful
class TensorBoardFormat(FileFormat):
    """Cuts one file into records, and verifies them. After damage it finds the next record."""

    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        self.name, self._sink = "tensorboard", sink
        sink.source = "tensorboard"  # All the event files of a run continue one another.
        self._unread = b""
        self._next = 0  # Where a record begins in that; past its end while a large one is dropped.
        self._lost = self._is_hparams = False
        self._folder = str(PurePath(path).parent)
        name = PurePath(self._folder).name
        self._prefix = f"{name}/" if event_folders.VALIDATION.fullmatch(name) else ""
        self._first_key: dict[str, str] = {}  # By its tag.

    @staticmethod
    def sniff(head: bytes) -> bool:
        return tfrecord.payload_length(head) is not None

    def feed(self, piece: bytes) -> None:
        unread, at = self._unread + piece, self._next
        while at + HEADER_BYTES <= len(unread):
            length = tfrecord.payload_length(unread[at : at + HEADER_BYTES])
            if length is None:
                if not self._lost:
                    self._sink.unreadable("bad_checksum")
                # The upper half of a length is zero.
                zeros = unread.find(bytes(4), at + 5)
                at = zeros - 4 if zeros >= 0 else len(unread) - 7
            else:
                end = at + HEADER_BYTES + length + FOOTER_BYTES
                if length > limits.ENTRY_BYTES:
                    self._sink.unreadable("large_entry")
                elif end > len(unread):
                    break
                else:
                    self._record(unread[at + HEADER_BYTES : end])
                at = end
            self._lost = length is None
        self._unread, self._next = unread[at:], max(at - len(unread), 0)

    def _record(self, record: bytes) -> None:
        payload, crc = record[:-FOOTER_BYTES], int.from_bytes(record[-FOOTER_BYTES:], "little")
        self._sink.count_lines(1)
        try:
            if tfrecord.checksum(payload) != crc:
                raise limits.SkippedError("bad_checksum")
            self._is_hparams |= event_folders.holds_hparams(self._folder, payload)
            for tag, step, value, time in () if self._is_hparams else tfrecord.scalars(payload):
                put_scalar(self._sink, self._key(tag), step, value, time)
        except limits.SkippedError as error:
            self._sink.unreadable(error.args[0])

    def _key(self, tag: str) -> str:
        """The tag, with what the folder's name says about it. `add_scalars` has one in a file."""
        if not self._first_key:
            curve = event_folders.curve(self._folder, tag)
            self._first_key[tag] = f"{tag}/{curve.name}" if curve else self._prefix + tag
        return self._first_key.get(tag) or self._prefix + tag
