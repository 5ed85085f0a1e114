"""The daemon of `run`: it watches one job, whose output is its standard input."""

import contextlib
import logging
import os
import queue
import threading
import time
from collections.abc import Callable, Sequence, Set
from multiprocessing.connection import Connection

from monitor.core import clock
from monitor.core.redaction import redact_command
from monitor.daemon.console import log
from monitor.daemon.loaded_config import WatchOptions
from monitor.daemon.runs import ending
from monitor.daemon.runs.finish import FinishNotice
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.daemon.service import Daemon
from monitor.launch.attempt import Attempt
from monitor.launch.files import ChildFiles
from monitor.launch.job_end import JobEnd
from monitor.launch.members import GRACE_SECONDS, MARK, Members
from monitor.launch.messages import CalledOff, Restart
from monitor.launch.restarts import Restarts
from monitor.launch.start import JobStart
from monitor.launch.stop_on import StopOn
from monitor.launch.wording import JobConsole, summary
from monitor.settings.config import load_config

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
    members.add(pid)
    end = JobEnd(pid, connection, load_config(options.config, options.flags).slurm)
    daemon = JobDaemon(options, tell)
    daemon.follow(members, start, end, StopOn(stop_on - restarts.kinds), restarts)
    tell(None)


class JobDaemon(Daemon):
    def __init__(self, options: WatchOptions, tell: Callable[[str | Restart], None]) -> None:
        super().__init__(options, queue.SimpleQueue())
        self._tell = tell

    def follow(
        self, members: Members, start: JobStart, end: JobEnd, stop_on: StopOn, restarts: Restarts
    ) -> None:
        inspector = self._parts.inspector
        self._fleet.screens[:0] = stop_on.screen, restarts.screen
        self._start()
        run = self._own_run(start, restarts.resume_with)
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
            if not (restart := restarts.decide(run, attempt.is_over, may_restart)):
                continue
            answer = self._restart(run, restart, attempt, members)
            if isinstance(answer, CalledOff):
                self._tell(f"the restart is off: {answer.why}")
                restarts.call_off(run, answer)
                break
            members.add(answer)
            attempt = Attempt(self._fleet, run, attempt.end.next(answer), files, replay)
            restarts.note_started(run)
            self._fleet.reading.add(run)
        restarts.close(run)
        inspector.wait()
        attempt.note_killed()
        self._fleet.reading.remove(run)
        ending.end(run)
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

    def _log_startup(self, receivers: str) -> None:
        line = (
            f"alerts go to {receivers}"
            if receivers
            else "no receiver is set, so alerts show only here"
        )
        server = self._endpoint.server
        self._tell(f"{line}; status page and metrics: http://{server.address}" if server else line)

    def _own_run(self, start: JobStart, resume_with: Sequence[str]) -> WatchedRun:
        """Waits for the run of standard input, and tells it what we know of its job."""
        while not (piped := [run for run in self._fleet.everything() if run.inputs.pipes]):
            time.sleep(0.01)
        run = piped[0]
        run.stored.job.invocation = start.invocation._replace(
            resume_with=redact_command(resume_with)
        )
        run.stored.finish = FinishNotice(clock.from_wall(start.at), seen_from_start=True)
        run.job.own_variables = {MARK: start.mark}
        run.job.own_slurm_id = os.environ.get("SLURM_JOB_ID", "")
        return run
