"""The daemon's life: start, schedule, reload and stop."""

import contextlib
import gc
import queue
import signal
import threading
import time
from collections.abc import Callable

from monitor.core.version import __version__
from monitor.daemon import systemd
from monitor.daemon.console import log
from monitor.daemon.fleet import Fleet
from monitor.daemon.intake.intake import Intake
from monitor.daemon.job_watcher import JobWatcher
from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.periodic import PeriodicJobs
from monitor.daemon.report_schedule import ReportSchedule
from monitor.daemon.runs.watched_run import Phase
from monitor.daemon.sibling_watcher import SiblingWatcher
from monitor.daemon.storage.saver import RunSaver
from monitor.daemon.storage.startup import open_state
from monitor.daemon.view import FleetView
from monitor.errors import UserError

#: Cycles of one kind that may hang at once.
_MAX_CYCLES = 48
#: Every so many seconds, changed runs are saved for at most so much processor time.
_SAVE_EVERY, _SAVE_FOR = 2.0, 0.04
#: At a stop, messages are tried for so long, and again so often.
_FLUSH_SECONDS, _RETRY_SECONDS = 4.0, 2.5
#: At a stop, the history gets so long.
_RECORD_SECONDS = 3.0
#: A stop may take so long, and saves until then. Slurm and Kubernetes kill after 30 seconds.
_STOP_SECONDS = 25.0
#: Even a look that finds nothing costs. So for each run, cycles of reading are so much further
#: apart, up to a second, and so are the checks of processes and of news for the history.
_READ_SECONDS_PER_RUN, _CHECK_SECONDS_PER_RUN = 0.0008, 0.002
#: A cycle that is so late shows that the daemon itself was held up, as by Ctrl-Z or swapping.
_PAUSE_SECONDS = 2.0


