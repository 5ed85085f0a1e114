"""The daemon of `run`: it watches one job, whose output is its standard input."""

import contextlib
import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Set
from dataclasses import replace
from multiprocessing.connection import Connection

from monitor.core import clock
from monitor.core.redaction import redact_command
from monitor.daemon.console import log
from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.runs.finish import FinishNotice
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.daemon.service import Daemon
from monitor.errors import UserError
from monitor.launch.attempt import Attempt
from monitor.launch.files import ChildFiles
from monitor.launch.job_end import JobEnd
from monitor.launch.members import GRACE_SECONDS, MARK, Members
from monitor.launch.messages import CalledOff, Restart
from monitor.launch.restarts import Restarts
from monitor.launch.start import JobStart
from monitor.launch.stop_on import StopOn
from monitor.launch.wording import JobConsole, summary
from monitor.settings.config import Config, load_config

_SEND_SECONDS = 30
#: What has been killed gets so long to go, as it frees its memory.
_GONE_SECONDS = 20


def watch_job(
    options: WatchOptions,
    stop_on: Set[str],
    restarts: Restarts,
    start: JobStart,
    connection: Connection,
) -> None:
    sending = threading.Lock()

    def tell(message: str | Restart | None) -> None:
        with sending, contextlib.suppress(OSError):
            connection.send(message)

    logging.getLogger().addHandler(JobConsole(tell))
    log.setLevel(logging.INFO)
    threading.excepthook = lambda fault: log.error("a fault in runvitals", exc_info=fault.exc_value)
    pid, members = connection.recv(), Members(start.mark)
    config = load_config(options.config, options.flags)
    members.add(pid)
    end = JobEnd(pid, connection, config.slurm)
    daemon = JobDaemon(options, config.listen, tell)
    daemon.follow(members, start, end, StopOn(stop_on - restarts.kinds), restarts)
    tell(None)


class JobDaemon(Daemon):
    def __init__(
        self, options: WatchOptions, listen: str, tell: Callable[[str | Restart], None]
    ) -> None:
        options = replace(options, flags={**options.flags, "listen": "off"})
        super().__init__(options, queue.SimpleQueue())
        self._tell = tell
        if listen != "off":
            self._serve(listen)

    def follow(
        self, members: Members, start: JobStart, end: JobEnd, stop_on: StopOn, restarts: Restarts
    ) -> None:
        inspector = self._view.inspector
        self._fleet.screen = lambda run, changes: inspector.screen(
            run, restarts.screen(run, stop_on.screen(run, changes))
        )
        self._start()
        run = self._piped_run()
        resume_with = redact_command(restarts.resume_with)
        run.job.started(end.pid, start.invocation._replace(resume_with=resume_with))
        run.job.own_variables = {MARK: start.mark}
        run.job.own_slurm_id = os.environ.get("SLURM_JOB_ID", "")
        run.stored.finish = FinishNotice(clock.from_wall(start.at), seen_from_start=True)
        files, replay = ChildFiles(members, start), self._options.replay
        attempt = Attempt(self._fleet, run, end, files, replay)
        with run.lock:
            run.pipeline.timeline.note_start(clock.from_wall(start.at))
        while not (attempt.is_over or stop_on.kind or restarts.has_given_up):
            attempt.poll()
            if not restarts.is_due(attempt.is_over):
                continue
            inspector.wait()
            may_restart = attempt.end.is_wanted and not stop_on.kind
            if not (restart := restarts.decide(run, attempt.is_over, may_restart, self._tell)):
                continue
            answer = self._restart(run, restart, attempt, members)
            if isinstance(answer, CalledOff):
                restarts.call_off(run, answer, self._tell)
                break
            members.add(answer)
            attempt = Attempt(self._fleet, run, attempt.end.next(answer), files, replay)
            restarts.note_started(run)
            self._fleet.reading.add(run)
        restarts.close(run)
        inspector.wait()
        attempt.note_killed()
        self._fleet.reading.remove(run)
        run.end()
        if stop_on.kind or restarts.has_given_up:
            how = f"SIGTERM now, and SIGKILL after {GRACE_SECONDS} s"
            self._tell(f"stopping the job{stop_on.kind and f' on {stop_on.kind}'}: {how}")
            members.stop()
        self._stop(_SEND_SECONDS)
        for line in summary(run.report()):
            self._tell(line)

    def _restart(
        self, run: WatchedRun, restart: Restart, attempt: Attempt, members: Members
    ) -> int | CalledOff:
        """Ends what is left of the attempt, and gives the id of the next."""
        attempt.note_killed()
        members.stop()
        if not members.wait(_GONE_SECONDS):
            return CalledOff("a process of the last attempt outlives SIGKILL")
        while not attempt.is_over:
            attempt.poll()
        if not attempt.end.is_wanted:
            return CalledOff("the job was stopped meanwhile")
        self._fleet.reading.remove(run)  # The next attempt's first lines must follow its start.
        self._tell(restart)
        return attempt.end.answer()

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
