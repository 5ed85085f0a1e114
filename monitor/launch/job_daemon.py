"""The daemon of `run`: it watches one job, whose output is its standard input."""

import contextlib
import logging
import math
import queue
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from multiprocessing.connection import Connection

from monitor.core import clock
from monitor.core.events import STOP_SIGNALS, Event, JobAlive, JobExited, JobGone, JobStopped
from monitor.daemon.console import log
from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.service import Daemon
from monitor.daemon.watched_run import WatchedRun
from monitor.errors import UserError
from monitor.jobs.exits import ExitWatch
from monitor.jobs.processes import describe, is_gone
from monitor.launch.allocation import Allocation
from monitor.launch.files import Beginning, ChildFiles
from monitor.launch.messages import Exited, StopJob, Summary
from monitor.launch.start import JobStart
from monitor.launch.stop_on import StopOn
from monitor.launch.wording import JobConsole, summary
from monitor.settings.config import Config, load_config
from monitor.sources.joining.curves import TELLING, LoggedValues
from monitor.sources.pattern import PathPattern
from monitor.sources.pipe import PipeReader

_CHECK_SECONDS = 0.2
#: Searches for files are this far apart, or this many times as far as one worked.
_SEARCH_SECONDS, _DELAY_PER_WORK, _MAX_DELAY = 1.0, 100, 30.0
#: At the end: for all the output, for its last lines, and for sending.
_LAST_READ_SECONDS, _SEND_SECONDS = (5, 5), 30
#: A job that ends this soon after SIGINT or SIGTERM was stopped.
_STOP_SECONDS = 120
#: One that Slurm ends gets so long to save a checkpoint. Slurm kills us all after 30 seconds.
_GRACE_SECONDS = 10
_MAX_FILES = 256


def watch_job(
    options: WatchOptions,
    stop_on: Collection[str],
    start: JobStart,
    connection: Connection,
    end_input: Callable[[], None],
) -> None:
    """Standard input stays open until `end_input` is called."""
    sending = threading.Lock()

    def tell(message: str | StopJob | Summary) -> None:
        with sending, contextlib.suppress(OSError):
            connection.send(message)

    logging.getLogger().addHandler(JobConsole(tell))
    log.setLevel(logging.INFO)
    threading.excepthook = lambda fault: log.error("a fault in runvitals", exc_info=fault.exc_value)
    files = ChildFiles(connection.recv().pid, start)
    JobDaemon(options, stop_on, files, tell).follow(connection, end_input)


