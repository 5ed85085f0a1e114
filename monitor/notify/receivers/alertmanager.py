"""Prometheus Alertmanager, which does its own grouping, routing and repeating."""

import time
from typing import ClassVar, Literal
from urllib.parse import urlsplit

from pydantic import Field

from monitor.notify.alerts import alert
from monitor.notify.notification import Notification
from monitor.notify.receivers.base import RateLimit
from monitor.notify.receivers.web import BearerAuthReceiver, encode
from monitor.report import time_json

_PATH = "/api/v2/alerts"
#: How long an alert stays firing without word from us. Long, because Alertmanager reports a lapse
#: as "resolved", and a daemon that restarts or ends with its job has seen no recovery.
_LEASE = 3600


class Alertmanager(BearerAuthReceiver):
    rate_limit: ClassVar[RateLimit] = RateLimit(digest=200)
    needs_resend: ClassVar[bool] = True

    type: Literal["alertmanager"] = "alertmanager"
    merge_symptoms: Literal[False] = False
    remind_seconds: float = Field(default=60, gt=0, le=_LEASE / 2)

    def address(self) -> str:
        parts = urlsplit(super().address())
        return parts._replace(path=parts.path.rstrip("/").removesuffix(_PATH) + _PATH).geturl()

    def send(self, notification: Notification, external_url: str | None) -> float:
        now, alerts = time.time(), []
        for notice in notification.notices:
            item = alert(notice, notice.primary, external_url)
            if notice.previous not in (None, notice.primary.severity):
                # The labels are an alert's identity, so the one of the old severity has to end.
                old = {
                    "labels": item["labels"] | {"severity": notice.previous},
                    "annotations": item["annotations"] | {"end_reason": "escalated"},
                    "endsAt": max(item["startsAt"], time_json(now)),
                }
                alerts.append(item | old)
            alerts.append(item | {"endsAt": item["endsAt"] or time_json(now + _LEASE)})
        return self.post(encode(alerts), self.authorization())
