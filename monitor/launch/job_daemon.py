"""The daemon of `run`: it watches one job, whose output is its standard input."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable, Collection
from dataclasses import replace
from multiprocessing.connection import Connection

from monitor.config import Config, load_config
from monitor.daemon.console import log
from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.service import Daemon
from monitor.daemon.watched_run import WatchedRun
from monitor.errors import UserError
from monitor.events import JobAlive, JobExited, JobGone, JobStopped
from monitor.launch.files import Beginning, ChildFiles
from monitor.launch.messages import Exited, StopJob, Summary
from monitor.launch.start import JobStart
from monitor.launch.wording import JobConsole, summary
from monitor.tail.pattern import PathPattern

_CHECK_SECONDS = 0.2
#: Searches for files are this far apart, or this many times as far as one worked.
_SEARCH_SECONDS, _DELAY_PER_WORK, _MAX_DELAY = 1.0, 100, 30.0
_LAST_READ_SECONDS = 10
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
        self._began_at = time.time()
        self._listen = load_config(options.config, options.flags).listen
        options = replace(options, flags={**options.flags, "listen": "off"})
        super().__init__(options, queue.SimpleQueue())
        self._stop_on, self._files, self._tell = stop_on, files, tell
        self._stopped_job = False
        self._job_over = threading.Event()
        self._serve()

    def follow(self, connection: Connection, end_input: Callable[[], None]) -> None:
        self._start()
        run = self._piped_run()
        run.job.own_pid = self._files.pid
        run.stored.working_since, run.stored.seen_from_start = self._began_at, True
        run.observe(JobAlive())
        searcher = threading.Thread(target=self._search, args=[run], name="files", daemon=True)
        searcher.start()
        while not connection.poll(_CHECK_SECONDS):
            self._stop_if_called_for(run)
        try:
            run.ending = _ending(connection.recv())
        except (EOFError, OSError):  # `run` itself was killed.
            run.ending = JobGone()
        self._job_over.set()
        searcher.join(2)
        end_input()
        deadline = time.monotonic() + _LAST_READ_SECONDS
        while not (run.ended or self._is_read(run, deadline)):
            if time.monotonic() > deadline:
                log.warning("the last of the job's output was not read in time")
                break
        run.end()
        self._stop()
        self._tell(Summary(summary(run.report())))

    def _is_read(self, run: WatchedRun, deadline: float) -> bool:
        output_ended = any(each.source.ended for each in run.inputs)
        left = deadline - time.monotonic()
        return not self._fleet.reading.finish(left, left) and output_ended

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
                if run.inputs.pipes and run.trouble is not None:
                    return run
            time.sleep(0.01)

    def _search(self, run: WatchedRun) -> None:
        while True:
            is_last, worked = self._job_over.is_set(), time.thread_time()
            here = PathPattern(".", self._fleet.loaded.config.exclude)
            for path, beginning in self._files.search().items():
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

    def _stop_if_called_for(self, run: WatchedRun) -> None:
        if not self._stop_on or self._stopped_job:
            return
        sent = set(run.stored.backfill.sent.values())
        for incident in run.report().incidents:
            is_confirmed = incident.is_alert and not incident.predicted and incident.id in sent
            if is_confirmed and incident.kind in self._stop_on:
                self._stopped_job = True
                self._tell(StopJob(incident.kind))
                run.ending = JobStopped(reason="cancelled")
                self._fleet.reading.remove(run)  # What a job says while it is stopped is no news.
                run.end()
                return


def _ending(exited: Exited) -> JobExited | JobStopped:
    return JobStopped(reason=exited.stopped) if exited.stopped else JobExited(status=exited.status)
