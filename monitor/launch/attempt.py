"""One start of the job, as the watching process follows it: its files, and its end."""

import math
import threading
import time

from monitor.core.events import JobAlive, JobGone, JobStopped
from monitor.core.naming import is_trainer_state
from monitor.daemon.fleet import Fleet
from monitor.daemon.runs.reading import tick
from monitor.daemon.runs.watched_run import Phase, WatchedRun
from monitor.daemon.threads import in_thread
from monitor.launch.beginning import Beginning
from monitor.launch.files import ChildFiles
from monitor.launch.job_end import JobEnd
from monitor.sources.joining.curves import TELLING, LoggedValues
from monitor.sources.joining.parts import PartKind, kind_of
from monitor.sources.pattern import PathPattern
from monitor.sources.pipe import PipeReader

#: Searches for files are this far apart, or this many times as far as one worked.
_SEARCH_SECONDS, _DELAY_PER_WORK, _MAX_DELAY = 1.0, 100, 30.0
#: A search walks for so long. The last takes longer, since no other will find what it misses.
_WALK_SECONDS, _LAST_WALK_SECONDS = 0.25, 10
#: A last search that takes so long hangs on its file system.
_LAST_SEARCH_SECONDS = 20
#: At the end: for all the output, and for its last lines.
_LAST_READ_SECONDS = (5, 5)
_MAX_FILES = 256
_UNHEARD = "the job's output, since `runvitals run` was killed"


class Attempt:
    """Make it when the job has started. With `replay`, what its files held before is read too."""

    def __init__(
        self, fleet: Fleet, run: WatchedRun, end: JobEnd, files: ChildFiles, replay: bool
    ) -> None:
        self.end = end
        self._fleet, self._run, self._files, self._replay = fleet, run, files, replay
        self._over, self._is_killed = threading.Event(), False
        run.job.is_gone, run.job.own_pid = False, end.pid
        run.observe(JobAlive())
        self._searcher = in_thread(self._search)

    @property
    def is_over(self) -> bool:
        return self._over.is_set()

    def poll(self) -> None:
        """Waits a little. Once the job has ended, its last lines are read, and its end is told."""
        run, ending = self._run, self.end.poll(self._run.observe)
        run.set_fault(_UNHEARD if self.end.is_unheard and not ending else "")
        if not ending:
            return
        run.job.is_gone = True
        self._over.set()
        self._searcher.join(_LAST_SEARCH_SECONDS)
        if self.end.has_exited:
            tick(run)
            self._read_to_end()
        for event in [JobGone()] if self._is_killed else ending:
            run.observe(event)

    def note_killed(self) -> None:
        """We end it, so its exit status says nothing."""
        if not self.is_over:
            self._is_killed = self._run.job.is_gone = True
            self._run.observe(JobStopped(reason="cancelled"))

    def _read_to_end(self) -> None:
        """After a flood of output, its last lines matter most."""
        (pipe,) = (
            each.source for each in self._run.inputs.all if isinstance(each.source, PipeReader)
        )
        for seconds in _LAST_READ_SECONDS:
            deadline = time.monotonic() + seconds
            while (left := deadline - time.monotonic()) > 0:
                has_all = pipe.received >= self.end.output
                if not self._fleet.reading.finish(left, left) and has_all:
                    pipe.hurries = False
                    return
            pipe.hurries = True

    def _search(self) -> None:
        run, is_last = self._run, False
        while not is_last:
            is_last, worked = self.is_over, time.thread_time()
            here = PathPattern(".", self._fleet.loaded.config.exclude)
            seconds = _LAST_WALK_SECONDS if is_last else _WALK_SECONDS
            found = self._files.search(
                seconds, lambda: _own_values(run), lambda it: _must_wait(run, it)
            )
            for path, beginning in found.items():
                if run.phase < Phase.ENDED and not here.excludes(path) and self._make_room():
                    position, header = Beginning() if self._replay else beginning
                    self._fleet.follow(run, path, path, position, header)
            delay = (time.thread_time() - worked) * _DELAY_PER_WORK
            self._over.wait(min(max(delay, _SEARCH_SECONDS), _MAX_DELAY))

    def _make_room(self) -> bool:
        """A long job has a file for each checkpoint, and the latest are those that matter."""
        inputs = self._run.inputs
        states = [each for each in inputs.all if is_trainer_state(each.path)]
        if len(inputs.all) > _MAX_FILES and states:
            self._fleet.drop(self._run, states[0])
        return len(inputs.all) <= _MAX_FILES


def _must_wait(run: WatchedRun, path: str) -> bool:
    """After an error, a copy of the output such as `tee` makes would pass for a new start."""
    has_failed = run.pipeline.reader.records and run.pipeline.evaluator.run.job.errors
    return bool(has_failed) and kind_of(path, False) in (PartKind.LOG, PartKind.TEXT)


def _own_values(run: WatchedRun) -> LoggedValues:
    """What the job is known to have logged."""
    report = run.report(points=True)
    curves = {name: report.signals[name].points or [] for name in TELLING if name in report.signals}
    values = {(name, step): it for name in curves for step, it in curves[name] if math.isfinite(it)}
    return LoggedValues(values, range(min(report.records, 2)))
