"""The daemon as the HTTP server sees it. Nothing here waits on a log or a receiver."""

from monitor.core.inspection import Inspection
from monitor.daemon.parts import DaemonParts
from monitor.history.records import read_history, with_curves
from monitor.history.unwatched import as_they_stand
from monitor.reports.report import RunReport
from monitor.serve.view import DaemonProblem, DaemonStatus

#: Seconds without progress after which the daemon is stuck.
STUCK_SECONDS = 20


class FleetView:
    def __init__(self, parts: DaemonParts) -> None:
        self.is_ready = False
        self.config_problem = ""
        self.made_token: str | None = None
        self._parts, self._fleet, self.on_call = parts, parts.fleet, parts.on_call

    def runs(self) -> list[RunReport]:
        """A PATH that matches nothing is listed once it has gone blind; until then it waits."""
        blind = (run for run in list(self._fleet.placeholders.values()) if run.report().incidents)
        runs = {run.name: run for run in blind} | self._fleet.runs
        return [self.on_call.shown(runs[name].report()) for name in sorted(runs)]

    def unread(self) -> list[RunReport]:
        reports = (run.report() for run in list(self._fleet.placeholders.values()))
        return [each for each in reports if not (each.incidents or each.run in self._fleet.runs)]

    def run(self, name: str) -> RunReport | None:
        runs = self._fleet.named({name})
        return self.on_call.shown(runs[-1].report(points=True)) if runs else None

    def history(self, since: float) -> list[RunReport]:
        live = [run for run in self.runs() if run.records or run.incident_counts]
        folder = self._parts.store.folder
        past = as_they_stand(read_history(folder, since, []) if folder else [])
        runs = {run.id: run for run in (*past, *live)}.values()
        return [run for run in runs if (run.ended_at or run.seen_at or since) >= since]

    def past_run(self, name: str, key: str | None) -> RunReport | None:
        folder = self._parts.store.folder
        for record in read_history(folder, 0, [], charts=True) if folder else ():
            if record.run.id == key if key else name in (record.run.run, *record.run.aliases):
                return with_curves(*as_they_stand([record]))
        return None

    def inspect(self, name: str) -> Inspection | None:
        runs = self._fleet.named({name})
        return self._parts.inspector.look(runs[-1]) if runs else None

    def healthy(self) -> bool:
        limit = STUCK_SECONDS + 2 * self._fleet.loaded.config.interval
        return max(self._fleet.reading.stuck_for(), self._fleet.saver.stuck_for()) < limit

    def status(self) -> DaemonStatus:
        parts, senders = self._parts, self._parts.outbox.senders
        problems = [
            *(DaemonProblem("input", it.problem) for it in list(parts.intake.watchers.values())),
            *(DaemonProblem("input", run.trouble) for run in list(self._fleet.runs.values())),
            DaemonProblem("state", parts.store.problem),
            DaemonProblem("state", parts.historian.problem),
            DaemonProblem("config", self.config_problem),
            *(
                DaemonProblem("delivery", f"cannot deliver to {receiver}: {why}")
                for receiver, why in senders.failing().items()
            ),
        ]
        return DaemonStatus(
            notifications=senders.counts(),
            outbox_pending=sum(senders.pending().values()),
            problems=[problem for problem in problems if problem.text],
            mutes=self.on_call.mutes(),
            sweeps=self._fleet.sweeps,
        )
