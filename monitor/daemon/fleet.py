"""The runs that are being watched, by name and by file."""

import os
import threading
from collections.abc import Iterable, Set
from dataclasses import dataclass, field

from monitor.core import clock
from monitor.core.naming import holds_errors, is_trainer_state
from monitor.core.redaction import without_tokens
from monitor.core.run_summary import Sweep
from monitor.daemon.job_files import JobFiles
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.runs import ending
from monitor.daemon.runs.inputs import RunInput
from monitor.daemon.runs.reading import poll
from monitor.daemon.runs.restoring import read_again
from monitor.daemon.runs.stored_run import RunRow, StoredRun
from monitor.daemon.runs.watched_run import Phase, Screen, WatchedRun
from monitor.daemon.scheduler import FairScheduler
from monitor.daemon.storage.saver import RunSaver
from monitor.jobs.processes import ProcessScanner
from monitor.notify.notification import CurrentState
from monitor.sources.found_run import FoundRun
from monitor.sources.joining.joiner import as_one
from monitor.sources.position import Position


@dataclass(slots=True)
class IgnoredFile:
    """It is left alone until it changes."""

    mtime_ns: int
    history: int  #: So many of its bytes, if it is followed later.
    is_waiting: bool = False  #: Only for want of room.
    seen_at: float = field(default_factory=clock.now)


