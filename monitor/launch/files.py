"""Finding the files that the job writes, and no other job's."""

import contextlib
import functools
import os
import re
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from monitor.core.naming import without_suffix, writer_of_events
from monitor.launch.command import output_paths
from monitor.launch.start import JobStart
from monitor.launch.walk import walk
from monitor.parse import ParserConfig
from monitor.parse.file_types import might_be_log, why_no_log
from monitor.sources.handle import FileHandle
from monitor.sources.joining.curves import LoggedValues
from monitor.sources.joining.heads import first_values
from monitor.sources.joining.parts import is_plain
from monitor.sources.pattern import PathPattern
from monitor.sources.position import Position
from monitor.sources.search import LogSearch
from monitor.sources.trackers import mlflow_database
from monitor.sources.trackers.sources import row_source, sources_in

_WALK_SECONDS = 0.25
_HEAD = 4096
_TABLES, _WHOLE = (".csv", ".tsv"), (".json", ".gz")
_MAX_REMEMBERED = 10_000
#: What counts even if the job is not seen to have it open. Free text does not.
_METRICS = re.compile(r"tfevents[^/]*$|/trainer_state\.json$|\.(?:csv|tsv|jsonl|ndjson|wandb)$")
#: Libraries' logs of their own workings, and W&B's copy of the console.
_INTERNAL = re.compile(
    r"/ray/session_|/\.cache/|/wandb/(?:.*/)?(?:logs|files|tmp)/|^/(?:proc|sys)/"
)
_SHARED = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "fuse", "weka", "panfs", "9p")
_TRAINER = re.compile(r"python|torchrun|accelerate|deepspeed|runvitals|pt_main_thread|ray::")


class Beginning(NamedTuple):
    """Where the job's own part of a file begins. What an earlier job left there is not judged."""

    position: Position = Position()
    header: bytes = b""  #: Of a table that the job appends to.


