"""The runs that are being watched, by name and by file."""

import os
import threading
from collections.abc import Iterable, Set

from monitor.core.redaction import without_tokens
from monitor.core.run_summary import Sweep
from monitor.daemon.job_files import JobFiles
from monitor.daemon.loaded_config import LoadedConfig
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


class Fleet:
    """Any thread may look at it. Runs come and go only under `lock`."""

    def __init__(self, loaded: LoadedConfig, saver: RunSaver) -> None:
        self.loaded, self.saver = loaded, saver
        self.lock = threading.RLock()
        self.runs: dict[str, WatchedRun] = {}
        self.placeholders: dict[str, WatchedRun] = {}  #: By PATH.
        self.followed: dict[str, WatchedRun] = {}  #: By absolute path.
        self.files, self.processes = JobFiles(), ProcessScanner()
        self.reading: FairScheduler[WatchedRun] = FairScheduler(poll)
        self.sweeps: list[Sweep] = []  #: As they were when runs were last compared.
        self.screen: Screen | None = None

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
        run.screen = self.screen
        self.reading.add(run, first)

    def remove(self, run: WatchedRun) -> None:
        """Its files stay followed, for the runs that take over."""
        self.reading.remove(run)
        if run.stored.is_placeholder:
            del self.placeholders[run.stored.pattern]
        else:
            del self.runs[run.name]

    def drop(self, run: WatchedRun, gone: RunInput) -> None:
        run.drop(gone)
        self._unfollow(gone.path)

    def retire(self, run: WatchedRun) -> None:
        self.remove(run)
        for each in run.inputs:
            self._unfollow(each.path)
        run.retire()

    def _unfollow(self, path: str) -> None:
        self.followed.pop(path, None)
        self.files.forget(path)

    def _place_again(self, run: WatchedRun, found: FoundRun) -> None:
        run.reconfigure(self.loaded.run_config(found))
        for each in run.inputs:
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
    return path.endswith("err"), path.endswith(("out", ".log", ".txt"))


def _current_state(run: WatchedRun) -> CurrentState:
    """For a message that is being sent. Values wait until the run has caught up with its log."""
    with run.lock:
        job = run.job
        own = [job.own_pid] if job.own_pid and not run.ending else []
        files = [each.path for each in run.inputs if each.name not in run.inputs.pipes]
        files = [path for path in files if os.path.basename(path) != "trainer_state.json"]
        paths = sorted(
            filter(None, [job.invocation.output, *files]), key=_log_priority, reverse=True
        )
        return CurrentState(
            values=run.pipeline.latest_values() if run.has_caught_up else {},
            pids=tuple(dict.fromkeys(own + job.writers.pids())),
            slurm_id=job.slurm_id or (run.identity.labels.get("job_id") if job.own_pid else None),
            host=job.invocation.host,
            logs=tuple(map(without_tokens, paths)),
            command=tuple(job.invocation.command),
        )
