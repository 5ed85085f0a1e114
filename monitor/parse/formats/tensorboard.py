"""Reads TensorBoard event files, in which each value comes alone, with a step of its own."""

from monitor.events import JobFinished
from monitor.parse import limits
from monitor.parse.config import ParserConfig
from monitor.parse.formats import tfrecord
from monitor.parse.formats.tfrecord import FOOTER_BYTES, HEADER_BYTES
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.recorder import Recorder
from monitor.snapshot import stateful

#: All the event files of a run continue one another, so they count as one source.
SOURCE = "tensorboard"


@stateful
class Scalars:
    """Makes records of the scalars of all of a run's event files."""

    def __init__(self, vocabulary: ParserConfig, ledger: RunProgress, recorder: Recorder) -> None:
        self._vocabulary, self._ledger, self._recorder = vocabulary, ledger, recorder
        self._last: dict[str, tuple[str, int]] = {}  # By signal: its tag and latest step.
        self._leader: str | None = None

    def take(self, tag: str, step: int, number: float, time: float, leads: bool) -> None:
        """`leads`: no other file of the run counts its steps."""
        ledger, recorder = self._ledger, self._recorder
        layout = self._vocabulary.layout((tag,), "data")
        values = {role: number * scale for role, _, scale in layout.slots}
        if self._vocabulary.read_key(tag)[0][-2:] == ("train", "runtime"):
            ledger.emit(JobFinished())  # The Hugging Face Trainer's summary.
        claims = [c for c in layout.claims if recorder.bindings.accept(c, SOURCE, leads)]
        if not claims or step < 0:
            recorder.note(layout)
            return
        signal = claims[0].signal
        known, last = self._last.get(signal, (tag, -1))
        if known != tag:
            last = -1
            if signal == self._leader:  # The steps so far may have been another kind of count.
                ledger.forget_records()
        if leads and step < last:
            ledger.new_attempt(None)
            recorder.speed.restart()
            self._last.clear()
        self._last[signal] = tag, step
        if step == last:
            return
        self._leader = self._leader or signal
        ahead = not ledger.attempt_records or step > (ledger.step or 0)
        opens = leads and (ahead or signal in ledger.filled)
        if opens:
            ledger.open_record(step)
            values["stamp"] = time % 86400
        recorder.record(SOURCE, leads, layout, values, None, "", opens, step)


@stateful
class TensorBoardFormat:
    """Cuts one file into records, and verifies them. After damage it finds the next record."""

    format = "tensorboard"

    def __init__(self, ledger: RunProgress) -> None:
        self._ledger = ledger
        self._unread = bytearray()
        self._to_drop = 0
        self._lost = False

    def feed(self, data: bytes) -> list[tuple[str, int, float, float]]:
        unread, found, at = self._unread, [], min(self._to_drop, len(data))
        self._to_drop -= at
        unread += data[at:]
        at = 0
        while at + HEADER_BYTES <= len(unread):
            length = tfrecord.payload_length(bytes(unread[at : at + HEADER_BYTES]))
            if length is None:
                if not self._lost:
                    self._ledger.skip("bad_checksum")
                self._lost = True
                # The upper half of a length is zero.
                zeros = unread.find(bytes(4), at + 5)
                at = zeros - 4 if zeros >= 0 else len(unread) - 7
                continue
            self._lost = False
            start, end = at + HEADER_BYTES, at + HEADER_BYTES + length + FOOTER_BYTES
            if length > limits.ENTRY_BYTES:
                self._ledger.skip("large_entry")
                self._to_drop = max(end - len(unread), 0)
            elif end > len(unread):
                break
            else:
                found += self._record(bytes(unread[start:end]))
            at = end
        del unread[:at]
        return found

    def _record(self, record: bytes) -> list[tuple[str, int, float, float]]:
        payload, crc = record[:-FOOTER_BYTES], int.from_bytes(record[-FOOTER_BYTES:], "little")
        self._ledger.lines += 1
        try:
            if tfrecord.checksum(payload) == crc:
                return list(tfrecord.scalars(payload))
        except ValueError:
            pass
        self._ledger.skip("bad_checksum")
        return []
