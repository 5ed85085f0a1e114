"""The daemon as the HTTP server sees it. Nothing here waits on a file or a receiver."""

from dataclasses import replace

from monitor.daemon.announcer import Announcer
from monitor.daemon.fleet import Fleet
from monitor.daemon.on_call import OnCall
from monitor.daemon.pace import Paces
from monitor.daemon.saver import RunSaver
from monitor.daemon.state import StateStore
from monitor.notify.outbox import Outbox
from monitor.reports.report import RunReport
from monitor.serve.view import DaemonProblem, DaemonStatus

#: Seconds without progress after which the daemon is stuck.
STUCK_SECONDS = 20


class FleetView:
    def __init__(self, fleet: Fleet, store: StateStore, outbox: Outbox, saver: RunSaver) -> None:
        self.is_ready = False
        self.config_problem = ""
        self._fleet, self._store, self._outbox, self._saver = fleet, store, outbox, saver
        self.on_call, self.announcer = OnCall(fleet, outbox), Announcer(store.folder)
        self._paces = Paces()

    def runs(self) -> list[RunReport]:
        """A PATH that matches nothing is listed once it has gone blind; until then it waits."""
        reports = {run.name: run.report() for run in list(self._fleet.runs.values())}
        for run in list(self._fleet.placeholders.values()):
            if (report := run.report()).incidents:
                reports.setdefault(run.name, report)
        return [self._shown(reports[name]) for name in sorted(reports)]

    def unread(self) -> list[RunReport]:
        reports = (run.report() for run in list(self._fleet.placeholders.values()))
        return [each for each in reports if not (each.incidents or each.run in self._fleet.runs)]

    def run(self, name: str) -> RunReport | None:
        runs = [run for run in self._fleet.everything() if name in run.identity.names]
        runs.sort(key=lambda run: run.name != name)
        return next((self._shown(run.report(points=True)) for run in runs), None)

    def sample_paces(self) -> None:
        self._paces.sample(run.report() for run in self._fleet.everything() if run.in_training)

    def _shown(self, report: RunReport) -> RunReport:
        if (left := self._paces.seconds_left(report)) is not None:
            report = replace(report, seconds_left=left)
        return self.on_call.shown(report)

    def healthy(self) -> bool:
        limit = STUCK_SECONDS + 2 * self._fleet.loaded.config.interval
        return max(self._fleet.reading.stuck_for(), self._saver.stuck_for()) < limit

    def made_token(self) -> str | None:
        return self.announcer.made_token

    def ready(self) -> bool:
        return self.is_ready

    def status(self) -> DaemonStatus:
        problems = [
            DaemonProblem("input", each.problem) for each in list(self._fleet.watchers.values())
        ]
        problems += [
            DaemonProblem("input", run.trouble or "") for run in list(self._fleet.runs.values())
        ]
        problems += [
            DaemonProblem("state", self._store.problem),
            DaemonProblem("config", self.config_problem),
        ]
        for receiver, why in self._outbox.senders.failing().items():
            problems.append(DaemonProblem("delivery", f"cannot deliver to {receiver}: {why}"))
        return DaemonStatus(
            notifications=self._outbox.senders.counts(),
            outbox_pending=sum(self._outbox.senders.pending().values()),
            problems=[problem for problem in problems if problem.text],
            mutes=self.on_call.mutes(),
            sweeps=self._fleet.sweeps,
        )
