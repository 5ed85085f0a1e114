"""Searching one PATH for logs, again and again, without opening a file twice."""

import os
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from monitor.core.fallback import fallback
from monitor.core.naming import rotation
from monitor.parse.file_types import why_no_log
from monitor.sources import data_files
from monitor.sources.handle import read_head
from monitor.sources.patience import patiently
from monitor.sources.pattern import PathListing, PathPattern
from monitor.sources.trackers import mlflow_database, mlflow_files
from monitor.sources.trackers.base import Extent, StoreBusyError, file_extent
from monitor.sources.trackers.files import TooEarlyError
from monitor.sources.trackers.mlflow_database import Database, NoStoreError
from monitor.sources.trackers.sources import describe

_HEAD = 4096
_NO_VALUE = "it holds no value yet"


class _Judgement(NamedTuple):
    reason: str = ""  #: Why the file is not taken for a log; empty if it is.
    size: int | None = None  #: It is judged again at any other size. None: it is judged for good.


_UNSEEN = _Judgement(data_files.NOT_YET, -1)
_extent = fallback(Extent(0, 0))(file_extent)


class LogSearch:
    """Lists a PATH, and leaves out what is not a log and second names of the same log."""

    def __init__(self, pattern: PathPattern, most_new: int | None = None) -> None:
        """One search looks into no more than `most_new` files, the newest first."""
        self.pattern, self._most_new = pattern, most_new
        self._judged: dict[str, _Judgement] = {}
        self._stores: dict[str, tuple[Database, list[str]]] = {}  # With the runs last seen in each.

    def run(self) -> PathListing:
        try:
            listing = self.pattern.search()
        except OSError as error:
            missing = isinstance(error, FileNotFoundError) and self.pattern.parts
            why = "no file matches" if missing else error.strerror
            return PathListing(errors=[f"{self.pattern.text}: {why}"])
        if not listing.is_stream:
            self._judge_changed(listing.files)
            files = [file for file, each in self._judged.items() if not each.reason]
            listing.passed_over |= {
                f: each.reason for f, each in self._judged.items() if each.reason
            }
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
        is_named, is_asked_for = "mlflow" in os.path.basename(file), self.pattern.asks_for(path)
        try:
            runs = patiently(database.run_ids) if is_new else database.run_ids()
        except NoStoreError:
            if is_asked_for:
                return [] if is_named else [file]  # It may be a log, whatever its suffix.
        except OSError as error:
            passes = isinstance(error, StoreBusyError) and not is_new
            if (runs or is_named or is_asked_for) and not passes:
                errors.append(f"{file}: {error.strerror}")
        self._stores[file] = database, runs
        return [f"{file}/{run}" for run in runs]

    def _judge_changed(self, files: list[str]) -> None:
        self._judged = judged = {file: self._judged.get(file, _UNSEEN) for file in files}
        unsure = [(file, _extent(file)) for file, each in judged.items() if each.size is not None]
        changed = [
            (it.mtime_ns, it.size, file) for file, it in unsure if it.size != judged[file].size
        ]
        for _, size, file in sorted(changed, reverse=True)[: self._most_new]:
            if len(unsure) > data_files.MANY_FILES and not data_files.may_be_log(file):
                judged[file] = _Judgement(data_files.NO_VALUES, size)
            else:
                judged[file] = self._judge(file, size)

    def _judge(self, file: str, size: int) -> _Judgement:
        path = os.path.abspath(file)
        if self._is_alias(path):
            return _Judgement("a link to a file that is read under its own name")
        if file.endswith(mlflow_database.SUFFIXES) or path == self.pattern.root:
            return _Judgement()
        try:
            if mlflow_files.is_run(path) and not mlflow_files.FileRun(path).has_begun():
                return _Judgement(_NO_VALUE, -1)
            describe(path)
            is_chosen = self.pattern.asks_for(path) or mlflow_files.is_run(path)
            why = "" if is_chosen else why_no_log(Path(file), read_head(file, _HEAD))
        except TooEarlyError:
            return _Judgement(_NO_VALUE, size)
        except OSError:
            return _Judgement()  # Whoever reads it will say why it cannot be read.
        return _Judgement(why, size if why and size < _HEAD else None)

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
    live: dict[str, list[str]] = {file: [] for file in files}
    for (of, _), file in sorted((found, file) for file in files if (found := rotation(file))):
        is_copy = of in live and not rotation(of)
        if is_copy:
            live[of].append(file)
        if is_copy or os.path.abspath(of) in followed:
            live.pop(file, None)
    return live
