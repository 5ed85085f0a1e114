"""Where the formats of a run's files meet: each file's entries and events go to the one run."""

from dataclasses import replace
from typing import Protocol

from monitor.core.events import Event, JobFinished, StepsSkipped
from monitor.core.snapshot import stateful
from monitor.parse.config import ParserConfig
from monitor.parse.entry import Entry
from monitor.parse.formats.base import LineObserver
from monitor.parse.keys.schema import BAR, COUNTER
from monitor.parse.keys.trainers import Trainer
from monitor.parse.rewrites import SeenEntries
from monitor.parse.steps.assigner import StepAssigner
from monitor.parse.steps.bars import Bars
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.recorder import Recorder
from monitor.parse.steps.restarts import RestartFilter
from monitor.parse.steps.skips import SkipMessage
from monitor.parse.steps.stream import Stream

_LONG_TAIL = 100


class Observer(LineObserver, Protocol):
    """Is shown what one file gives, and changes nothing."""

    def entry(self, entry: Entry, stream: Stream | None) -> None:
        """With no stream, the entry was dropped."""

    def event(self, event: Event, text: str) -> None: ...


@stateful
class ParseContext:
    """What the files of one run have in common."""

    def __init__(self, config: ParserConfig, progress: RunProgress) -> None:
        self.config, self.progress = config, progress
        self.recorder = Recorder(self.progress)
        self.restarts = RestartFilter(self.progress, self.recorder)
        self.bars = Bars()  # A job's bar is often in another file than its values.
        self.assigners: dict[str, StepAssigner] = {}  #: By source.
        self.rewrites: dict[str, SeenEntries] = {}  #: By source.


@stateful
class FileSink:
    """The `Sink` of one file, until that begins anew."""

    TRANSIENT = ("observer",)

    def __init__(
        self, source: str, context: ParseContext, observer: Observer | None = None
    ) -> None:
        self.observer = observer
        self.source, self._context, self.config = source, context, context.config
        self._progress = context.progress
        self._data_entries = self._rows = 0
        self._last_row_line = self._dropped = 0  # And the losses that had no place since.

    @property
    def step(self) -> int | None:
        return self._progress.step

    @property
    def own_steps(self) -> int:
        return self._rows if 2 * self._rows > self._progress.records else 0

    def entry(self, entry: Entry) -> None:
        context, source, schema = self._context, self.source, entry.schema
        placed = None
        is_wanted = not schema.is_idle or self.observer or self._progress.logged is not None
        if not is_wanted and context.recorder.inventory.is_settled(schema):
            return
        if schema.style != "data" or self._is_new(entry):
            if source not in context.assigners:
                context.assigners[source] = StepAssigner(source, self._progress, context.bars)
            placed = context.assigners[source].place(entry, entry.places())
            if not placed:
                self._dropped += schema.kind is BAR
            else:
                if placed.begins_row and (schema.kind > COUNTER or schema.style == "bar"):
                    self._last_row_line, self._dropped = entry.line or 0, 0
                    self._rows += 1
                    self._progress.rows += 1
                    self._progress.advances += schema.style == "bar"
                context.restarts.take(source, placed)
            if schema.closing:
                self.event(JobFinished(reason="the trainer's summary"), entry.line, entry.text)
        if self.observer:
            self.observer.entry(entry, placed.stream if placed else None)

    def _is_new(self, entry: Entry) -> bool:
        """A data file may be written anew, with the entries that it had."""
        rewrites = self._context.rewrites
        if not (values := entry.values()):
            return True
        if self.source not in rewrites:
            rewrites[self.source] = SeenEntries()
        self._data_entries += 1
        return rewrites[self.source].is_new(self._data_entries - 1, values)

    def event(self, event: Event, line: int | None = None, text: str = "") -> None:
        """An event may name its own file, where several files are one source."""
        source, text = event.source or self.source, text or event.text
        if self.observer:
            self.observer.event(event, text)
        self._context.restarts.take(source, replace(event, line=line, text=text))

    def skip_message(
        self,
        event: StepsSkipped,
        numbers: dict[str, float],
        trainer: Trainer | None,
        every_line: bool,
        line: int,
        text: str,
    ) -> None:
        if self.observer:
            self.observer.event(event, text)
        if trainer:
            self._context.recorder.inventory.note_trainer(trainer, by_keys=False)
        counts = not trainer or trainer.counts_skipped_steps
        message = SkipMessage(
            self.source, replace(event, line=line, text=text), numbers, every_line, counts
        )
        self._context.restarts.take(self.source, message)

    def unreadable(self, reason: str) -> None:
        self._progress.skip(reason)

    def note_end(self, line: int) -> None:
        """Lines that go on long after the last step may be steps in a form that is not read."""
        progress = self._progress
        after = line - self._last_row_line if self._last_row_line else 0
        is_long = after > max(_LONG_TAIL, line / 2) or self._dropped > _LONG_TAIL
        if is_long and not progress.ended:
            self.unreadable("no_step")

    def count_lines(self, count: int) -> None:
        self._progress.lines += count
