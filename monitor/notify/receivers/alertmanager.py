"""Prometheus Alertmanager, which does its own grouping, routing and repeating."""

import time
from typing import Any, ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field

from monitor.notify.alerts import alert
from monitor.notify.notification import Notification
from monitor.notify.receivers.base import RateLimit
from monitor.notify.receivers.web import BearerAuthReceiver, encode
from monitor.reports.report import time_json

_PATH = "/api/v2/alerts"
#: How long an alert stays firing without word from us. Long, because Alertmanager reports a lapse
#: as "resolved", and a daemon that restarts or ends with its job has seen no recovery.
_LEASE = 3600
#: Alertmanager ignores an ending that is ahead of its clock. One that is this many seconds old can
#: be told to be behind it, though the clock is known only to a second.
_MARGIN = 2


class Alertmanager(BearerAuthReceiver):
    rate_limit: ClassVar[RateLimit] = RateLimit(digest=200)
    needs_resend: ClassVar[bool] = True
    alerts_only: ClassVar[bool] = True

    type: Literal["alertmanager"] = "alertmanager"
    merge_symptoms: Literal[False] = False
    remind_seconds: float = Field(default=60, gt=0, le=_LEASE / 2)

    def address(self) -> str:
        parts = urlsplit(super().address())
        return parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()

    def send(self, notification: Notification, external_url: str | None) -> float:
        now = time.time()
        reply = self.post(encode(_alerts(notification, external_url, now)))
        if reply.clock is not None and not now - _MARGIN / 2 <= reply.clock <= now + _LEASE / 4:
            # The clocks differ, so it may have ignored an ending, or taken a lease for expired.
            reply = self.post(encode(_alerts(notification, external_url, reply.clock)))
        return reply.wait


def _alerts(notification: Notification, link: str | None, now: float) -> list[dict[str, Any]]:
    """With times that are valid on a clock that says `now`."""
    alerts, past = [], str(time_json(now - _MARGIN))
    for notice in notification.notices:
        item = alert(notice, notice.primary, link)
        item["startsAt"] = min(item["startsAt"], past)
        sent = item["labels"] | {"severity": notice.previous}
        if notice.primary.cause:  # Alertmanager takes an empty label for none.
            sent["cause"] = notice.previous_cause
        if notice.previous and sent != item["labels"]:
            # The labels are an alert's identity, so the one that was sent with others has to end.
            why = item["annotations"] | {"end_reason": "escalated"}
            alerts.append(item | {"labels": sent, "annotations": why, "endsAt": past})
        end = min(item["endsAt"], past) if item["endsAt"] else time_json(now + _LEASE)
        alerts.append(item | {"endsAt": end})
    return alerts
