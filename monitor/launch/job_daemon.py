"""The daemon of `run`: it watches one job, whose output is its standard input."""

import contextlib
import logging
import math
import os
import queue
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from multiprocessing.connection import Connection

from monitor.core import clock
from monitor.core.events import JobAlive, JobGone, JobStopped
from monitor.daemon.console import log
from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.runs.finish import FinishNotice
from monitor.daemon.runs.watched_run import Phase, WatchedRun
from monitor.daemon.service import Daemon
from monitor.errors import UserError
from monitor.launch.beginning import Beginning
from monitor.launch.files import ChildFiles
from monitor.launch.job_end import JobEnd
from monitor.launch.members import GRACE_SECONDS, MARK, Members
from monitor.launch.start import JobStart
from monitor.launch.stop_on import StopOn
from monitor.launch.wording import JobConsole, summary
from monitor.settings.config import Config, load_config
from monitor.sources.joining.curves import TELLING, LoggedValues
from monitor.sources.pattern import PathPattern
from monitor.sources.pipe import PipeReader

#: Searches for files are this far apart, or this many times as far as one worked.
_SEARCH_SECONDS, _DELAY_PER_WORK, _MAX_DELAY = 1.0, 100, 30.0
#: At the end: for all the output, for its last lines, and for sending.
_LAST_READ_SECONDS, _SEND_SECONDS = (5, 5), 30
_MAX_FILES = 256
_KILLED = [JobStopped(reason="cancelled"), JobGone()]
_UNHEARD = "the job's output, since `runvitals run` was killed"


def watch_job(
    options: WatchOptions,
    stop_on: Collection[str],
    start: JobStart,
    connection: Connection,
    end_input: Callable[[], None],
) -> None:
    """Standard input stays open until `end_input` is called."""
    sending = threading.Lock()

    def tell(message: str | None) -> None:
        with sending, contextlib.suppress(OSError):
            connection.send(message)

    logging.getLogger().addHandler(JobConsole(tell))
    log.setLevel(logging.INFO)
    threading.excepthook = lambda fault: log.error("a fault in runvitals", exc_info=fault.exc_value)
    pid = connection.recv()
    config = load_config(options.config, options.flags)
    end = JobEnd(pid, connection, config.slurm)
    daemon = JobDaemon(options, config.listen, tell)
    daemon.follow(Members(pid, start.mark), start, end, StopOn(stop_on), end_input)
    tell(None)


class JobDaemon(Daemon):
    def __init__(self, options: WatchOptions, listen: str, tell: Callable[[str], None]) -> None:
        options = replace(options, flags={**options.flags, "listen": "off"})
        super().__init__(options, queue.SimpleQueue())
        self._tell, self._job_over = tell, threading.Event()
        if listen != "off":
            self._serve(listen)

    def follow(
        self,
        members: Members,
        start: JobStart,
        end: JobEnd,
        stop_on: StopOn,
        end_input: Callable[[], None],
    ) -> None:
        inspector = self._view.inspector
        self._fleet.screen = lambda run, news: inspector.screen(run, stop_on.screen(run, news))
        self._start()
        run = self._piped_run()
        run.job.started(members.first, start.invocation)
        run.job.own_variables = {MARK: start.mark}
        run.job.own_slurm_id = os.environ.get("SLURM_JOB_ID", "")
        run.stored.finish = FinishNotice(clock.from_wall(start.at), seen_from_start=True)
        run.observe(JobAlive())
        files = ChildFiles(members, start)
        searcher = threading.Thread(target=self._search, args=[run, files], daemon=True)
        searcher.start()
        while not run.ending:
            run.ending = _KILLED if stop_on.kind else end.poll(run.observe)
            run.set_fault(_UNHEARD if end.is_unheard and not run.ending else "")
        self._job_over.set()
        searcher.join(2)
        if end.has_exited:
            run.tick()
            end_input()
            self._read_to_end(run)
        inspector.wait()
        self._fleet.reading.remove(run)
        run.end()
        if stop_on.kind:
            how = f"SIGTERM now, and SIGKILL after {GRACE_SECONDS} s"
            self._tell(f"stopping the job on {stop_on.kind}: {how}")
            members.stop()
        self._stop(_SEND_SECONDS)
        for line in summary(run.report()):
            self._tell(line)

    def _read_to_end(self, run: WatchedRun) -> None:
        """After a flood of output, its last lines matter most."""
        for seconds in _LAST_READ_SECONDS:
            deadline = time.monotonic() + seconds
            while run.phase < Phase.ENDED and (left := deadline - time.monotonic()) > 0:
                output_ended = any(each.source.ended for each in run.inputs)
                if not self._fleet.reading.finish(left, left) and output_ended:
                    return
            for each in run.inputs:
                if isinstance(each.source, PipeReader):
                    each.source.hurry()

    def _serve(self, listen: str) -> None:
        """Another job may have the port, and then any free one will do."""
        from monitor.serve.server import Server

        token = self._fleet.loaded.token
        try:
            self._server = Server(listen, self._view, token)
        except UserError as error:
            if listen != Config.model_fields["listen"].default:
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
                if run.inputs.pipes:
                    return run
            time.sleep(0.01)

    def _search(self, run: WatchedRun, files: ChildFiles) -> None:
        is_last = False
        while not is_last:
            is_last, worked = self._job_over.is_set(), time.thread_time()
            here = PathPattern(".", self._fleet.loaded.config.exclude)
            for path, beginning in files.search(lambda: _own_values(run)).items():
                has_room = len(run.inputs) <= _MAX_FILES and run.phase < Phase.ENDED
                if has_room and not here.excludes(path):
                    position, header = Beginning() if self._options.replay else beginning
                    self._fleet.followed[path] = run
                    run.add(path, path, position, header)
            delay = (time.thread_time() - worked) * _DELAY_PER_WORK
            self._job_over.wait(min(max(delay, _SEARCH_SECONDS), _MAX_DELAY))


def _own_values(run: WatchedRun) -> LoggedValues:
    """What the job is known to have logged."""
    report = run.report(points=True)
    curves = {name: report.signals[name].points or [] for name in TELLING if name in report.signals}
    values = {(name, step): it for name in curves for step, it in curves[name] if math.isfinite(it)}
    return LoggedValues(values, range(min(report.records, 2)))
