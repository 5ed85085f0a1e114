"""All the runs being watched: how they come, and how they go."""

import os
import threading
import time
from collections import Counter

from monitor.core import clock
from monitor.core.formatting import duration
from monitor.core.run_summary import Sweep
from monitor.daemon.admission import FileAdmission, IgnoredFile
from monitor.daemon.console import log, rate_limited_log
from monitor.daemon.inputs import RunInput
from monitor.daemon.job_files import JobFiles
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.path_watcher import DiscoveredFile, PathWatcher
from monitor.daemon.regroup import regroup
from monitor.daemon.saver import RunSaver
from monitor.daemon.scheduler import FairScheduler
from monitor.daemon.state import RunRow
from monitor.daemon.stored_run import StoredRun
from monitor.daemon.watched_run import Screen, WatchedRun, send_all
from monitor.jobs.processes import ProcessScanner
from monitor.sources.found_run import FoundRun
from monitor.sources.joining.joiner import MOST_READINGS, as_one
from monitor.sources.position import Position

#: Seconds after which a read or a search that has not returned is reported.
_HUNG_SECONDS = 15
#: How long a deleted file is waited for.
_GONE_SECONDS = 600
_EVICTIONS_PER_SEARCH = 50
_PRUNE_SECONDS = 600


class Fleet:
    def __init__(self, loaded: LoadedConfig, saver: RunSaver) -> None:
        self.loaded = loaded
        self.runs: dict[str, WatchedRun] = {}
        self.followed: dict[str, WatchedRun] = {}  #: By absolute path.
        self.placeholders: dict[str, WatchedRun] = {}  #: By PATH.
        self.watchers: dict[str, PathWatcher] = {}
        self.reading: FairScheduler[WatchedRun] = FairScheduler()
        self.searching: FairScheduler[PathWatcher] = FairScheduler()
        self.sweeps: list[Sweep] = []  #: As they were when runs were last compared.
        self.processes = ProcessScanner()
        self.screen: Screen = send_all
        self._saver = saver
        self._files = JobFiles()
        self._admission = FileAdmission()
        self._lock = threading.RLock()
        self._counts: Counter[str] = Counter()  # Of runs, by PATH.
        self._prune_at = time.monotonic() + _PRUNE_SECONDS

    def resume(self, rows: list[tuple[RunRow, StoredRun]]) -> None:
        """Take up the stored runs that are still to be watched, even if their files have moved."""
        for row, stored in sorted(
            rows, key=lambda each: (each[1].is_placeholder, -each[1].written_at)
        ):
            # The daemon may have been killed between saving two runs that had exchanged files.
            stored.files = {p: at for p, at in stored.files.items() if p not in self.followed}
            if found := self._place(row.name, stored):
                stored.pattern = found.pattern
                run = self._start(found, stored, row.snapshot)
                if self.loaded.options.replay and (
                    stored.backfill.withheld or stored.backfill.held
                ):
                    run.read_again(replay=True)
                self.followed.update(dict.fromkeys(stored.files, run))
            else:
                self._saver.forget(row.name)
        self.reconfigure(self.loaded)

    def reconfigure(self, loaded: LoadedConfig) -> None:
        with self._lock:
            self.loaded = loaded
            for run in self.everything():
                if found := self._place(run.name, run.stored, run.inputs.pipes):
                    run.stored.pattern = found.pattern
                    run.reconfigure(loaded.run_config(found))
                    for each in run.inputs:
                        if each.path not in found.files and not run.inputs.pipes:
                            self._drop(run, each)
                else:
                    self._retire(run)
            self._files.changed = True
            self._counts = Counter(run.stored.pattern for run in self.runs.values())
            for text in self.watchers.keys() - loaded.namer.patterns.keys():
                self.searching.remove(self.watchers.pop(text))
            for text, pattern in loaded.namer.patterns.items():
                if text not in self.watchers:
                    self.watchers[text] = PathWatcher(pattern, self)
                    self.searching.add(self.watchers[text])

    def everything(self) -> list[WatchedRun]:
        return [*list(self.runs.values()), *list(self.placeholders.values())]

    def add(self, run: WatchedRun, first: bool) -> None:
        if run.stored.is_placeholder:
            self.placeholders[run.stored.pattern] = run
        else:
            self.runs[run.name] = run
            self._counts[run.stored.pattern] += 1
        run.screen = self.screen
        self.reading.add(run, first)

    def remove(self, run: WatchedRun) -> None:
        self.reading.remove(run)
        if run.stored.is_placeholder:
            del self.placeholders[run.stored.pattern]
        else:
            del self.runs[run.name]
            self._counts[run.stored.pattern] -= 1

    def follow(self, run: WatchedRun, path: str) -> None:
        self.followed[path] = run
        run.name_file(path, self._files.places[path].identity.name)

    def on_discovered(self, watcher: PathWatcher, discovered: list[DiscoveredFile]) -> None:
        text, limit = watcher.pattern.text, self.loaded.config.max_runs_per_path
        candidates = self._admission.candidates(watcher, discovered, self.everything(), self.loaded)
        for readings_left in reversed(range(MOST_READINGS if candidates or watcher.rejoins else 0)):
            news = self._files.heads.read(watcher.pattern.root)
            with self._lock:
                self._files.changed |= news
                if self.watchers.get(text) is not watcher or self._join(
                    watcher, candidates, may_wait=readings_left > 0
                ):
                    break
        with self._lock:
            if self.watchers.get(text) is not watcher:
                return
            if candidates or watcher.waiting:
                waiting = self._admission.waiting(watcher)
                self._admission.reconsider(self._next_in(text, waiting))
                recent = time.time() - self.loaded.config.history.older_than_seconds
                if waiting and not watcher.waiting:
                    log.warning("%s: %s", text, _over_limit(len(waiting), limit))
                watcher.waiting = len(waiting)
                in_use = any(ignored.mtime_ns / 1e9 > recent for ignored in waiting.values())
                watcher.limit_problem = (
                    f"{text}: {_over_limit(len(waiting), limit)}" if in_use else ""
                )
            # A run whose file has vanished says so itself.
            vanished = not watcher.matches and self._counts[text] > 0
            errors = [] if vanished else watcher.errors
            if errors and errors[0] != watcher.problem:
                rate_limited_log.warning("%s; still looking", errors[0])
            self._set_problem(watcher, errors[0] if errors else watcher.limit_problem)

    def clean_up(self) -> None:
        """Report what hangs, and let go of what is over."""
        for run in self.reading.hung(_HUNG_SECONDS):
            run.tick(hung=f"{run.report().path}: the file system does not answer")
        with self._lock:
            for watcher in self.searching.hung(_HUNG_SECONDS * 4):
                problem = f"{watcher.pattern.text}: the file system does not answer"
                if problem != watcher.problem:
                    rate_limited_log.warning("%s", problem)
                self._set_problem(watcher, problem)
            with_steps = {
                run.stored.pattern
                for run in self.runs.values()
                if run.has_steps or run.trouble is None
            }
            for run in list(self.runs.values()):
                run.among_logs = run.stored.pattern in with_steps
                self._expire(run)
            if time.monotonic() > self._prune_at:
                self._prune_at = time.monotonic() + _PRUNE_SECONDS
                self._admission.prune(self.watchers.values())

    def _join(
        self, watcher: PathWatcher, candidates: list[tuple[DiscoveredFile, int]], may_wait: bool
    ) -> bool:
        """Bring the runs in line with the evidence. False if files must be looked into first."""
        files, namer = self._files, self.loaded.namer
        if not files.has_seen(open_files := self.processes.latest):
            stored = (each for run in self.runs.values() for each in list(run.stored.files.items()))
            files.see(open_files, {path: at.inode for path, (_, at) in stored})
        if not (candidates or files.changed):
            return True
        places = ((f, namer.place(f.name)) for f, _ in candidates if f.path not in self.followed)
        new = {file.path: alone for file, alone in places if alone}
        runs = files.runs(new)
        if may_wait and files.heads.has_unread:
            return False
        files.changed = False
        regroup(self, runs, self._saver)
        if new and self.loaded.config.processes:
            self.processes.request()
        run_of = {path: found for found in runs for path in found.files if path in new}
        idle = None
        for file, history in candidates:
            if (found := run_of.get(file.path)) is None:
                continue
            name, text = found.identity.name, found.pattern
            if name not in self.runs and self._counts[text] >= self.loaded.config.max_runs_per_path:
                idle = self._idle(text) if idle is None else idle
                if not (
                    older := [
                        run for run in idle if run.stored.written_at < clock.from_wall(file.mtime)
                    ]
                ):
                    self._admission.ignore(file, history, waiting=True)
                    namer.release(new[file.path].identity.name)
                    continue
                idle.remove(run := older[-1])
                if run.in_training:
                    rate_limited_log.info("%s: forgotten, to make room for %s", run.name, name)
                self._evict(run)
            self._admit(found, new[file.path], file, history, watcher.is_first_search)
        return True

    def _admit(
        self, found: FoundRun, alone: FoundRun, file: DiscoveredFile, history: int, at_start: bool
    ) -> None:
        now, name = clock.now(), found.identity.name
        recent = clock.age(file.mtime) <= self.loaded.config.history.send_within_seconds
        run = self.runs.get(name)
        if run is None:
            for text, placeholder in list(self.placeholders.items()):
                if placeholder.name == name:
                    self._set_problem(self.watchers[text], "")
            stored = StoredRun(found.pattern, seen_at=now)
            stored.backfill.release_at = None if history and not recent else 0.0
            run = self._start(found, stored, first=not at_start)
        elif recent and history:
            run.stored.backfill.wake(now, stepped=True)
        run.stored.written_at = max(run.stored.written_at, min(clock.from_wall(file.mtime), now))
        position = Position(history=history, inode=file.inode, mtime_ns=file.mtime_ns)
        run.add(file.path, file.name, None if file.is_stream else position)
        self._files.places[file.path] = alone
        self.follow(run, file.path)
        self._admission.admitted(file)
        self._saver.save_soon(run)  # Were it not known at the next start, it would all be history.

    def _start(
        self, found: FoundRun, stored: StoredRun, snapshot: bytes | None = None, first: bool = False
    ) -> WatchedRun:
        run = WatchedRun(self.loaded.run_config(found), stored, snapshot, self._saver)
        self.add(run, first)
        return run

    def _place(
        self, name: str, stored: StoredRun, pipes: list[str] | None = None
    ) -> FoundRun | None:
        """Where a known run belongs under the present settings, if it is still the same run."""
        namer = self.loaded.namer
        if stored.is_placeholder:
            pattern = namer.patterns.get(stored.pattern)
            found = namer.placeholder(pattern) if pattern else None
            return found if found and found.identity.name == name else None
        places = {
            os.path.abspath(file): alone
            for file in [*stored.files, *(pipes or ())]
            if (alone := namer.place(file, keep=stored.aliases.get(file, name)))
        }
        if found := as_one(places, name):
            self._files.places |= places
        return found

    def _set_problem(self, watcher: PathWatcher, problem: str) -> None:
        """A PATH that cannot be watched is a run of its own, which goes blind like any other."""
        watcher.problem, text = problem, watcher.pattern.text
        run = self.placeholders.get(text)
        if problem and run is None:
            stored = StoredRun(text, seen_at=clock.now(), is_placeholder=True)
            run = self._start(self.loaded.namer.placeholder(watcher.pattern), stored)
        if run:
            run.stored.fault = problem
            if not problem:
                self._retire(run)

    def _idle(self, pattern: str) -> list[WatchedRun]:
        """The runs that may make room for a newer one, with the idlest last.

        One whose silence has been reported has no more to tell, but those that ended go first.
        """
        runs = [
            run
            for run in self.runs.values()
            if run.stored.pattern == pattern and (not run.in_training or run.reported_silent)
        ]
        runs.sort(key=lambda run: (run.in_training, run.stored.written_at))
        return runs[:_EVICTIONS_PER_SEARCH][::-1]

    def _next_in(self, pattern: str, waiting: dict[str, IgnoredFile]) -> list[str]:
        """The waiting files that there is room for, or that are newer than a run that may go."""
        newest = sorted(waiting, key=lambda path: -waiting[path].mtime_ns)
        room = max(self.loaded.config.max_runs_per_path - self._counts[pattern], 0)
        idle = (
            sorted(clock.to_wall(run.stored.written_at) for run in self._idle(pattern))
            if waiting
            else []
        )
        rivals = zip(newest[room:], idle, strict=False)
        return newest[:room] + [path for path, at in rivals if waiting[path].mtime_ns / 1e9 > at]

    def _expire(self, run: WatchedRun) -> None:
        now, silence = time.monotonic(), run.silence
        gone = [e for e in run.inputs if e.gone_since and now - e.gone_since > _GONE_SECONDS]
        is_kept = run.inputs.pipes or run.job.is_alive
        if silence > self.loaded.config.retention_seconds and not is_kept:
            rate_limited_log.info("%s: forgotten, after %s of silence", run.name, duration(silence))
            self._evict(run)
        elif len(gone) < len(run.inputs):
            for each in gone:
                named = sum(other.path not in run.stored.aliases for other in run.inputs)
                if each.path in run.stored.aliases or named > 1:  # The run keeps its name.
                    self._drop(run, each)
        elif not run.in_training:
            self._retire(run)

    def _drop(self, run: WatchedRun, gone: RunInput) -> None:
        alias = run.stored.aliases.get(gone.path)
        run.drop(gone)
        if alias and alias not in run.stored.aliases.values():
            self.loaded.namer.release(alias)
        del self.followed[gone.path]
        self._files.forget(gone.path)

    def _evict(self, run: WatchedRun) -> None:
        for path, (_, position) in run.stored.files.items():
            self._admission.ignore_read(path, position)
        self._retire(run)

    def _retire(self, run: WatchedRun) -> None:
        self.remove(run)
        if not run.stored.is_placeholder:
            for name in {run.name, *run.stored.aliases.values()}:
                self.loaded.namer.release(name)
        for each in run.inputs:
            del self.followed[each.path]
            self._files.forget(each.path)
        run.retire()


def _over_limit(count: int, limit: int) -> str:
    return (
        f"{count:,} matching files are not watched, since the limit is {limit:,} runs; "
        "narrow the path, or raise max_runs_per_path"
    )
