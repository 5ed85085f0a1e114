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

    binary = True

    def __init__(self, path: str, sink: Sink, previous: FileFormat | None) -> None:
        self.name, self._sink = "tensorboard", sink
        self._unread = b""
        self._to_drop = 0
        self._lost = False
        self._folder = str(PurePath(path).parent)
        self._keys: dict[str, str] = {}  # By tag.
        self._is_hparams = False

    @staticmethod
    def sniff(path: str, head: bytes, complete: bool) -> bool | None:
        return tfrecord.payload_length(head) is not None

    @staticmethod
    def source(path: str) -> str:
        return "tensorboard"  # All the event files of a run continue one another.

    def feed(self, piece: bytes) -> None:
        dropped = min(self._to_drop, len(piece))
        self._to_drop -= dropped
        unread, at = self._unread + piece[dropped:], 0
        while at + HEADER_BYTES <= len(unread):
            length = tfrecord.payload_length(unread[at : at + HEADER_BYTES])
            if length is None:
                if not self._lost:
                    self._sink.unreadable("bad_checksum")
                self._lost = True
                # The upper half of a length is zero.
                zeros = unread.find(bytes(4), at + 5)
                at = zeros - 4 if zeros >= 0 else len(unread) - 7
                continue
            self._lost = False
            start, end = at + HEADER_BYTES, at + HEADER_BYTES + length + FOOTER_BYTES
            if length > limits.ENTRY_BYTES:
                self._sink.unreadable("large_entry")
                self._to_drop = max(end - len(unread), 0)
            elif end > len(unread):
                break
            else:
                for tag, step, value, time in self._record(unread[start:end]):
                    put_scalar(self._sink, self._key(tag), step, value, time)
            at = end
        self._unread = unread[at:]

    def _key(self, tag: str) -> str:
        """The tag, with what the folder's name says about it. `add_scalars` has one in a file."""
        if tag not in self._keys:
            name = self._folder.rpartition("/")[2]
            key = f"{name}/{tag}" if event_folders.VALIDATION.fullmatch(name) else tag
            if not self._keys and (curve := event_folders.curve(self._folder, tag)):
                key = f"{tag}/{curve.name}"
            if len(self._keys) >= limits.KEYS:
                return key
            self._keys[tag] = key
        return self._keys[tag]

    def _record(self, record: bytes) -> list[tuple[str, int, float, float]]:
        payload, crc = record[:-FOOTER_BYTES], int.from_bytes(record[-FOOTER_BYTES:], "little")
        self._sink.count_lines(1)
        try:
            if tfrecord.checksum(payload) == crc:
                self._is_hparams |= event_folders.holds_hparams(self._folder, payload)
                return [] if self._is_hparams else tfrecord.scalars(payload)
        except ValueError:
            pass
        self._sink.unreadable("bad_checksum")
        return []