class JobDaemon(Daemon):
    def __init__(
        self,
        options: WatchOptions,
        stop_on: Collection[str],
        files: ChildFiles,
        tell: Callable[[str | StopJob | Summary], None],
    ) -> None:
        self._began_at, self._process = time.time(), describe(files.pid)
        self._exit = ExitWatch(self._process) if self._process else None
        self._listen = load_config(options.config, options.flags).listen
        options = replace(options, flags={**options.flags, "listen": "off"})
        super().__init__(options, queue.SimpleQueue())
        self._stop_on, self._files, self._tell = StopOn(stop_on), files, tell
        self._job_over = threading.Event()
        self._serve()

    def follow(self, connection: Connection, end_input: Callable[[], None]) -> None:
        self._fleet.screen = self._stop_on.screen
        self._start()
        run = self._piped_run()
        run.job.own_pid = self._files.pid
        run.stored.working_since, run.stored.seen_from_start = clock.from_wall(self._began_at), True
        run.observe(JobAlive())
        searcher = threading.Thread(target=self._search, args=[run], name="files", daemon=True)
        searcher.start()
        run.ending, has_exited = self._await_end(connection, run)
        self._job_over.set()
        searcher.join(2)
        if has_exited:
            end_input()
            self._read_to_end(run)
        self._fleet.reading.remove(run)
        run.end()
        if self._stop_on.kind:
            self._tell(StopJob(self._stop_on.kind))
        self._stop(_SEND_SECONDS)
        self._tell(Summary(summary(run.report())))

    def _await_end(self, connection: Connection, run: WatchedRun) -> tuple[list[Event], bool]:
        """How the job ends, and whether all its output has come."""
        allocation = Allocation(self._fleet.loaded.config.slurm)
        stop: list[Event] = []
        by_slurm: list[Event] = []
        asked_at = 0.0
        while not self._stop_on.kind:
            waited = time.monotonic() - asked_at
            if not connection.poll(_CHECK_SECONDS):
                if (
                    ending := (by_slurm if waited > _GRACE_SECONDS else [])
                    or allocation.time_limit()
                ):
                    return ending, False
                continue
            try:
                message = connection.recv()
            except (EOFError, OSError):
                return self._outlive_run(run), True
            if isinstance(message, Exited):
                stop = stop if waited < _STOP_SECONDS else []
                return [*stop, *by_slurm, JobExited(status=message.status)], True
            asked_at, stop = time.monotonic(), [JobStopped(reason=STOP_SIGNALS[message.number])]
            run.observe(stop[0])
            by_slurm = by_slurm or allocation.ending()
        return [JobStopped(reason="cancelled"), JobGone()], False

    def _outlive_run(self, run: WatchedRun) -> list[Event]:
        """`run` itself was killed. The job's output is lost to us, but its end is not."""
        run.stored.fault = "the job's output, since `runvitals run` was killed"
        while self._process and not is_gone(self._process):
            time.sleep(_CHECK_SECONDS)
        status = self._exit.status() if self._exit else None
        run.stored.fault = ""
        run.tick()
        return [JobGone() if status is None else JobExited(status=status)]

    def _read_to_end(self, run: WatchedRun) -> None:
        """After a flood of output, its last lines matter most."""
        for seconds in _LAST_READ_SECONDS:
            deadline = time.monotonic() + seconds
            while not run.ended and (left := deadline - time.monotonic()) > 0:
                output_ended = any(each.source.ended for each in run.inputs)
                if not self._fleet.reading.finish(left, left) and output_ended:
                    return
            for each in run.inputs:
                if isinstance(each.source, PipeReader):
                    each.source.hurry()

    def _serve(self) -> None:
        """Another job may have the port, and then any free one will do."""
        if self._listen == "off":
            return
        from monitor.serve.server import Server

        token = self._fleet.loaded.token
        try:
            self._server = Server(self._listen, self._view, token)
        except UserError as error:
            if self._listen != Config.model_fields["listen"].default:
                log.warning("%s", str(error).partition(";")[0] + "; using a free local port")
            with contextlib.suppress(UserError):
                self._server = Server("127.0.0.1:0", self._view, token)

    def _log_startup(self, loaded: LoadedConfig) -> None:
        names = ", ".join(receiver.name for receiver in loaded.config.receivers)
        parts = [
            f"alerts go to {names}" if names else "no receiver is set, so alerts show only here"
        ]
        if self._server:
            parts.append(f"status page and metrics: http://{self._server.address}")
        self._tell("; ".join(parts))

    def _piped_run(self) -> WatchedRun:
        while True:
            for run in self._fleet.everything():
                if run.inputs.pipes and run.is_loaded:
                    return run
            time.sleep(0.01)

    def _search(self, run: WatchedRun) -> None:
        while True:
            is_last, worked = self._job_over.is_set(), time.thread_time()
            here = PathPattern(".", self._fleet.loaded.config.exclude)
            for path, beginning in self._files.search(lambda: _own_values(run)).items():
                if len(run.inputs) <= _MAX_FILES and not (run.ended or here.excludes(path)):
                    position, header = Beginning() if self._options.replay else beginning
                    if header:
                        run.give_header(path, header)
                    self._fleet.followed[path] = run
                    run.add(path, path, position)
            if is_last:
                return
            delay = (time.thread_time() - worked) * _DELAY_PER_WORK
            self._job_over.wait(min(max(delay, _SEARCH_SECONDS), _MAX_DELAY))


def _own_values(run: WatchedRun) -> LoggedValues:
    """What the job is known to have logged."""
    report = run.report(points=True)
    curves = {name: report.signals[name].points or [] for name in TELLING if name in report.signals}
    values = {(name, step): it for name in curves for step, it in curves[name] if math.isfinite(it)}
    return LoggedValues(values, range(min(report.records, 2)))
