"""What the daemon knows of each file that it follows, for telling which are one job."""

from collections.abc import Collection, Mapping

from monitor.core.naming import writer_of_events
from monitor.jobs.processes import OpenFiles, Process, Writer
from monitor.sources.found_run import FoundRun
from monitor.sources.joining.heads import Heads
from monitor.sources.joining.joiner import joined
from monitor.sources.joining.rule import Launch


class JobFiles:
    """All of it is by absolute path."""

    def __init__(self) -> None:
        self.places: dict[str, FoundRun] = {}  #: The run that each file would be in alone.
        self.heads = Heads()
        self.changed = False  #: The runs may no longer be what the evidence gives.
        self._writers: dict[str, Launch] = {}  # The last that was seen, even if it has ended.
        self._consoles: set[str] = set()
        self.seen: OpenFiles | None = None  #: The last that `see` was given.

    def runs(self, new: Mapping[str, FoundRun]) -> list[FoundRun]:
        """The runs that these files and the `new` ones make."""
        return joined({**self.places, **new}, self.heads, self._writers, self._consoles)

    def forget(self, path: str) -> None:
        self._writers.pop(path, None)
        self._consoles.discard(path)
        self.places.pop(path, None)

    def see(self, open_files: OpenFiles, inodes: Mapping[str, int]) -> None:
        """Take note of who writes each file."""
        self.seen = open_files
        found = {
            path: writers
            for path, inode in inodes.items()
            if (writers := open_files.writers(path, inode))
        }
        printers: dict[int, Process] = {}  # For each that prints to a console log: the first.
        for path, writers in found.items():
            if printing := [writer for writer in writers if writer.console]:
                self.changed |= path not in self._consoles
                self._consoles.add(path)
                printers |= {each.process.pid: _first(printing) for each in printing}
        for path in inodes:
            writer = printers.get(writer_of_events(path))
            if path in found:
                writer = _first(found[path])
                if writer.pid not in printers and (parent := open_files.parent(writer)):
                    writer = printers.get(parent.pid, writer)
            if writer:
                first = open_files.launcher(printers.get(writer.pid, writer))
                old = self._writers.get(path)
                self.changed |= not old or old.id != first[:2]
                self._writers[path] = Launch(first[:2], first.started, open_files.uptime)


def _first(writers: Collection[Writer]) -> Process:
    return min(writers, key=Writer.seniority).process
