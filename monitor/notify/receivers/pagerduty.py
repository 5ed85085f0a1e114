"""PagerDuty's Events API, version 2. A failure and its symptoms are one alert there."""

import time
from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import Field, SecretStr

from monitor.core.formatting import printable
from monitor.notify.notification import Notification
from monitor.notify.receivers.base import RateLimit
from monitor.notify.receivers.web import WebReceiver, encode
from monitor.notify.wording import clip, render_notice
from monitor.reports.report import time_json

DEFAULT_URL = "https://events.pagerduty.com/v2/enqueue"


class PagerDuty(WebReceiver):
    rate_limit: ClassVar[RateLimit] = RateLimit(gap=0.55)  # 120 events a minute are allowed.
    required_secrets: ClassVar[tuple[str, ...]] = ("routing_key",)
    alerts_only: ClassVar[bool] = True
    takes_acknowledgements: ClassVar[bool] = True

    type: Literal["pagerduty"] = "pagerduty"
    routing_key: SecretStr | None = None
    routing_key_file: str | None = Field(default=None, repr=False)
    routing_key_env: str | None = Field(default=None, repr=False)

    def address(self) -> str:
        return super().address() or DEFAULT_URL

    def check(self) -> None:
        super().check()
        if len(self.read_secret("routing_key")) != 32:
            raise self.fault("routing_key", "expected the 32 characters of an integration key")

    def send(self, notification: Notification, external_url: str | None) -> float:
        (notice,) = notification.notices
        event: dict[str, Any] = {
            "routing_key": self.read_secret("routing_key"),
            "dedup_key": notice.group_id,
            "event_action": "trigger" if notice.active else "resolve",
        }
        if notice.reason == "acknowledged":
            event["event_action"] = "acknowledge"
        elif notice.active:
            if notice.reopens:  # A trigger pages nobody while its key has an open alert.
                pause = self.post(encode(event | {"event_action": "resolve"}))
                time.sleep(max(pause, self.rate_limit.gap))
            notice = replace(notice, incidents=tuple(notice.active), others=())
            content, primary, run = render_notice(notice, external_url), notice.primary, notice.run
            details = {"log": content.excerpt, "try": content.advice, "labels": content.labels}
            event["client"] = "runvitals"
            event["links"] = [{"href": content.link, "text": "Open in runvitals"}] * bool(
                content.link
            )
            event["payload"] = {
                "summary": clip(f"{content.title}: {content.lines[0]}", 1024),
                "source": clip(printable(run.labels.get("instance") or run.name), 255),
                "severity": notice.severity,
                "timestamp": time_json(primary.started_at or notice.at),
                "component": clip(printable(run.name), 255),
                "class": primary.kind,
                "custom_details": {"what": content.lines, "trend": content.spark}
                | content.facts
                | details,
            }
        return self.post(encode(event))
