"""What `status` and `alerts` show: the runs of this user's daemons, and those in the history."""

import os
import sqlite3
import time
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path

from monitor.cli.client import DaemonClient
from monitor.cli.finding import reachable
from monitor.cli.options import asked_folder
from monitor.core.model import RunIdentity
from monitor.daemon.storage.state import copy_of_state, default_base
from monitor.errors import NO_SUCH_RUN, UserError
from monitor.history.records import read_history
from monitor.history.unwatched import as_they_stand
from monitor.notify.archive import KEPT_SECONDS, ArchivedAlert
from monitor.notify.durations import parse_duration
from monitor.notify.routing import MuteSettings
from monitor.notify.storage import read_table
from monitor.reports.report import Report, RunReport


class AllJobs:
    """A `state_dir` or a `url` narrows them to one daemon's."""

    def __init__(self, state_dir: Path | None, url: str | None) -> None:
        self.problems: list[str] = []
        self._state_dir, self._url = asked_folder(state_dir, url), url
        self.daemons = reachable(self._state_dir, url, self.problems)  #: With their state folders.
        self.owners: dict[str | None, DaemonClient] = {}  #: Of runs that are still watched, by id.

    def report(self, since: str) -> Report:
        """Those that a daemon still watches, and those that were at work since then."""
        past, live = self._past(parse_duration(since)), {it: it.report() for it in self.daemons}
        self.owners = {run.id: daemon for daemon, each in live.items() for run in each.runs}
        runs = {(run.id, run.run): run for run in chain(past, *(it.runs for it in live.values()))}
        return Report(
            sorted(runs.values(), key=lambda run: run.run),
            self.problems + [error for each in live.values() for error in each.errors],
            unread=[run for each in live.values() for run in each.unread],
        )

    def one_run(self, name: str) -> Report:
        """The latest of that name, with its points."""
        reports = []
        for daemon in self.daemons:
            with suppress(UserError):
                reports.append(daemon.report(name))
                self.owners[reports[-1].runs[0].id] = daemon
        past = (run for run in self._past(KEPT_SECONDS) if name in (run.run, *run.aliases))
        reports += [Report([run], self.problems) for run in past if run.id not in self.owners]
        if not reports:
            raise UserError(NO_SUCH_RUN)
        return max(reports, key=lambda each: each.runs[0].ended_at or each.runs[0].seen_at or 0)

    def mutes(self) -> list[MuteSettings]:
        return [mute for daemon in self.daemons for mute in daemon.mutes().values()]

    def alerts(self, since: str) -> list[ArchivedAlert]:
        """Oldest first. Those of a daemon that cannot be asked are read from its state."""
        start = time.time() - parse_duration(since)
        alerts = [each for daemon in self.daemons for each in daemon.alerts(since)]
        records = [] if self._url else read_history(self._state_dir, start, self.problems)
        folders = {Path(each.state_dir) for each in records if each.state_dir}
        if not self._url:
            folders.update([self._state_dir] if self._state_dir else default_base().glob("*"))
        known = set(self.daemons.values()) - {None}
        for folder in sorted(set(map(os.path.abspath, folders)) - known):
            if (stored := self._stored_alerts(Path(folder), start)) is not None:
                alerts += stored
                known.add(folder)
        for record in (each for each in records if each.state_dir not in known):
            run, ids = RunIdentity(record.run.run), {each.incident.id for each in alerts}
            alerts += [
                ArchivedAlert(run, each, record.at)
                for each in record.run.incidents
                if each.is_alert and each.id not in ids and (each.ended_at or record.at) >= start
            ]
        return sorted(alerts, key=lambda each: each.incident.started_at or each.at)

    def _stored_alerts(self, folder: Path, since: float) -> list[ArchivedAlert] | None:
        try:
            if db := copy_of_state(folder, since):
                with closing(db):
                    alerts = {  # Some were open before the archive began.
                        each.id: ArchivedAlert(group.run, each, each.started_at or 0.0)
                        for group in read_table(db, "outbox_groups").values()
                        for each in group.active.values()
                    } | read_table(db, "outbox_history")
                return [each for each in alerts.values() if each.at >= since]
        except (OSError, sqlite3.Error, ValueError, LookupError, UserError) as error:
            why = str(error).partition("\n")[0]  # pydantic goes on to quote the row.
            self.problems.append(f"cannot read the alerts in {folder}: {why}")
        return None

    def _past(self, seconds: float) -> list[RunReport]:
        if self._url:
            return next(iter(self.daemons)).history(f"{seconds:.0f}s")
        since = time.time() - seconds
        return as_they_stand(read_history(self._state_dir, since, self.problems, charts=True))
