"""Siblings under `watch`."""

import time

from monitor.core.run_summary import RunSummary
from monitor.daemon.fleet import Fleet
from monitor.daemon.runs.watched_run import WatchedRun
from monitor.siblings.comparison import compare
from monitor.siblings.grouping import groups

#: The most of one core that comparing may take. Many runs are thus compared less often.
_CPU_SHARE = 0.005


class SiblingWatcher:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._due = 0.0
        self._compared: object = None

    def compare_when_due(self) -> None:
        if time.monotonic() >= self._due:
            began = time.thread_time()
            self.compare()
            self._due = time.monotonic() + (time.thread_time() - began) / _CPU_SHARE

    def compare(self) -> None:
        """Tell each run how it stands, unless no run and no setting has changed."""
        runs = dict(self._fleet.runs)
        summaries = [_summary(run) for run in runs.values() if run.has_caught_up]
        state = [(each, runs[each.identity.name].config.profile) for each in summaries]
        if state != self._compared:
            self._compared, self._fleet.sweeps = state, list(groups(summaries))
            for name, standing in compare(
                summaries, lambda name: runs[name].config.profile.forecaster
            ):
                runs[name].compared(standing)


def _summary(run: WatchedRun) -> RunSummary:
    with run.lock:
        return run.pipeline.summary()
