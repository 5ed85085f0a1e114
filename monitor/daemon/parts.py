"""The daemon's parts, wired together. They have no timers: `service.py` sets them going."""

from monitor.daemon.fleet import Fleet
from monitor.daemon.historian import Historian
from monitor.daemon.inspector import Inspector
from monitor.daemon.intake.intake import Intake
from monitor.daemon.job_watcher import JobWatcher
from monitor.daemon.loaded_config import LoadedConfig
from monitor.daemon.on_call import OnCall
from monitor.daemon.storage.saver import RunSaver
from monitor.daemon.storage.startup import open_state


class DaemonParts:
    def __init__(self, loaded: LoadedConfig) -> None:
        """Opens the state, and takes up its runs."""
        self.store, self.outbox, stored = open_state(loaded)
        self.fleet = fleet = Fleet(loaded, RunSaver(self.store, self.outbox))
        self.intake = Intake(fleet)
        self.jobs = JobWatcher(fleet)
        self.inspector = Inspector(fleet)
        self.on_call = OnCall(fleet, self.outbox)
        self.historian = Historian(fleet, self.on_call, self.store.folder)
        self.outbox.senders.look_up = fleet.current_states
        fleet.screens.append(self.inspector.screen)
        fleet.resume(stored)
        self.intake.reconfigure()