class ChildFiles:
    """A file is the job's if the job has it open for writing, or its name has the job's id.

    Any other new file of metrics needs a *claim*, the closest of any process on this machine: a
    path among the arguments, the folder of an open file, or the working folder. It also needs the
    job's own values, where those can be compared.
    """

    def __init__(self, pid: int, start: JobStart) -> None:
        self._start = start
        self._processes: set[psutil.Process] = set()
        with contextlib.suppress(psutil.Error):  # A short job is over by now.
            self._processes.add(psutil.Process(pid))
        self.pid, self._pids = pid, {pid}
        self._claims, self._other_claims = set(start.paths), set[str]()
        self._others: set[psutil.Process] = set()
        self._known = {psutil.Process(), *psutil.Process().parents()}
        self._given: set[str] = set()  # Or refused for good.
        self._config = functools.cache(ParserConfig.load)

    def search(self, own_values: Callable[[], LoggedValues]) -> dict[str, Beginning]:
        """The files that have not been given before."""
        own_values = functools.cache(own_values)
        opened = self._open_in_job()
        self._note_other_jobs()
        new = set(self._new_files(opened)) - self._given
        if new - opened:
            self._other_claims |= _with_folders(_open_for_writing(self._others))
        found = {}
        for path in sorted(new):
            with contextlib.suppress(OSError):
                is_ours = path in opened or writer_of_events(path) in self._pids
                if (is_ours or self._is_claimed(path, own_values)) and (
                    at := self._beginning(path)
                ):
                    found[path] = at
        self._given.update(found)
        return found

    def _open_in_job(self) -> set[str]:
        self._processes = {process for process in self._processes if process.is_running()}
        descendants: set[psutil.Process] = set()
        for process in sorted(self._processes, key=lambda process: process.pid):
            with contextlib.suppress(psutil.Error):
                if process not in descendants:
                    descendants.update(process.children(recursive=True))
        self._processes |= descendants
        opened = _open_for_writing(self._processes)
        if len(self._pids) + len(self._claims) < _MAX_REMEMBERED:
            self._pids.update(process.pid for process in self._processes)
            self._claims |= _with_folders(opened)
        return opened

    def _note_other_jobs(self) -> None:
        present = set(psutil.process_iter())
        for process in present - self._known - self._processes:
            with contextlib.suppress(psutil.Error, OSError):
                if _may_train(process) and self._processes.isdisjoint(process.parents()):
                    self._others.add(process)
                    if len(self._other_claims) < _MAX_REMEMBERED:
                        self._other_claims |= output_paths(process.cmdline(), process.cwd())
        self._known = present
        self._others &= present

    def _new_files(self, opened: set[str]) -> Iterator[str]:
        since = self._start.at
        changed = set(opened)
        for path, status in walk(self._start.paths, since, _WALK_SECONDS):
            if status.st_mtime < since:
                continue
            if stat.S_ISDIR(status.st_mode):
                with contextlib.suppress(OSError):
                    yield from sources_in(path) or ()
            elif stat.S_ISREG(status.st_mode):
                changed.add(path)
        for path in changed:
            if path.endswith(mlflow_database.SUFFIXES):
                yield from LogSearch(PathPattern(path)).run().files
            elif (path in opened or _METRICS.search(path)) and not _INTERNAL.search(path):
                yield path

    def _is_claimed(self, path: str, own_values: Callable[[], LoggedValues]) -> bool:
        holders = (path, *map(str, Path(path).parents))
        claim = next((it for it in holders if it in self._claims or it in self._other_claims), None)
        if claim is None or claim in self._other_claims or claim == path:
            return claim == path and path not in self._other_claims
        theirs = first_values([path], self._config())
        if (agrees := own_values().agrees(theirs)) is not None:
            self._given |= set() if agrees else {path}
            return agrees
        if own_values().values and not theirs.can_be_compared:
            return False
        # Any job may share the working folder, and one on another machine cannot be seen.
        is_named = not Path(self._start.folder).is_relative_to(claim)
        return is_named or (_is_generic(os.path.relpath(path, claim)) and _is_local(path))

    def _beginning(self, path: str) -> Beginning | None:
        """None for what is not a log, or has not been written since the job began."""
        if rows := row_source(path):
            return Beginning() if rows.extent().mtime_ns / 1e9 >= self._start.at else None
        status = os.stat(path)
        if status.st_mtime < self._start.at or not status.st_size:
            return None
        if any(os.path.samestat(status, ours) for ours in self._start.output):
            return None
        if not might_be_log(os.path.basename(path)):
            return None
        with open(path, "rb") as file:
            if why_no_log(Path(path), head := file.read(_HEAD)):
                return None
            if path.endswith(_WHOLE):
                return Beginning()
            old = self._start.sizes.get(path)
            if old is None and os.stat(os.path.dirname(path)).st_mtime < self._start.at:
                # It is not new, and how long it was is not known.
                file.seek(place := max(status.st_size - _HEAD, 0))
                old = place + file.read(_HEAD).rfind(b"\n") + 1
            elif old == status.st_size:  # It has been written anew.
                return Beginning()
            if not old or os.pread(file.fileno(), 1, old - 1) not in (b"\n", b"\r"):
                return Beginning()
        header = b"".join(head.partition(b"\n")[:2]) if path.endswith(_TABLES) else b""
        return Beginning(_position_at(path, old), header)


def _position_at(path: str, offset: int) -> Position:
    """As if the file had been read up to there."""
    start = max(offset - _HEAD, 0)
    with contextlib.closing(FileHandle(path)) as file:
        return Position(start, start).after(b"", file.read(start, offset - start), file)


def _is_generic(relative: str) -> bool:
    """`lightning_logs/version_0/metrics.csv` is, and `seed2/metrics.csv` is not."""
    return is_plain(without_suffix(relative.partition("/")[0]))


def _is_local(path: str) -> bool:
    mounts = [it for it in psutil.disk_partitions(all=True) if Path(path).is_relative_to(it[1])]
    nearest = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return not (nearest and nearest.fstype.startswith(_SHARED))


def _may_train(process: psutil.Process) -> bool:
    words = [os.path.basename(word) for word in process.cmdline()[:3]]
    if "runvitals" in words[:2]:
        return "run" in words
    return bool(_TRAINER.match(process.name()) or (words and _TRAINER.match(words[0])))


def _open_for_writing(processes: Iterable[psutil.Process]) -> set[str]:
    paths = set[str]()
    for process in processes:
        with contextlib.suppress(psutil.Error, OSError):
            paths.update(file.path for file in process.open_files() if file.mode != "r")
    return paths


def _with_folders(paths: set[str]) -> set[str]:
    return paths | {os.path.dirname(path) for path in paths}
