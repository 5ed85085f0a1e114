"""Reads all the sources of one run."""

from collections.abc import Callable, Mapping

from monitor.core.events import Item
from monitor.core.naming import trial_folder
from monitor.core.snapshot import stateful
from monitor.parse.config import ParserConfig
from monitor.parse.file_decoder import FileDecoder
from monitor.parse.formats.scalars import Rows, RowsFormat
from monitor.parse.formats.text.reader import TextFormat
from monitor.parse.formats.wandb import WandbFormat
from monitor.parse.keys.schema import LOOSE
from monitor.parse.sink import FileSink, Observer, ParseContext
from monitor.parse.steps.progress import RunProgress
from monitor.parse.steps.ranking import Source
from monitor.parse.steps.stream import Stream


@stateful
class Reader:
    """Bytes or rows in, samples and events out. How the input is cut changes nothing."""

    TRANSIENT = ("observers",)

    def __init__(self, config: ParserConfig, keep_entries: bool = False) -> None:
        self.config, self.progress = config, RunProgress(keep_entries)
        self._context = ParseContext(config, self.progress)
        self.inventory = self._context.recorder.inventory
        self.sources: dict[str, FileDecoder | RowsFormat] = {}
        self._was_rewritten = False  # Any of its files.
        self.main_source: str | None = None  #: The file of the latest record.
        self.observers: Callable[[str], Observer] | None = None  #: Gives that of a source.

    def feed(self, source: str, piece: bytes | Rows) -> list[Item]:
        """A source gives bytes or rows, and never both."""
        if source not in self.sources:
            sink = self._sink(source)
            self.sources[source] = (
                RowsFormat(sink) if isinstance(piece, Rows) else FileDecoder(source, sink)
            )
            self.main_source = self.main_source or source
        return self._read(source, piece, False)

    def _repeats_console(self, source: str) -> bool:
        """A trial's own files are not read if the sweep's console shows the training too."""
        console, assigners = self.progress.study_console, self._context.assigners
        is_trial = console in assigners and trial_folder(source) not in ("", trial_folder(console))
        return is_trial and any(it.stream.kind >= LOOSE for it in assigners[console].rows.values())

    def restart(self, source: str, rotated: bool = False, rerun: bool = False) -> list[Item]:
        """The file begins anew. Its unfinished line may be cut in a number, so it is dropped.

        Plain lines that were `rotated` simply go on: rotation may have cut one in two.
        The rows of a `rerun` are new, though they are the same as those before.
        """
        old = self.sources.get(source)
        if not rotated:
            # What it held was lost to a reading again. The first such file begins the attempt.
            self.progress.may_have_ended |= old is None and not self._was_rewritten
            self._was_rewritten = True
        if isinstance(old, FileDecoder) and not (rotated and old.appendable):
            self.sources[source] = FileDecoder(source, self._sink(source), old.format)
            self.progress.may_have_ended |= not rotated
            if rerun and isinstance(old.format, TextFormat) and source in self._context.rewrites:
                self._context.rewrites[source].expect_rerun()
        return []

    def close(self, source: str) -> list[Item]:
        return self._read(source, b"", True) if source in self.sources else []

    def close_all(self) -> list[Item]:
        return [item for source in self.sources for item in self.close(source)]

    def _sink(self, source: str) -> FileSink:
        return FileSink(source, self._context, self.observers(source) if self.observers else None)

    def _read(self, source: str, piece: bytes | Rows, last: bool) -> list[Item]:
        if self._repeats_console(source):
            return []
        reader, place = self.sources[source], (self.records, self.step)
        if isinstance(reader, FileDecoder) and not isinstance(piece, Rows):
            reader.feed(piece, last)
        elif isinstance(reader, RowsFormat) and isinstance(piece, Rows):
            reader.feed(piece)
        if last:
            self._context.restarts.flush()
        if (self.records, self.step) != place:
            self.main_source = source
        return self.progress.drain()

    @property
    def main_stream(self) -> Stream | None:
        """The one that counts the run's steps."""
        return self._context.recorder.main

    @property
    def signal_sources(self) -> Mapping[str, Source]:
        return self._context.recorder.selector.sources

    @property
    def trainer(self) -> str | None:
        return self.inventory.trainer

    @property
    def format(self) -> str | None:
        """The trainer's name, or else the kind of file; None until a step has been read."""
        if not self.records:
            return None
        reader = self.sources[self.main_source or ""]
        format_ = reader.format if isinstance(reader, FileDecoder) else reader
        return self.trainer or (format_.name if format_ else "text")

    @property
    def is_tracked(self) -> bool:
        """Whether a tracker has it as a run, which it then is even with no step."""
        return any(
            isinstance(each, RowsFormat) or isinstance(each.format, WandbFormat)
            for each in self.sources.values()
        )

    @property
    def is_sweep(self) -> bool:
        return bool(self.progress.study_console)

    @property
    def records(self) -> int:
        return self.progress.records

    def note_job_ended(self) -> list[Item]:
        """The job's process has ended, so a lower step from now on is a new attempt's.

        The unfinished last line of each text log is read. A later job may still append to it.
        """
        for each in self.sources.values():
            if isinstance(each, FileDecoder) and isinstance(each.format, TextFormat):
                each.format.close()
        self._context.restarts.flush()
        self.progress.ended = self.progress.may_have_ended = True
        return self.progress.drain()

    @property
    def attempts(self) -> int:
        return self.progress.attempts

    @property
    def step(self) -> int | None:
        return self.progress.step

    @property
    def skipped(self) -> dict[str, int]:
        return self.progress.skipped
