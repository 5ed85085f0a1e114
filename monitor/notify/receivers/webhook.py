"""Any HTTP endpoint. The body is Alertmanager's version 4, signed as Standard Webhooks."""

import base64
import hmac
import time
from contextlib import suppress
from typing import Any, ClassVar, Literal

from monitor.notify.alerts import alert, finished_alert
from monitor.notify.notification import Notification
from monitor.notify.receivers.base import RateLimit, Secret
from monitor.notify.receivers.web import BearerAuthReceiver, encode
from monitor.notify.wording import shared

_NEVER = "0001-01-01T00:00:00Z"


def signature(key: bytes, notification_id: str, timestamp: str, body: bytes) -> str:
    digest = hmac.digest(key, f"{notification_id}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{base64.b64encode(digest).decode()}"


class Webhook(BearerAuthReceiver):
    rate_limit: ClassVar[RateLimit] = RateLimit(digest=25, gather=0.2)

    type: Literal["webhook"] = "webhook"
    secret: Secret = Secret()

    def send(self, notification: Notification, external_url: str | None) -> float:
        body, now = encode(self._payload(notification, external_url)), str(int(time.time()))
        headers = {"webhook-id": notification.id, "webhook-timestamp": now}
        if key := self._key():
            headers["webhook-signature"] = signature(key, notification.id, now, body)
        return self.post(body, headers).wait

    def check(self) -> None:
        super().check()
        self._key()

    def _key(self) -> bytes:
        secret = self.read(self.secret)
        text = secret.removeprefix("whsec_").rstrip("=")
        with suppress(ValueError):
            key = base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
            if len(key) >= 24 or not secret:
                return key
        raise self.fault("secret", "expected whsec_ and the base64 of at least 24 bytes")

    def _payload(self, notification: Notification, external_url: str | None) -> dict[str, Any]:
        alerts: list[dict[str, Any]] = [
            alert(notice, incident, external_url)
            | {"fingerprint": incident.id, "status": "firing" if incident.active else "resolved"}
            | ({"endsAt": _NEVER} if incident.active else {})
            for notice in notification.notices
            for incident in notice.incidents
        ]
        alerts += [
            finished_alert(notice, external_url)
            for notice in notification.notices
            if not notice.incidents
        ]
        labels = shared([each["labels"] for each in alerts])
        return {
            "version": "4",
            "groupKey": notification.notices[0].group_id
            if len(notification.notices) == 1
            else notification.id,
            "truncatedAlerts": 0,
            "status": "firing" if any(a["status"] == "firing" for a in alerts) else "resolved",
            "receiver": self.name,
            "groupLabels": {"run": labels["run"]} if "run" in labels else {},
            "commonLabels": labels,
            "commonAnnotations": shared([each["annotations"] for each in alerts]),
            "externalURL": external_url or "",
            "alerts": alerts,
        }
