"""The daemon's parts in this process, with no timers: a test runs cycles and moves the clock."""

import json
import os
import time

from monitor.core import clock
from monitor.daemon.loaded_config import LoadedConfig, WatchOptions
from monitor.daemon.parts import DaemonParts
from monitor.daemon.view import FleetView
from tests.support.tailing import append


class DaemonHarness:
    """Watches `logs` in the current folder, and sends to `hook`."""

    def __init__(self, folder, hook, monkeypatch):
        self.folder, self.hook = folder, hook
        self.fleet = None
        self._ahead, self._stepped, real = 0.0, 0.0, (time.time, time.monotonic)
        monkeypatch.setattr(time, "time", lambda: real[0]() + self._ahead + self._stepped)
        monkeypatch.setattr(clock, "time", _Clock(lambda: real[1]() + self._ahead))
        for name in ("_origin", "_first_lead"):  # A start sets them.
            monkeypatch.setattr(clock, name, getattr(clock, name))
        (folder / "logs").mkdir()
        self.configure()

    def configure(self, **settings):
        receivers = [{"type": "webhook", "url": self.hook.url}]
        usual = {"state_dir": "state", "receivers": receivers, "forecaster": {"enabled": False}}
        (self.folder / "config.yaml").write_text(json.dumps(usual | settings))

    def start(self, *paths, **options):
        """As after `kill -9`, if it was running."""
        self.kill()
        config = self.folder / "config.yaml"
        self._options = WatchOptions(paths=paths or ["logs"], config=config, **options)
        self.parts = parts = DaemonParts(LoadedConfig(self._options))
        self.store, self.outbox, self.saver = parts.store, parts.outbox, parts.fleet.saver
        self.fleet, self.intake, self.view = parts.fleet, parts.intake, FleetView(parts)
        return self.cycle()

    def reload(self, **settings):
        self.configure(**settings)
        self.fleet.reconfigure(LoadedConfig(self._options))
        self.intake.reconfigure()
        return self.cycle()

    def kill(self):
        if self.fleet:
            self.outbox.store.transaction = None  # Nothing more is saved.
            self.outbox.senders.stop()
            self.store.close()
            self.fleet = None

    def cycle(self, after=31):
        """Let seconds pass, and then search, read, clean up and save what is urgent."""
        self._ahead += after
        self.intake.searching.run_cycle()
        self.fleet.reading.run_cycle()
        self.intake.clean_up()
        self.saver.save_urgent()
        return self

    def step_clock(self, seconds):
        """Set the wall clock, while no time passes."""
        self._stepped += seconds
        return self

    def save(self):
        self.saver.save_changed(self.fleet.everything(), 60)
        return self

    def write(self, name, *pieces, age=0):
        """Append to a file in `logs`, as of `age` seconds ago on the moved clock."""
        path = self.folder / "logs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        append(path, b"".join(pieces))
        os.utime(path, (time.time() - age,) * 2)
        return path

    def runs(self):
        return {run.run: run for run in self.view.runs()}

    def sent(self):
        """Deliver what is owed. Gives (run, kind, status) of every alert so far."""
        assert self.outbox.senders.flush(60)
        alerts = self.hook.alerts()
        return [(each["labels"]["run"], each["labels"]["kind"], each["status"]) for each in alerts]


class _Clock:
    """The `time` module with another `monotonic`. Threads that wait must keep the real one."""

    def __init__(self, monotonic):
        self.monotonic = monotonic

    def __getattr__(self, name):
        return getattr(time, name)
