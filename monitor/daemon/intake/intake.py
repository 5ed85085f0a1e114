"""Keeps the fleet in line with what the PATHs match."""

from secrets import token_hex

from monitor.core import clock
from monitor.daemon.console import log, rate_limited_log
from monitor.daemon.fleet import Fleet, IgnoredFile
from monitor.daemon.intake.admission import candidates
from monitor.daemon.intake.expiry import Room, expire
from monitor.daemon.intake.path_watcher import DiscoveredFile, PathWatcher
from monitor.daemon.intake.regroup import regroup
from monitor.daemon.runs.backfill import BackfillFilter
from monitor.daemon.runs.reading import tick
from monitor.daemon.runs.stored_run import StoredRun
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.daemon.scheduler import FairScheduler
from monitor.sources.found_run import FoundRun
from monitor.sources.joining.joiner import MOST_READINGS
from monitor.sources.position import Position

#: Seconds after which a read that has not returned is reported. A search gets four times as long.
_HUNG_SECONDS = 15
#: An ignored file that no search has shown for so long is forgotten.
_MISSING_SECONDS = 86400
_HANGS = "the file system does not answer"


class Intake:
    def __init__(self, fleet: Fleet) -> None:
        self.watchers: dict[str, PathWatcher] = {}  #: By PATH.
        self.searching: FairScheduler[PathWatcher] = FairScheduler(PathWatcher.poll)
        self._fleet = fleet

    def reconfigure(self) -> None:
        """Search the PATHs of the fleet's settings from now on."""
        with self._fleet.lock:
            patterns = self._fleet.loaded.namer.patterns
            for text in self.watchers.keys() - patterns.keys():
                self.searching.remove(self.watchers.pop(text))
            for text, pattern in patterns.items():
                if text not in self.watchers:
                    self.watchers[text] = PathWatcher(pattern, self._fleet.followed, self._found)
                    self.searching.add(self.watchers[text])

    def clean_up(self) -> None:
        """Report what hangs, and let go of what is over."""
        fleet = self._fleet
        for run in fleet.reading.hung(_HUNG_SECONDS):
            tick(run, hung=f"{run.report().path}: {_HANGS}")
        with fleet.lock:
            for watcher in self.searching.hung(_HUNG_SECONDS * 4):
                self._set_problem(watcher, f"{watcher.pattern.text}: {_HANGS}")
            with_steps = {run.stored.pattern for run in fleet.runs.values() if run.may_have_steps}
            for run in list(fleet.runs.values()):
                run.among_logs = run.stored.pattern in with_steps
                expire(fleet, run)

    def _found(self, watcher: PathWatcher, discovered: list[DiscoveredFile]) -> None:
        """Files are looked into outside the lock, since that may hang."""
        fleet, text, histories = self._fleet, watcher.pattern.text, {}
        if discovered:
            with fleet.lock:
                room_after = Room(fleet, text).after()
            histories = candidates(fleet, watcher, discovered, room_after)
        for readings_left in reversed(range(MOST_READINGS)):
            news = fleet.files.heads.read(watcher.pattern.root)
            with fleet.lock:
                fleet.files.changed |= news
                if self.watchers.get(text) is not watcher:
                    return
                if self._join(watcher, histories, may_wait=readings_left > 0):
                    self._report_problems(watcher, discovered)
                    return

    def _join(
        self, watcher: PathWatcher, histories: dict[DiscoveredFile, int], may_wait: bool
    ) -> bool:
        """Bring the runs in line with the evidence. False if files must be looked into first."""
        fleet, files, namer = self._fleet, self._fleet.files, self._fleet.loaded.namer
        if fleet.processes.latest is not files.seen:
            stored = (
                each for run in fleet.runs.values() for each in list(run.stored.files.items())
            )
            files.see(fleet.processes.latest, {path: at.inode for path, (_, at) in stored})
        if not (histories or files.changed):
            return True
        namer.keep_only({*fleet.runs, *(place.identity.name for place in files.places.values())})
        places = ((f, namer.place(f.name)) for f in histories if f.path not in fleet.followed)
        new = {file.path: alone for file, alone in places if alone}
        runs = files.runs(new)
        if may_wait and files.heads.has_unread:
            return False
        files.changed = False
        regroup(fleet, runs)
        if new and fleet.loaded.config.processes:
            fleet.processes.request()
        run_of = {path: found for found in runs for path in found.files if path in new}
        rooms = {text: Room(fleet, text) for text in {f.pattern for f in run_of.values()}}
        for file, history in histories.items():
            if found := run_of.get(file.path):
                name = found.identity.name
                if name in fleet.runs or rooms[found.pattern].take(name, file.mtime):
                    files.places[file.path] = new[file.path]
                    self._admit(found, file, history, watcher.is_first_search)
                else:
                    fleet.ignored[file.path] = IgnoredFile(file.mtime_ns, history, is_waiting=True)
        since = clock.now() - _MISSING_SECONDS
        fleet.ignored = {path: it for path, it in fleet.ignored.items() if it.seen_at > since}
        return True

    def _admit(self, found: FoundRun, file: DiscoveredFile, history: int, at_start: bool) -> None:
        fleet, now, name = self._fleet, clock.now(), found.identity.name
        is_recent = clock.age(file.mtime) <= fleet.loaded.config.history.send_within_seconds
        if (run := fleet.runs.get(name)) is None:
            for text, placeholder in list(fleet.placeholders.items()):
                if placeholder.name == name:
                    self._set_problem(self.watchers[text], "")
            backfill = BackfillFilter(release_at=None if history and not is_recent else 0.0)
            stored = StoredRun(found.pattern, seen_at=now, launch=token_hex(8), backfill=backfill)
            run = WatchedRun(fleet.loaded.run_config(found), stored, fleet.saver)
        position = Position(history=history, inode=file.inode, mtime_ns=file.mtime_ns)
        with run.lock:
            if is_recent and history:
                run.stored.backfill.wake(now, stepped=True)
            run.inputs.note_written(clock.from_wall(file.mtime))
            fleet.follow(run, file.path, file.name, None if file.is_stream else position)
        if name not in fleet.runs:
            fleet.add(run, first=not at_start)
        fleet.saver.save_soon(run)  # Were it not known at the next start, it would all be history.

    def _report_problems(self, watcher: PathWatcher, discovered: list[DiscoveredFile]) -> None:
        text, config = watcher.pattern.text, self._fleet.loaded.config
        ignored = self._fleet.ignored
        waiting = [it for it in discovered if it.path in ignored and ignored[it.path].is_waiting]
        over_limit = (
            f"{text}: {len(waiting):,} matching files are not watched, since the limit is "
            f"{config.max_runs_per_path:,} runs; narrow the path, or raise max_runs_per_path"
        )
        if waiting and not watcher.is_over_limit:
            log.warning("%s", over_limit)
        watcher.is_over_limit = bool(waiting)
        # A run whose file has vanished says so itself.
        has_runs = any(run.stored.pattern == text for run in self._fleet.runs.values())
        if watcher.listing.errors and (watcher.listing.files or not has_runs):
            self._set_problem(watcher, watcher.listing.errors[0])
        elif any(clock.age(file.mtime) < config.history.older_than_seconds for file in waiting):
            self._set_problem(watcher, over_limit, is_said=True)
        else:
            self._set_problem(watcher, "")

    def _set_problem(self, watcher: PathWatcher, problem: str, is_said: bool = False) -> None:
        """A PATH that cannot be watched is a run of its own, which goes blind like any other."""
        fleet, text = self._fleet, watcher.pattern.text
        if problem and problem != watcher.problem and not is_said:
            rate_limited_log.warning("%s; still looking", problem)
        watcher.problem = problem
        if problem and text not in fleet.placeholders:
            config = fleet.loaded.run_config(fleet.loaded.namer.placeholder(watcher.pattern))
            stored = StoredRun(text, seen_at=clock.now(), is_placeholder=True, fault=problem)
            fleet.add(WatchedRun(config, stored, fleet.saver))
        elif run := fleet.placeholders.get(text):
            run.set_fault(problem)
            if not problem:
                fleet.retire(run)
