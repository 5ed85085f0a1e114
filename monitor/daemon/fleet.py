"""All the runs being watched: how they come, and how they go."""

import threading
import time
from collections import Counter

from monitor.daemon.admission import Admission
from monitor.daemon.console import log, rate_limited_log
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.path_watcher import DiscoveredFile, PathWatcher
from monitor.daemon.saver import Saver
from monitor.daemon.scheduler import FairScheduler
from monitor.daemon.stored_run import StoredRun
from monitor.daemon.watched_run import WatchedRun
from monitor.formatting import duration
from monitor.state import RunRow
from monitor.tail.discover import FoundRun
from monitor.tail.position import Position

#: Seconds after which a read or a search that has not returned is reported.
_HUNG_SECONDS = 15
#: How long a deleted file is waited for.
_GONE_SECONDS = 600
_EVICTIONS_PER_SEARCH = 50
_PRUNE_SECONDS = 600


class Fleet:
    def __init__(self, setup: LoadedConfig, saver: Saver) -> None:
        self.setup = setup
        self.runs: dict[str, WatchedRun] = {}
        self.followed: dict[str, WatchedRun] = {}  #: By absolute path.
        self.stand_ins: dict[str, WatchedRun] = {}  #: By PATH.
        self.lookouts: dict[str, PathWatcher] = {}
        self.reading: FairScheduler[WatchedRun] = FairScheduler()
        self.searching: FairScheduler[PathWatcher] = FairScheduler()
        self._saver = saver
        self._admission = Admission()
        self._lock = threading.RLock()
        self._counts: Counter[str] = Counter()  # Of runs, by PATH.
        self._prune_at = time.monotonic() + _PRUNE_SECONDS

    def resume(self, stored: list[tuple[RunRow, StoredRun]]) -> None:
        """Take up the stored runs that are still to be watched, even if their files have moved."""
        for row, record in sorted(stored, key=lambda each: (each[1].stand_in, -each[1].written_at)):
            if found := self._place(row.name, record):
                record.pattern = found.pattern
                run = self._start(found, record, row.snapshot)
                if self.setup.options.replay and (record.gate.withheld or record.gate.held):
                    run.read_again(replay=True)
                self.followed.update(dict.fromkeys(record.files, run))
            else:
                self._saver.forget(row.name)
        self.reconfigure(self.setup)

    def reconfigure(self, setup: LoadedConfig) -> None:
        with self._lock:
            self.setup = setup
            for run in self.everything():
                if found := self._place(run.name, run.record, run.inputs.pipes):
                    run.record.pattern = found.pattern
                    run.assign(setup.assign(found))
                else:
                    self._retire(run)
            self._counts = Counter(run.record.pattern for run in self.runs.values())
            for text in self.lookouts.keys() - setup.namer.patterns.keys():
                self.searching.remove(self.lookouts.pop(text))
            for text, pattern in setup.namer.patterns.items():
                if text not in self.lookouts:
                    self.lookouts[text] = PathWatcher(pattern, self)
                    self.searching.add(self.lookouts[text])

    def everything(self) -> list[WatchedRun]:
        return [*list(self.runs.values()), *list(self.stand_ins.values())]

    def take_in(self, lookout: PathWatcher, sightings: list[DiscoveredFile]) -> None:
        text, limit = lookout.pattern.text, self.setup.config.max_runs_per_path
        candidates = self._admission.candidates(lookout, sightings, self.everything(), self.setup)
        with self._lock:
            if self.lookouts.get(text) is not lookout:
                return
            if candidates or lookout.waiting:
                self._admit_all(lookout, candidates)
                waiting = self._admission.waiting(lookout)
                room = max(limit - self._counts[text], 0)
                self._admission.reconsider(
                    sorted(waiting, key=lambda p: -waiting[p].mtime_ns)[:room]
                )
                recent = time.time() - self.setup.config.history.older_than_seconds
                if waiting and not lookout.waiting:
                    log.warning("%s: %s", text, _over_limit(len(waiting), limit))
                lookout.waiting = len(waiting)
                in_use = any(shelved.mtime_ns / 1e9 > recent for shelved in waiting.values())
                lookout.crowded = f"{text}: {_over_limit(len(waiting), limit)}" if in_use else ""
            # A run whose file has vanished says so itself.
            vanished = not lookout.matches and self._counts[text] > 0
            errors = [] if vanished else lookout.errors
            if errors and errors[0] != lookout.problem:
                rate_limited_log.warning("%s; still looking", errors[0])
            self._set_problem(lookout, errors[0] if errors else lookout.crowded)

    def tidy(self) -> None:
        """Report what hangs, and let go of what is over."""
        now = time.time()
        for run in self.reading.hung(_HUNG_SECONDS):
            run.tick(now, hung=f"{run.report().path}: the file system does not answer")
        with self._lock:
            for lookout in self.searching.hung(_HUNG_SECONDS * 4):
                problem = f"{lookout.pattern.text}: the file system does not answer"
                if problem != lookout.problem:
                    rate_limited_log.warning("%s", problem)
                self._set_problem(lookout, problem)
            fruitful = {run.record.pattern for run in self.runs.values() if run.has_steps}
            for run in list(self.runs.values()):
                run.among_logs = run.record.pattern in fruitful
                self._expire(run, now)
            if time.monotonic() > self._prune_at:
                self._prune_at = time.monotonic() + _PRUNE_SECONDS
                self._admission.prune(self.lookouts.values())

    def _admit_all(
        self, lookout: PathWatcher, candidates: list[tuple[DiscoveredFile, int]]
    ) -> None:
        namer, idle = self.setup.namer, None
        for seen, history in candidates:
            found = None if seen.path in self.followed else namer.place(seen.name)
            if found is None:
                continue
            name, text = found.identity.name, found.pattern
            if name not in self.runs and self._counts[text] >= self.setup.config.max_runs_per_path:
                idle = self._idle(text) if idle is None else idle
                if not idle or idle[-1].record.written_at >= seen.mtime:
                    self._admission.shelve(seen, history, waiting=True)
                    namer.release(name)
                    continue
                self._shelve(idle.pop())
            self._admit(found, seen, history, lookout.first)

    def _admit(self, found: FoundRun, seen: DiscoveredFile, history: int, at_start: bool) -> None:
        now, name = time.time(), found.identity.name
        recent = now - seen.mtime <= self.setup.config.history.send_within_seconds
        run = self.runs.get(name)
        if run is None:
            for text, stand_in in list(self.stand_ins.items()):
                if stand_in.name == name:
                    self._set_problem(self.lookouts[text], "")
            record = StoredRun(found.pattern, seen_at=now)
            record.gate.release_at = None if history and not recent else 0.0
            run = self._start(found, record, first=not at_start)
        elif recent and history:
            run.record.gate.wake(now, stepped=True)
        run.record.written_at = max(run.record.written_at, min(seen.mtime, now))
        position = Position(history=history, inode=seen.inode, mtime_ns=seen.mtime_ns)
        run.add(seen.path, seen.name, None if seen.is_stream else position)
        self.followed[seen.path] = run
        self._admission.admitted(seen)
        if not history:  # Were it not known after a crash, it would be taken for history.
            self._saver.hurry(run)

    def _start(
        self, found: FoundRun, record: StoredRun, snapshot: bytes | None = None, first: bool = False
    ) -> WatchedRun:
        run = WatchedRun(self.setup.assign(found), record, snapshot, self._saver.hurry)
        if record.stand_in:
            self.stand_ins[found.pattern] = run
        else:
            self.runs[run.name] = run
            self._counts[found.pattern] += 1
        self.reading.add(run, first)
        return run

    def _place(
        self, name: str, record: StoredRun, pipes: list[str] | None = None
    ) -> FoundRun | None:
        """Where a known run belongs under the present settings, if it is still the same run."""
        namer = self.setup.namer
        if record.stand_in:
            pattern = namer.patterns.get(record.pattern)
            places = [pattern and namer.stand_in(pattern)]
        else:
            places = [namer.place(file, keep=name) for file in [*record.files, *(pipes or ())]]
        return next((found for found in places if found and found.identity.name == name), None)

    def _set_problem(self, lookout: PathWatcher, problem: str) -> None:
        """A PATH that cannot be watched is a run of its own, which goes blind like any other."""
        lookout.problem, text = problem, lookout.pattern.text
        run = self.stand_ins.get(text)
        if problem and run is None:
            record = StoredRun(text, seen_at=time.time(), stand_in=True)
            run = self._start(self.setup.namer.stand_in(lookout.pattern), record)
        if run:
            run.record.fault = problem
            if not problem:
                self._retire(run)

    def _idle(self, pattern: str) -> list[WatchedRun]:
        """The runs that may make room for a newer one, with the idlest last."""
        runs = [r for r in self.runs.values() if r.record.pattern == pattern and not r.in_training]
        runs.sort(key=lambda run: run.record.written_at)
        return runs[:_EVICTIONS_PER_SEARCH][::-1]

    def _expire(self, run: WatchedRun, now: float) -> None:
        gone = [e for e in run.inputs if e.gone_since and now - e.gone_since > _GONE_SECONDS]
        silence = now - max(run.record.written_at, run.record.seen_at)
        if silence > self.setup.config.retention_seconds and not run.inputs.pipes:
            rate_limited_log.info("%s: forgotten, after %s of silence", run.name, duration(silence))
            self._shelve(run)
        elif len(gone) < len(run.inputs):
            for each in gone:
                run.drop(each)
                del self.followed[each.path]
        elif not run.in_training:
            self._retire(run)

    def _shelve(self, run: WatchedRun) -> None:
        for path, (_, position) in run.record.files.items():
            self._admission.shelve_read(path, position)
        self._retire(run)

    def _retire(self, run: WatchedRun) -> None:
        self.reading.remove(run)
        if run.record.stand_in:
            del self.stand_ins[run.record.pattern]
        else:
            del self.runs[run.name]
            self._counts[run.record.pattern] -= 1
            self.setup.namer.release(run.name)
        for each in run.inputs:
            del self.followed[each.path]
        run.retire()


def _over_limit(count: int, limit: int) -> str:
    return (
        f"{count:,} matching files are not watched, since the limit is {limit:,} runs; "
        "narrow the path, or raise max_runs_per_path"
    )
