"""Finding the files that the job writes, and no other job's."""

import contextlib
import functools
import os
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

from monitor.core.naming import without_suffix, writer_of_events
from monitor.jobs.processes import scan
from monitor.launch.beginning import Beginning, beginning
from monitor.launch.command import output_paths
from monitor.launch.members import Members
from monitor.launch.start import JobStart
from monitor.launch.walk import walk
from monitor.sources.joining.curves import LoggedValues
from monitor.sources.joining.heads import first_values
from monitor.sources.joining.parts import is_plain
from monitor.sources.pattern import PathPattern
from monitor.sources.search import LogSearch
from monitor.sources.trackers import mlflow_database
from monitor.sources.trackers.sources import sources_in

_MAX_CLAIMS = 10_000
#: What counts even if the job is not seen to have it open. Free text does not.
_METRICS = re.compile(r"tfevents[^/]*$|/trainer_state\.json$|\.(?:csv|tsv|jsonl|ndjson|wandb)$")
#: Libraries' logs of their own workings, and W&B's copy of the console.
_INTERNAL = re.compile(r"/ray/session_|/\.cache/|/wandb/(?:.*/)?(?:logs|files|tmp)/")
#: The parts of a path that a library has named.
_BY_LIBRARY = re.compile(
    r"\b(?:version_|checkpoint-)\d+/|\b(?:mlruns|mlflow\.db|wandb/|events\.).*"
)
_SHARED = ("nfs", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb", "fuse", "weka", "panfs", "9p")
_TRAINER = re.compile(r"python|torchrun|accelerate|deepspeed|runvitals|pt_main_thread|ray::")


class ChildFiles:
    """A file is the job's if the job has it open for writing, or its name has the job's id.

    Any other new file of metrics needs a *claim*, the closest of any process on this machine: a
    path among the arguments, the folder of an open file, or the working folder. It also needs the
    job's own values, where those can be compared.
    """

    def __init__(self, members: Members, start: JobStart) -> None:
        self._members, self._start = members, start
        self._claims, self._other_claims = set(start.paths), set[str]()
        self._trainers: set[int] = set()  # Other jobs' processes.
        self._settled: set[str] = set()  # Given, or refused for good.

    def search(
        self,
        seconds: float,
        own_values: Callable[[], LoggedValues],
        must_wait: Callable[[str], bool],
    ) -> dict[str, Beginning]:
        """The files that have not been given before, but for those that `must_wait`."""
        # Before the writers are looked for, or a file that is opened in between would have none.
        walked = list(walk(self._start.paths, self._start.at, seconds))
        own_values, opened, found = functools.cache(own_values), self._note_claims(), {}
        for path in sorted(set(self._new_files(walked, opened)) - self._settled):
            with contextlib.suppress(OSError):
                is_ours = path in opened or writer_of_events(path) in self._members.pids
                is_ours = is_ours or self._is_claimed(path, own_values)
                if is_ours and not must_wait(path) and (at := beginning(path, self._start)):
                    found[path] = at
        self._settled.update(found)
        return found

    def _note_claims(self) -> set[str]:
        """Gives the files that the job has open."""
        writers, opened, others = scan().all, set[str](), set[str]()
        for process in self._members.update():
            with contextlib.suppress(psutil.Error, OSError):
                if _may_train(process):
                    self._trainers.add(process.pid)
                    others |= output_paths(process.cmdline(), process.cwd())
        for writer in writers:
            (opened if writer.process.pid in self._members.pids else others).add(writer.path)
            if writer.process.pid in self._trainers:
                others.add(os.path.dirname(writer.path))
        if len(self._claims) + len(self._other_claims) < _MAX_CLAIMS:
            self._claims |= opened | set(map(os.path.dirname, opened))
            self._other_claims |= others
        return opened

    def _new_files(
        self, walked: list[tuple[str, os.stat_result]], opened: set[str]
    ) -> Iterator[str]:
        changed, since = set(opened), self._start.at
        for path, status in walked:
            if status.st_mtime >= since and stat.S_ISREG(status.st_mode):
                changed.add(path)
            elif status.st_mtime >= since and stat.S_ISDIR(status.st_mode):
                with contextlib.suppress(OSError):
                    yield from sources_in(path) or ()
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
        theirs = first_values([path])
        if (agrees := own_values().agrees(theirs)) is not None:
            self._settled |= set() if agrees else {path}
            return agrees
        if own_values().values and not theirs.can_be_compared:
            return False
        # Any job may share the other folders, and one on another machine cannot be seen.
        is_named = claim in self._start.paths and not Path(self._start.folder).is_relative_to(claim)
        return is_named or (_is_generic(os.path.relpath(path, claim)) and _is_local(path))


def _is_generic(relative: str) -> bool:
    """`lightning_logs/version_0/metrics.csv` is; `logs/adam.csv` and `run2/metrics.csv` are not."""
    chosen = without_suffix(_BY_LIBRARY.sub("", relative))
    return is_plain(chosen) and not any(map(str.isdigit, chosen))


def _is_local(path: str) -> bool:
    mounts = [it for it in psutil.disk_partitions(all=True) if Path(path).is_relative_to(it[1])]
    nearest = max(mounts, key=lambda mount: len(mount.mountpoint), default=None)
    return not (nearest and nearest.fstype.startswith(_SHARED))


def _may_train(process: psutil.Process) -> bool:
    words = [os.path.basename(word) for word in process.cmdline()[:3]]
    if "runvitals" in words[:2]:
        return "run" in words
    return bool(_TRAINER.match(process.name()) or (words and _TRAINER.match(words[0])))
