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
from monitor.daemon.parts import DaemonParts
from monitor.errors import UserError
from monitor.history.overview import Overview
from monitor.history.records import read_records
from monitor.history.unwatched import as_they_stand
from monitor.notify.cron import cron_trigger
from monitor.notify.notification import Notice, Notification, notification_id
from monitor.notify.receivers.base import Receiver
from monitor.notify.routing import may_match

_DAY, _MOST_IN_FULL = 86400, 5


def send_due_reports(parts: DaemonParts) -> None:
    for receiver in parts.outbox.log.receivers:
        try:
            if receiver.digest:
                _send_if_due(parts, receiver, receiver.digest)
        except (OSError, UserError) as error:
            rate_limited_log.warning("receiver %s: digest: %s", receiver.name, error)


def _send_if_due(parts: DaemonParts, receiver: Receiver, cron: str) -> None:
    now, mark = int(time.time()), _mark(receiver, parts.historian.folders)
    last = int(mark.suffix[1:])
    after = datetime.fromtimestamp(min(last, now) + 1, UTC)
    if cron_trigger(cron).get_next_fire_time(None, after).timestamp() > now:
        return
    parts.historian.write(1, is_last=True)
    seconds = max(now - last, _DAY)
    runs = as_they_stand(read_records(parts.historian.folders, now - seconds))
    overview = Overview([run for run in runs if may_match(receiver.match, run)], seconds)
    key = notification_id(mark.name)
    notice = Notice(
        group_id=key[-16:],
        reason="report",
        run=RunIdentity("", {"instance": parts.fleet.loaded.config.instance}),
        incidents=(),
        at=now,
        report=(overview.title, *overview.lines(_MOST_IN_FULL)),
    )
    with suppress(FileNotFoundError):  # Another daemon was first.
        mark.rename(mark.with_suffix(f".{now}"))
        with parts.outbox.editing() as owed:
            owed.append(Notification(key, receiver.name, (notice,)))
        parts.outbox.store.save()


def _mark(receiver: Receiver, folders: list[Path]) -> Path:
    """A receiver that is new has missed nothing."""
    name = f"digest-{receiver.fingerprint()}"
    for folder in folders:
        if known := [it for it in folder.glob(f"{name}.*") if it.suffix[1:].isdecimal()]:
            return max(known)
    with suppress(OSError):
        folders[0].mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = folders[0] if os.access(folders[0], os.W_OK) else folders[-1]
    folder.mkdir(mode=0o700, exist_ok=True)
    (mark := folder / f"{name}.{int(time.time())}").touch()
    return mark
