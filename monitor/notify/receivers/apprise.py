"""Any service that the Apprise library knows: Telegram, ntfy, Feishu, DingTalk and others."""

import logging
import re
from typing import TYPE_CHECKING, Literal

from monitor.notify.notification import Notification
from monitor.notify.receivers.base import DeliveryError
from monitor.notify.receivers.web import ChatReceiver
from monitor.notify.wording import render

if TYPE_CHECKING:
    import apprise

_TYPES = {"critical": "failure", "warning": "warning", "good": "success", "neutral": "info"}
#: What starts a mention, or a link behind other words, in some service's markup.
_MARKUP = re.compile(r"@(?=\S)|<(?=\S)|\](?=\()")


class Apprise(ChatReceiver):
    type: Literal["apprise"] = "apprise"

    def check(self) -> None:
        self._client()

    def send(self, notification: Notification, external_url: str | None) -> float:
        content = render(notification, external_url)
        accepted = self._client().notify(
            title=_literal(content.title),
            body=_literal(content.plain()),
            notify_type=_TYPES[content.tone],
            body_format="text",
            timeout=self.timeout_seconds,
        )
        if not accepted:
            raise DeliveryError("the service refused it, or could not be reached", retry=True)
        return 0.0

    def _client(self) -> "apprise.Apprise":
        try:
            import apprise
        except ImportError:
            raise self.fault(
                "type",
                "Apprise is missing: pip install 'runvitals[apprise]',"
                " or pipx inject runvitals apprise",
            ) from None
        for name in ("apprise", "urllib3"):  # They log URLs and replies, which hold secrets.
            logger = logging.getLogger(name)
            logger.propagate, logger.handlers = False, [logging.NullHandler()]
        client = apprise.Apprise()
        if not client.add(self.address()):
            raise self.fault("url", "expected a URL that Apprise knows, such as ntfys://TOPIC")
        return client


def _literal(text: str) -> str:
    return _MARKUP.sub("\\g<0>\N{ZERO WIDTH SPACE}", text)