class Fleet:
    """Any thread may look at it. Runs come and go only under `lock`."""

    def __init__(self, loaded: LoadedConfig, saver: RunSaver) -> None:
        self.loaded, self.saver = loaded, saver
        self.lock = threading.RLock()
        self.runs: dict[str, WatchedRun] = {}
        self.placeholders: dict[str, WatchedRun] = {}  #: By PATH.
        self.followed: dict[str, WatchedRun] = {}  #: By absolute path.
        self.ignored: dict[str, IgnoredFile] = {}  #: By absolute path.
        self.files, self.processes = JobFiles(), ProcessScanner()
        self.reading: FairScheduler[WatchedRun] = FairScheduler(poll)
        self.sweeps: list[Sweep] = []  #: As they were when runs were last compared.
        self.screens: list[Screen] = []

    def everything(self) -> list[WatchedRun]:
        return [*list(self.runs.values()), *list(self.placeholders.values())]

    def named(self, names: Set[str]) -> list[WatchedRun]:
        """The runs with any of these names, and before them those that have one as an alias."""
        runs = [run for run in self.everything() if not names.isdisjoint(run.identity.names)]
        return sorted(runs, key=lambda run: run.name in names)

    def current_states(self, names: Set[str]) -> dict[str, CurrentState]:
        """By name. An alert keeps the name that it was sent with, which may now be an alias."""
        states = {run: _current_state(run) for run in self.named(names)}
        by_alias = {name: state for run, state in states.items() for name in run.identity.aliases}
        return by_alias | {run.name: state for run, state in states.items()}

    def resume(self, rows: list[tuple[RunRow, StoredRun]]) -> None:
        """Take up the stored runs that are still to be watched, even if their files have moved."""
        rows.sort(key=lambda each: (each[1].is_placeholder, -each[1].written_at))
        with self.loaded.namer.reserving(row.name for row, _ in rows):
            for row, stored in rows:
                # The daemon may have been killed between saving two runs that had exchanged files.
                stored.files = {p: at for p, at in stored.files.items() if p not in self.followed}
                if found := self._place(row.name, stored):
                    config, backfill = self.loaded.run_config(found), stored.backfill
                    run = WatchedRun(config, stored, self.saver, Phase.STORED, row.snapshot)
                    if self.loaded.options.replay and (backfill.withheld or backfill.held):
                        read_again(run, replay=True)
                    self._place_again(run, found)
                    self.add(run)
                else:
                    self.saver.forget(row.name)

    def reconfigure(self, loaded: LoadedConfig) -> None:
        """Runs that the new settings no longer take in are retired."""
        with self.lock, loaded.namer.reserving(self.runs):
            self.loaded = loaded
            for run in self.everything():
                if found := self._place(run.name, run.stored, run.inputs.pipes):
                    self._place_again(run, found)
                else:
                    self.retire(run)

    def add(self, run: WatchedRun, first: bool = False) -> None:
        """It is read `first`, or else after the others that have a backlog."""
        if run.stored.is_placeholder:
            self.placeholders[run.stored.pattern] = run
        else:
            self.runs[run.name] = run
        self.followed.update(dict.fromkeys(run.stored.files, run))
        run.screens = self.screens
        self.reading.add(run, first)

    def remove(self, run: WatchedRun) -> None:
        """Its files stay followed, for the runs that take over."""
        self.reading.remove(run)
        if run.stored.is_placeholder:
            del self.placeholders[run.stored.pattern]
        else:
            del self.runs[run.name]

    def follow(
        self, run: WatchedRun, path: str, name: str, position: Position | None, header: bytes = b""
    ) -> None:
        """Give the run a file. A table that is to be read from its middle needs its `header`."""
        with run.lock:
            if header:
                run.apply(lambda pipeline, now: pipeline.feed(name, header, now))
            run.inputs.add(path, name, position)
            run.mark_changed()
        self.followed[path] = run
        self.ignored.pop(path, None)

    def drop(self, run: WatchedRun, gone: RunInput) -> None:
        with run.lock:
            run.inputs.remove(gone)
            run.apply(lambda pipeline, now: pipeline.close(gone.name, now))
        self._unfollow(gone.path)

    def retire(self, run: WatchedRun) -> None:
        self.remove(run)
        for each in run.inputs.all:
            self._unfollow(each.path)
        ending.retire(run)

    def evict(self, run: WatchedRun) -> None:
        """If its files are written again, what they hold now is history."""
        for path, (_, position) in list(run.stored.files.items()):
            self.ignored[path] = IgnoredFile(position.mtime_ns, position.offset)
        self.retire(run)

    def _unfollow(self, path: str) -> None:
        self.followed.pop(path, None)
        self.files.forget(path)

    def _place_again(self, run: WatchedRun, found: FoundRun) -> None:
        run.reconfigure(self.loaded.run_config(found))
        for each in run.inputs.all:
            if each.path not in found.files and not run.inputs.pipes:
                self.drop(run, each)

    def _place(self, name: str, stored: StoredRun, pipes: Iterable[str] = ()) -> FoundRun | None:
        """Where a known run belongs under the present settings, if it is still the same run."""
        namer = self.loaded.namer
        if stored.is_placeholder:
            pattern = namer.patterns.get(stored.pattern)
            found = namer.placeholder(pattern) if pattern else None
            return found if found and found.identity.name == name else None
        alone = namer.place_again([*stored.files, *pipes], name)
        places = {os.path.abspath(file): place for file, place in alone.items()}
        if found := as_one(places, name):
            self.files.places |= places
            self.files.changed = True
        return found


def _log_priority(path: str) -> tuple[bool, bool]:
    return holds_errors(path), path.endswith(("out", ".log", ".txt"))


def _current_state(run: WatchedRun) -> CurrentState:
    """For a message that is being sent. Values wait until the run has caught up with its log."""
    with run.lock:
        job, invocation = run.job, run.stored.job.invocation
        own = [job.own_pid] if job.own_pid and not job.is_gone else []
        files = [each.path for each in run.inputs.all if each.name not in run.inputs.pipes]
        files = [path for path in files if not is_trainer_state(path)]
        paths = sorted(filter(None, [invocation.output, *files]), key=_log_priority, reverse=True)
        return CurrentState(
            values=run.pipeline.latest_values() if run.has_caught_up else {},
            pids=tuple(dict.fromkeys(own + job.writers.pids())),
            slurm_id=run.stored.job.slurm_id
            or (run.identity.labels.get("job_id") if job.own_pid else None),
            host=invocation.host,
            logs=tuple(map(without_tokens, paths)),
            command=tuple(invocation.command),
        )
