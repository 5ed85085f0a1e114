"""The daemon as the HTTP server sees it. Nothing here waits on a log or a receiver."""

from monitor.core.inspection import Inspection
from monitor.daemon.announcer import Announcer
from monitor.daemon.fleet import Fleet
from monitor.daemon.historian import Historian
from monitor.daemon.inspector import Inspector
from monitor.daemon.intake.intake import Intake
from monitor.daemon.on_call import OnCall
from monitor.daemon.storage.state import StateStore
from monitor.history.records import read_history, with_curves
from monitor.history.unwatched import as_they_stand
from monitor.notify.outbox import Outbox
from monitor.reports.report import RunReport
from monitor.serve.view import DaemonProblem, DaemonStatus

#: Seconds without progress after which the daemon is stuck.
STUCK_SECONDS = 20


class FleetView:
    def __init__(self, fleet: Fleet, intake: Intake, store: StateStore, outbox: Outbox) -> None:
        self.is_ready = False
        self.config_problem = ""
        self._fleet, self._intake, self._store, self._outbox = fleet, intake, store, outbox
        self.on_call, self.announcer = OnCall(fleet, outbox), Announcer(store.folder)
        self.historian = Historian(fleet, self.on_call, store.folder)
        self.inspector = Inspector(lambda: fleet.loaded.config)

    def runs(self) -> list[RunReport]:
        """A PATH that matches nothing is listed once it has gone blind; until then it waits."""
        reports = {run.name: run.report() for run in list(self._fleet.runs.values())}
        for run in list(self._fleet.placeholders.values()):
            if (report := run.report()).incidents:
                reports.setdefault(run.name, report)
        return [self.on_call.shown(reports[name]) for name in sorted(reports)]

    def unread(self) -> list[RunReport]:
        reports = (run.report() for run in list(self._fleet.placeholders.values()))
        return [each for each in reports if not (each.incidents or each.run in self._fleet.runs)]

    def run(self, name: str) -> RunReport | None:
        runs = self._fleet.named({name})
        return self.on_call.shown(runs[-1].report(points=True)) if runs else None

    def history(self, since: float) -> list[RunReport]:
        live = [run for run in self.runs() if run.records or run.incident_counts]
        folder = self._store.folder
        past = as_they_stand(read_history(folder, since, []) if folder else [])
        runs = {run.id: run for run in (*past, *live)}.values()
        return [run for run in runs if (run.ended_at or run.seen_at or since) >= since]

    def past_run(self, name: str, key: str | None) -> RunReport | None:
        folder = self._store.folder
        for record in read_history(folder, 0, [], charts=True) if folder else ():
            if record.run.id == key if key else name in (record.run.run, *record.run.aliases):
                return with_curves(*as_they_stand([record]))
        return None

    def inspect(self, name: str) -> Inspection | None:
        runs = self._fleet.named({name})
        return self.inspector.look(runs[-1]) if runs else None

    def healthy(self) -> bool:
        limit = STUCK_SECONDS + 2 * self._fleet.loaded.config.interval
        return max(self._fleet.reading.stuck_for(), self._fleet.saver.stuck_for()) < limit

    def made_token(self) -> str | None:
        return self.announcer.made_token

    def ready(self) -> bool:
        return self.is_ready

    def status(self) -> DaemonStatus:
        problems = [
            DaemonProblem("input", each.problem) for each in list(self._intake.watchers.values())
        ]
        problems += [DaemonProblem("input", run.trouble) for run in list(self._fleet.runs.values())]
        problems += [
            DaemonProblem("state", self._store.problem),
            DaemonProblem("state", self.historian.problem),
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
