"""PagerDuty's Events API, version 2. A failure and its symptoms are one alert there."""

import time
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import SecretStr

from monitor.core.formatting import printable
from monitor.notify.notification import Notice, Notification
from monitor.notify.receivers.base import RateLimit, RemindSeconds, Secret
from monitor.notify.receivers.web import WebReceiver, encode
from monitor.notify.wording import clip, render_notice
from monitor.reports.report import time_json


class PagerDuty(WebReceiver):
    rate_limit: ClassVar[RateLimit] = RateLimit(gap=0.55)  # 120 events a minute are allowed.
    alerts_only: ClassVar[bool] = True
    takes_acknowledgements: ClassVar[bool] = True

    type: Literal["pagerduty"] = "pagerduty"
    url: Secret = Secret(key="url", given=SecretStr("https://events.pagerduty.com/v2/enqueue"))
    routing_key: Secret
    remind_seconds: RemindSeconds = 0

    def check(self) -> None:
        super().check()
        if len(self.read(self.routing_key)) != 32:
            raise self.fault("routing_key", "expected the 32 characters of an integration key")

    def send(self, notification: Notification, external_url: str | None) -> float:
        (notice,) = notification.notices
        event: dict[str, Any] = {
            "routing_key": self.read(self.routing_key),
            "dedup_key": notice.group_id,
            "event_action": "trigger" if notice.active else "resolve",
        }
        if notice.reason == "acknowledged":
            event["event_action"] = "acknowledge"
        elif notice.active:
            if notice.reopens:  # A trigger pages nobody while its key has an open alert.
                pause = self.post(encode(event | {"event_action": "resolve"})).wait
                time.sleep(max(pause, self.rate_limit.gap))
            event |= _trigger(
                replace(notice, incidents=tuple(notice.active), others=()), external_url
            )
        return self.post(encode(event)).wait


def _trigger(notice: Notice, external_url: str | None) -> dict[str, Any]:
    content, primary, run = render_notice(notice, external_url), notice.primary, notice.run
    return {
        "client": "runvitals",
        "links": [{"href": content.link, "text": "Open in runvitals"}] if content.link else [],
        "payload": {
            "summary": clip(f"{content.title}: {content.lines[0]}", 1024),
            "source": clip(printable(run.labels.get("instance") or run.name), 255),
            "severity": notice.severity,
            "timestamp": time_json(primary.started_at or notice.at),
            "component": clip(printable(run.name), 255),
            "class": primary.kind,
            "custom_details": {
                "what": content.lines,
                "trend": content.spark,
                **content.facts,
                "log": content.excerpt,
                "try": content.advice,
                "labels": content.labels,
            },
        },
    }
