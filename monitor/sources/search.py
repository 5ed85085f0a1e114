"""Searching one PATH for logs, again and again, without opening a file twice."""

import os
from collections.abc import Container
from pathlib import Path

from monitor.core.naming import rotation
from monitor.parse.file_types import why_no_log
from monitor.sources.data_files import DataFiles
from monitor.sources.links import open_checked
from monitor.sources.pattern import PathListing, PathPattern
from monitor.sources.trackers import mlflow_database, mlflow_files
from monitor.sources.trackers.base import StoreBusyError
from monitor.sources.trackers.files import TooEarlyError
from monitor.sources.trackers.mlflow_database import Database, NoStoreError
from monitor.sources.trackers.sources import describe, patiently

_HEAD = 4096


class LogSearch:
    """Lists a PATH, and leaves out what is not a log and second names of the same log."""

    def __init__(self, pattern: PathPattern, most_new: int | None = None) -> None:
        """One search looks into no more than `most_new` files."""
        self.pattern = pattern
        self._data = DataFiles(most_new)
        #: By file: True or False for good, or the size at which it did not yet look like a log.
        self._is_log: dict[str, bool | int] = {}
        self._reasons: dict[str, str] = {}  # By file: why it is not taken for a log.
        self._stores: dict[str, tuple[Database, list[str]]] = {}  # With the runs last seen in each.

    def run(self) -> PathListing:
        try:
            listing = self.pattern.search()
        except OSError as error:
            missing = isinstance(error, FileNotFoundError) and self.pattern.parts
            why = "no file matches" if missing else error.strerror
            return PathListing(errors=[f"{self.pattern.text}: {why}"])
        if not listing.is_stream:
            unsure = [f for f in listing.files if not isinstance(self._is_log.get(f), bool)]
            data = self._data.among(unsure)
            self._is_log = {f: self._classify(f) for f in listing.files if f not in data}
            listing.passed_over |= data
            files = [file for file, verdict in self._is_log.items() if verdict is True]
            self._reasons = {
                f: why for f, why in self._reasons.items() if self._is_log.get(f, True) is not True
            }
            listing.passed_over |= self._reasons
            self._stores = {file: self._stores[file] for file in files if file in self._stores}
            sources = {file: self._sources(file, listing.errors) for file in files}
            listing.files = [run for runs in sources.values() for run in runs]
            listing.passed_over |= {f: "it holds no MLflow run" for f in files if not sources[f]}
        if not listing.files and not listing.errors:
            why = "no log file matches" if self.pattern.parts else "no log file in this folder"
            listing.errors.append(f"{self.pattern.text}: {why}")
        return listing

    def _sources(self, file: str, errors: list[str]) -> list[str]:
        """The file itself, or for a database what stands for each of its runs."""
        if not file.endswith(mlflow_database.SUFFIXES):
            return [file]
        path, is_new = os.path.abspath(file), file not in self._stores
        database, runs = self._stores.get(file) or (Database.at(path), [])
        is_named = "mlflow" in os.path.basename(file)
        try:
            runs = patiently(database.run_ids) if is_new else database.run_ids()
        except OSError as error:
            if isinstance(error, NoStoreError) and self.pattern.asks_for(path):
                return [] if is_named else [file]  # It may be a log, whatever its suffix.
            passes = isinstance(error, StoreBusyError) and not is_new
            is_ours = runs or is_named or self.pattern.asks_for(path)
            if is_ours and not (passes or isinstance(error, NoStoreError)):
                errors.append(f"{file}: {error.strerror}")
        self._stores[file] = database, runs
        return [f"{file}/{run}" for run in runs]

    def _classify(self, file: str) -> bool | int:
        verdict = self._is_log.get(file)
        if isinstance(verdict, bool):
            return verdict
        path = os.path.abspath(file)
        if verdict is None and self._is_alias(path):
            self._reasons[file] = "a link to a file that is read under its own name"
            return False
        if file.endswith(mlflow_database.SUFFIXES) or path == self.pattern.root:
            return True
        self._reasons.setdefault(file, "it holds no value yet")
        try:
            if mlflow_files.is_run(path):
                return mlflow_files.FileRun(path).has_begun() or 0
            if (size := os.stat(file).st_size) == verdict:
                return verdict
            describe(path)
            if self.pattern.asks_for(path):
                return True
            with open(file, "rb", opener=open_checked) as stream:
                head = stream.read(_HEAD)
        except TooEarlyError:
            return size
        except OSError:
            return True  # Whoever reads it will say why it cannot be read.
        self._reasons[file] = why = why_no_log(Path(file), head)
        return not why or (len(head) < _HEAD and len(head))

    def _is_alias(self, path: str) -> bool:
        """Whether it is reached through a link, such as `latest`, to a file that also matches."""
        root = self.pattern.root
        below = os.path.relpath(os.path.realpath(path), os.path.realpath(root))
        direct = os.path.normpath(os.path.join(root, below))
        return direct != path and self.pattern.below(direct) is not None


def split_rotated(files: list[str], followed: Container[str] = ()) -> dict[str, list[str]]:
    """Each live file with its rotated copies, oldest first.

    Copies of a file in `followed` are left out, even while that file itself is missing.
    """
    present = set(files)
    live: dict[str, list[str]] = {}
    copies = []
    for file in files:
        rotated = rotation(file)
        if rotated and rotated[0] in present and not rotation(rotated[0]):
            copies.append((rotated[1], file, rotated[0]))
        elif not rotated or os.path.abspath(rotated[0]) not in followed:
            live[file] = []
    for _, file, of in sorted(copies):
        live[of].append(file)
    return live
