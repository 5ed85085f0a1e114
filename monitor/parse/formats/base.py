"""What a format is, and where it puts what it reads."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Protocol

from monitor.core.events import Event, StepsSkipped
from monitor.parse.config import ParserConfig
from monitor.parse.entry import Entry
from monitor.parse.keys.trainers import Trainer


class LineObserver(Protocol):
    def lines(
        self, lines: Iterable[tuple[bytes, bytes]], verdict: Callable[[bytes], tuple[bool, str]]
    ) -> Iterable[tuple[bytes, bytes]]:
        """Hands each masked line and its line on unchanged, and notes what came of it.

        `verdict` tells of a masked line that gave nothing whether it was of use, and why.
        """


class Sink(Protocol):
    """Takes what is read from one file. Formats know nothing of records, attempts or signals."""

    config: ParserConfig
    #: The path, unless the format says otherwise. Files with the same source are copies of one
    #: another, or continue one another.
    source: str

    @property
    def observer(self) -> LineObserver | None:
        """There is one only if the reading is to be explained."""

    @property
    def step(self) -> int | None:
        """The run's latest step."""

    @property
    def own_steps(self) -> int:
        """How many steps this file has shown; 0 unless that is most of the run's."""

    def entry(self, entry: Entry) -> None: ...

    def event(self, event: Event, line: int | None = None, text: str = "") -> None: ...

    def skip_message(
        self,
        event: StepsSkipped,
        numbers: dict[str, float],
        trainer: Trainer | None,
        every_line: bool,
        line: int,
        text: str,
    ) -> None:
        """A line tells of a skipped step, perhaps with its `rank`, `old` scale and new `scale`."""

    def unreadable(self, reason: str) -> None:
        """Count a piece of input that was not read. `limits.EXPLANATIONS` has the reasons."""

    def note_end(self, line: int) -> None:
        """The text ends at this line, at least for now."""

    def count_lines(self, count: int) -> None:
        """So many more lines or records were read, whatever they held."""


class FileFormat(ABC):
    """Reads one file, piece by piece. How the pieces are cut must change nothing."""

    name: str  #: Shown as the run's `format`, unless its trainer is known.

    @abstractmethod
    def __init__(self, path: str, sink: Sink, previous: "FileFormat | None") -> None:
        """`previous` read the file that was at this path before."""

    @staticmethod
    @abstractmethod
    def sniff(head: bytes) -> bool:
        """Whether a file is of this format, if its first bytes are enough to tell."""

    @abstractmethod
    def feed(self, piece: bytes) -> None: ...

    def close(self) -> None:  # noqa: B027
        """No more will come. Half an entry is dropped: the writer may finish it in a next copy."""
