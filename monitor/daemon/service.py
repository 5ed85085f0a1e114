"""The daemon's life: start, schedule, reload and stop."""

import contextlib
import gc
import queue
import signal
import time

from monitor.core.formatting import some
from monitor.core.version import __version__
from monitor.daemon import stopping, systemd
from monitor.daemon.console import log
from monitor.daemon.endpoint import Endpoint
from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.parts import DaemonParts
from monitor.daemon.periodic import PeriodicJobs
from monitor.daemon.report_schedule import send_due_reports
from monitor.daemon.runs.reading import note_pause
from monitor.daemon.runs.watched_run import Phase
from monitor.daemon.sibling_watcher import SiblingWatcher
from monitor.daemon.threads import in_thread
from monitor.daemon.view import FleetView
from monitor.errors import UserError

#: Cycles of one kind that may hang at once.
_MAX_CYCLES = 48
#: Every so many seconds, changed runs are saved for at most so much processor time.
_SAVE_EVERY, _SAVE_FOR = 2.0, 0.04
#: At a stop, messages are tried for so long.
_SEND_SECONDS = 4.0
#: Even a look that finds nothing costs. So for each run, cycles of reading are so much further
#: apart, up to a second, and so are the checks of processes and of news for the history.
_READ_SECONDS_PER_RUN, _CHECK_SECONDS_PER_RUN = 0.0008, 0.002
#: A cycle that is so late shows that the daemon itself was held up, as by Ctrl-Z or swapping.
_PAUSE_SECONDS = 2.0


class Daemon:
    """`signals` gets the number of each signal that arrives."""

    def __init__(self, options: WatchOptions, signals: "queue.SimpleQueue[int]") -> None:
        self._options, self._signals = options, signals
        self._first = loaded = LoadedConfig(options)
        if not loaded.namer.patterns:
            raise UserError("nothing to watch: give a PATH, or a config file that has `runs`")
        gc.freeze()  # Modules and models stay for good: spare the collector from walking them.
        self._parts = DaemonParts(loaded)
        self._fleet = self._parts.fleet
        self._view = FleetView(self._parts)
        self._endpoint = Endpoint(self._view, loaded, self._parts.store.folder)
        self._periodic = PeriodicJobs(2 * _MAX_CYCLES + 8)
        self._read_at = time.monotonic()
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
        self._stop(_SEND_SECONDS)

    def _start(self) -> None:
        parts = self._parts
        self._log_startup(", ".join(each.name for each in self._first.config.receivers))
        parts.outbox.senders.start()
        in_thread(self._fleet.saver.run_forever)
        if self._endpoint.server:
            self._endpoint.server.start()
        self._endpoint.announce(self._first)
        # What is there at start-up is history, so it is listed before anyone is told to go ahead.
        in_thread(parts.intake.searching.run_cycle).join(1)
        self._schedule()
        self._view.is_ready = True
        systemd.notify("READY=1", f"STATUS=Watching {len(parts.intake.watchers)} path(s)")

    def _log_startup(self, receivers: str) -> None:
        paths = some(list(self._first.namer.patterns), 5)
        log.info("runvitals %s is watching %s", __version__, paths)
        if folder := self._parts.store.folder:
            log.info("state is kept in %s", folder)
        if server := self._endpoint.server:
            log.info("status page and metrics: http://%s", server.address)
        if receivers:
            log.info("alerts go to %s", receivers)
        else:
            log.info("no receiver is set, so alerts are only shown; see --slack and --webhook")

    def _schedule(self) -> None:
        parts, fleet, every = self._parts, self._fleet, self._periodic.add
        every(parts.intake.searching.run_cycle, lambda: fleet.loaded.config.interval, _MAX_CYCLES)
        every(self._read, self._read_seconds, _MAX_CYCLES)
        every(self._deliver, 1)
        every(self._check_settings, 1)
        every(parts.on_call.review, 1)
        every(parts.on_call.prune, 60)
        every(parts.intake.clean_up, 2)
        if not self._options.own_job:  # Otherwise its exit status is known.
            every(parts.jobs.check_jobs, self._check_seconds)
            every(parts.jobs.ask_slurm, 1)
        every(parts.inspector.count_gpus, 2)
        every(parts.historian.write, self._check_seconds)
        every(parts.historian.prune, 3600)
        every(lambda: send_due_reports(parts), 20)
        every(SiblingWatcher(fleet).compare_when_due, 2)
        # The collector's own threshold is high, so small cycles would pile up for hours.
        every(lambda: gc.collect(1), 20)
        every(lambda: fleet.saver.save_changed(fleet.everything(), _SAVE_FOR), _SAVE_EVERY)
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
                note_pause(run, gap)
        live = sum(not run.stored.backfill.dormant for run in self._fleet.everything())
        # What slower cycles add to an alert's delay is taken from its wait for like alerts.
        wait = max(2 * self._fleet.loaded.config.interval - self._read_seconds(), 0.01)
        self._parts.outbox.poll_seconds = wait if live > 1 else 0.0
        self._fleet.reading.run_cycle()

    def _deliver(self) -> None:
        over = {name for run in self._fleet.everything() if run.over for name in run.identity.names}
        self._parts.outbox.tick(over)

    def _check_settings(self) -> None:
        """Reload a changed file once it has stopped changing, since half of one may be valid."""
        previous, self._last_stamp = self._last_stamp, self._fleet.loaded.current_stamp()
        if not (self._is_reload_due or self._last_stamp == previous != self._stamp):
            return
        self._stamp, self._is_reload_due = self._last_stamp, False
        systemd.notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")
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
        self._parts.outbox.reconfigure(config.receivers, config.mutes, config.external_url)
        self._endpoint.announce(loaded)
        self._fleet.reconfigure(loaded)
        self._parts.intake.reconfigure()
        self._stamp = loaded.stamp
        for key in ("listen", "state_dir"):
            if getattr(config, key) != getattr(self._first.config, key):
                log.warning("the new %s takes effect at the next start", key)

    def _pipes_ended(self) -> bool:
        watchers = list(self._parts.intake.watchers.values())
        runs = (self._fleet.followed.get(each.pattern.root) for each in watchers)
        return all(run and run.phase is Phase.ENDED for run in runs)

    def _stop(self, send_seconds: float) -> None:
        self._view.is_ready = False
        systemd.notify("STOPPING=1")
        self._periodic.stop()
        stopping.finish(self._parts, send_seconds)
        in_thread(self._endpoint.files.withdraw).join(1)
        log.info("stopped")
