"""Values that come alone, each with a step of its own, as trackers and databases hold them."""

from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.events import Event, JobFinished
from monitor.core.snapshot import stateful
from monitor.parse import limits
from monitor.parse.entry import Entry
from monitor.parse.formats.base import Sink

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
    damaged: int = 0  #: Rows that could not be read.


def put_scalar(sink: Sink, key: str, step: int, value: float, time: float) -> None:
    if key.endswith("total_flos"):
        # Of the Hugging Face Trainer's summary. Its `train_runtime` may come at every step.
        sink.event(JobFinished(reason="the trainer's summary"))
    if step >= 0:
        context = {"step": float(step), "stamp": time % _DAY}
        sink.entry(Entry(sink.config.schema((key,), "scalar"), (value,), None, "", context, key))


@stateful
class RowsFormat:
    """Its source was read and decoded by whoever polls it."""

    def __init__(self, sink: Sink) -> None:
        self._sink = sink
        self.name = ""
        #: By key: how many values have come at step 0; -1 once one had another step.
        self._unnumbered: dict[str, int] = {}

    def feed(self, piece: Rows) -> None:
        self.name = piece.format
        self._sink.count_lines(len(piece.items))
        for _ in range(piece.damaged):
            self._sink.unreadable("bad_record")
        for item in piece.items:
            if isinstance(item, Scalar):
                put_scalar(self._sink, *self._numbered(item))
            else:
                self._sink.event(item, None, item.text)

    def _numbered(self, scalar: Scalar) -> Scalar:
        """A value that is logged without a step is stored at step 0. Such values are counted."""
        count = self._unnumbered.get(scalar.key, 0)
        if count < 0 or (not count and len(self._unnumbered) >= limits.KEYS):
            return scalar
        self._unnumbered[scalar.key] = -1 if scalar.step else count + 1
        return scalar._replace(step=scalar.step or count)
