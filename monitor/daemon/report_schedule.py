"""Sends the report to each receiver whose `digest` has fallen due.

When it was last sent is the name of a file in the history's folder. Of several daemons that have
one receiver, the one that renames that file sends, and a daemon that was down finds what it missed.
"""

import os
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from monitor.core.model import RunIdentity
from monitor.daemon.console import rate_limited_log
from monitor.daemon.historian import Historian
from monitor.errors import UserError
from monitor.history.overview import Overview
from monitor.history.records import read_records
from monitor.history.unwatched import as_they_stand
from monitor.notify.cron import cron_trigger
from monitor.notify.notification import Notice, Notification, notification_id
from monitor.notify.outbox import Outbox
from monitor.notify.receivers.base import Receiver
from monitor.notify.routing import may_match

_DAY, _MOST_IN_FULL = 86400, 5
_RETRY_SECONDS = 60


class ReportSchedule:
    def __init__(self, historian: Historian, outbox: Outbox, instance: str) -> None:
        self._historian, self._outbox = historian, outbox
        self._sender = RunIdentity("", {"instance": instance})
        self._due: dict[tuple[str, str], float] = {}  # By a receiver's name and `digest`.

    def send_due(self) -> None:
        for receiver in self._outbox.log.receivers:
            key = receiver.name, receiver.digest or ""
            if receiver.digest and time.time() >= self._due.get(key, 0.0):
                try:
                    self._due[key] = self._send_if_due(receiver, receiver.digest)
                except (OSError, UserError) as error:
                    rate_limited_log.warning("receiver %s: digest: %s", receiver.name, error)
                    self._due[key] = time.time() + _RETRY_SECONDS

    def _send_if_due(self, receiver: Receiver, cron: str) -> float:
        """Gives when to look again."""
        now, mark = int(time.time()), self._mark(receiver)
        last = int(mark.suffix[1:])
        after = datetime.fromtimestamp(min(last, now) + 1, UTC)
        if (due := cron_trigger(cron).get_next_fire_time(None, after).timestamp()) > now:
            return float(due)
        self._historian.write(1, is_last=True)
        seconds = max(now - last, _DAY)
        runs = as_they_stand(read_records(self._historian.folders, now - seconds))
        overview = Overview([run for run in runs if may_match(receiver.match, run)], seconds)
        with suppress(FileNotFoundError):  # Another daemon was first.
            mark.rename(mark.with_suffix(f".{now}"))
            key, report = (
                notification_id(mark.name),
                (overview.title, *overview.lines(_MOST_IN_FULL)),
            )
            notice = Notice(
                group_id=key[-16:],
                reason="report",
                run=self._sender,
                incidents=(),
                at=now,
                report=report,
            )
            with self._outbox.editing() as owed:
                owed.append(Notification(key, receiver.name, (notice,)))
            self._outbox.store.save()
        return now

    def _mark(self, receiver: Receiver) -> Path:
        """A receiver that is new has missed nothing."""
        name, folders = f"digest-{receiver.fingerprint()}", self._historian.folders
        for folder in folders:
            if known := [it for it in folder.glob(f"{name}.*") if it.suffix[1:].isdecimal()]:
                return max(known)
        with suppress(OSError):
            folders[0].mkdir(mode=0o700, parents=True, exist_ok=True)
        folder = folders[0] if os.access(folders[0], os.W_OK) else folders[-1]
        folder.mkdir(mode=0o700, exist_ok=True)
        (mark := folder / f"{name}.{int(time.time())}").touch()
        return mark