class Daemon:
    """`signals` gets the number of each signal that arrives."""

    def __init__(self, options: WatchOptions, signals: "queue.SimpleQueue[int]") -> None:
        self._options, self._signals = options, signals
        loaded = LoadedConfig(options)
        if not loaded.namer.patterns:
            raise UserError("nothing to watch: give a PATH, or a config file that has `runs`")
        self._store, self._outbox, self._stored = open_state(loaded)
        self._saver = RunSaver(self._store, self._outbox)
        self._fleet = Fleet(loaded, self._saver)
        self._outbox.senders.look_up = self._fleet.current_states
        self._intake = Intake(self._fleet)
        self._view = FleetView(self._fleet, self._intake, self._store, self._outbox)
        self._fleet.screen = self._view.inspector.screen
        self._jobs = JobWatcher(self._fleet)
        self._server = None
        if loaded.config.listen != "off":
            from monitor.serve.server import Server

            self._server = Server(loaded.config.listen, self._view, loaded.token)
        self._periodic = PeriodicJobs(2 * _MAX_CYCLES + 8)
        self._read_at = time.monotonic()
        self._first = loaded.config
        self._stamp = self._last_stamp = loaded.stamp
        self._is_reload_due = False

    def run(self) -> None:
        """Watch until a signal says to stop, or until every input is a pipe that has ended."""
        self._start()
        ping = systemd.watchdog_seconds()
        while not self._pipes_ended():
            with contextlib.suppress(queue.Empty):
                if self._signals.get(timeout=min(ping or 0.5, 0.5)) != signal.SIGHUP:
                    break
                self._is_reload_due = True
            if ping and self._view.healthy():
                systemd.notify("WATCHDOG=1")
        self._stop()

    def _start(self) -> None:
        fleet, loaded = self._fleet, self._fleet.loaded
        self._log_startup(loaded)
        gc.freeze()  # Modules and models stay for good: spare the collector from walking them.
        fleet.resume(self._stored)
        self._stored = []
        self._intake.reconfigure()
        self._outbox.senders.start()
        _in_thread(self._saver.run_forever)
        if self._server:
            self._server.start()
        self._announce(loaded)
        # What is there at start-up is history, so it is listed before anyone is told to go ahead.
        _in_thread(self._intake.searching.run_cycle).join(1)
        self._schedule()
        self._view.is_ready = True
        systemd.notify("READY=1", f"STATUS=Watching {len(self._intake.watchers)} path(s)")

    def _announce(self, loaded: LoadedConfig) -> None:
        self._view.announcer.announce(self._server.address if self._server else None, loaded)

    def _log_startup(self, loaded: LoadedConfig) -> None:
        paths = list(loaded.namer.patterns)
        more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
        log.info("runvitals %s is watching %s%s", __version__, ", ".join(paths[:5]), more)
        if self._store.folder:
            log.info("state is kept in %s", self._store.folder)
        if self._server:
            log.info("status page and metrics: http://%s", self._server.address)
        if names := [receiver.name for receiver in loaded.config.receivers]:
            log.info("alerts go to %s", ", ".join(names))
        else:
            log.info("no receiver is set, so alerts are only shown; see --slack and --webhook")

    def _schedule(self) -> None:
        fleet, every = self._fleet, self._periodic.add
        every(self._intake.searching.run_cycle, lambda: fleet.loaded.config.interval, _MAX_CYCLES)
        every(self._read, self._read_seconds, _MAX_CYCLES)
        every(self._deliver, 1)
        every(self._check_settings, 1)
        every(self._view.on_call.review, 1)
        every(self._view.on_call.prune, 60)
        every(self._intake.clean_up, 2)
        if not self._options.own_job:  # Otherwise its exit status is known.
            every(self._jobs.check_jobs, self._check_seconds)
            every(self._jobs.ask_slurm, 1)
        historian, instance = self._view.historian, fleet.loaded.config.instance
        every(lambda: self._view.inspector.count_gpus(fleet.everything()), 2)
        every(historian.write, self._check_seconds)
        every(historian.prune, 3600)
        every(ReportSchedule(historian, self._outbox, instance).send_due, 1)
        every(SiblingWatcher(fleet).compare_when_due, 2)
        # The collector's own threshold is high, so small cycles would pile up for hours.
        every(lambda: gc.collect(1), 20)
        every(lambda: self._saver.save_changed(fleet.everything(), _SAVE_FOR), _SAVE_EVERY)
        self._periodic.start()

    def _check_seconds(self) -> float:
        return max(len(self._fleet.runs) * _CHECK_SECONDS_PER_RUN, 1)

    def _read_seconds(self) -> float:
        for_many = min(len(self._fleet.runs) * _READ_SECONDS_PER_RUN, 1.0)
        return max(self._fleet.loaded.config.interval, for_many)

    def _read(self) -> None:
        now = time.monotonic()
        gap, self._read_at = now - self._read_at, now
        if gap > self._read_seconds() + _PAUSE_SECONDS:
            for run in self._fleet.everything():
                run.note_pause(gap)
        live = sum(not run.stored.backfill.dormant for run in self._fleet.everything())
        # What slower cycles add to an alert's delay is taken from its wait for like alerts.
        wait = max(2 * self._fleet.loaded.config.interval - self._read_seconds(), 0.01)
        self._outbox.poll_seconds = wait if live > 1 else 0.0
        self._fleet.reading.run_cycle()

    def _deliver(self) -> None:
        self._outbox.tick(
            over={
                name for run in self._fleet.everything() if run.over for name in run.identity.names
            }
        )

    def _check_settings(self) -> None:
        """Reload a changed file once it has stopped changing, since half of one may be valid."""
        previous, self._last_stamp = self._last_stamp, self._fleet.loaded.current_stamp()
        if not (self._is_reload_due or self._last_stamp == previous != self._stamp):
            return
        self._stamp, self._is_reload_due = self._last_stamp, False
        systemd.reloading()
        try:
            self._apply(LoadedConfig(self._options))
            self._view.config_problem = ""
            log.info("the settings were reloaded")
        except UserError as error:
            self._view.config_problem = f"reload failed, so the old settings stay: {error}"
            log.warning("%s", self._view.config_problem)
        finally:
            systemd.notify("READY=1")

    def _apply(self, loaded: LoadedConfig) -> None:
        config = loaded.config
        if not loaded.namer.patterns:
            raise UserError(f"{loaded.file}: it leaves nothing to watch")
        self._outbox.reconfigure(config.receivers, config.mutes, config.external_url)
        if self._server:
            self._server.set_token(loaded.token)
        self._announce(loaded)
        self._fleet.reconfigure(loaded)
        self._intake.reconfigure()
        self._stamp = loaded.stamp
        for key in ("listen", "state_dir"):
            if getattr(config, key) != getattr(self._first, key):
                log.warning("the new %s takes effect at the next start", key)

    def _pipes_ended(self) -> bool:
        fleet = self._fleet
        runs = (
            fleet.followed.get(each.pattern.root) for each in list(self._intake.watchers.values())
        )
        return all(run and run.phase is Phase.ENDED for run in runs)

    def _stop(self, flush_seconds: float = _FLUSH_SECONDS) -> None:
        """Read to the end and send first: the last lines are the crash, and time is short."""
        fleet, final = self._fleet, self._options.final_on_exit
        self._view.is_ready, deadline = False, time.monotonic() + _STOP_SECONDS
        systemd.notify("STOPPING=1")
        self._periodic.stop()
        if final:
            self._jobs.check_jobs(last=True)
        self._intake.searching.finish(0.5, 0.5)
        unread = fleet.reading.finish(10, 10 if final else 0.5)
        fleet.reading.end_cycle()  # A backlog would take the processor from saving.
        for run in fleet.everything():
            if final and run not in unread:
                run.end()
        send_until = time.monotonic() + flush_seconds
        sender = _in_thread(self._send_and_save, deadline, send_until)
        deadline = max(deadline, send_until + 1)
        # The state may be on a file system that hangs.
        while sender.is_alive() and time.monotonic() < deadline and self._saver.stuck_for() < 10:
            sender.join(0.2)
        if unsaved := sum(run.dirty for run in fleet.everything()):
            log.warning("%d run(s) were not saved; the next start reads their lines again", unsaved)
        if unread:
            log.warning("%d run(s) were not read to the end", len(unread))
        if unsent := sum(self._outbox.senders.pending().values()):
            log.warning("%d message(s) could not be sent yet; the next start sends them", unsent)
        log.info("stopped")

    def _send_and_save(self, deadline: float, send_until: float) -> None:
        self._view.inspector.wait()
        self._saver.save_urgent()
        # Cut short any back-off, so that sending goes on while we save.
        self._outbox.senders.flush(0)
        recorder = _in_thread(self._view.historian.write, _RECORD_SECONDS, True)
        self._saver.save_changed(self._fleet.everything(), max(deadline - time.monotonic() - 2, 1))
        while not self._outbox.senders.flush(_RETRY_SECONDS) and time.monotonic() < send_until:
            pass
        self._outbox.senders.stop()
        recorder.join(_RECORD_SECONDS)
        self._view.announcer.withdraw()


def _in_thread(call: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=call, args=arguments, daemon=True)
    thread.start()
    return thread
