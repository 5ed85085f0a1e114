"""Values that come alone, each with a step of its own, as trackers and databases hold them."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.events import Event, JobFinished
from monitor.parse.entry import Entry
from monitor.parse.formats.base import Sink
from monitor.snapshot import stateful

_DAY = 86400


class Scalar(NamedTuple):
    key: str
    step: int
    value: float
    time: float  #: Unix time.


class Rows(NamedTuple):
    """The next piece of a source that is no byte stream, such as a table in a database."""

    format: str
    items: Sequence[Scalar | Event]


def put_scalar(sink: Sink, scalar: Scalar) -> None:
    if sink.config.read_key(scalar.key)[0][-2:] == ("train", "runtime"):
        sink.event(JobFinished())  # The Hugging Face Trainer's summary.
    if scalar.step >= 0:
        schema = sink.config.schema((scalar.key,), "scalar")
        context = {"step": float(scalar.step), "stamp": scalar.time % _DAY}
        sink.entry(Entry(schema, (scalar.value,), context=context, tag=scalar.key))


@stateful
class RowsFormat:
    """Its source was read and decoded by whoever polls it."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.name = ""

    def feed(self, piece: Rows) -> None:
        self.name = piece.format
        self._sink.count_lines(len(piece.items))
        for item in piece.items:
            if isinstance(item, Scalar):
                put_scalar(self._sink, item)
            else:
                self._sink.event(item)

    def close(self) -> None:
        pass
