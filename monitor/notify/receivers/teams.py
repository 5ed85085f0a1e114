"""Microsoft Teams, through a workflow that a webhook request triggers."""

from typing import Any, ClassVar, Literal

from monitor.notify.notification import Notification
from monitor.notify.receivers.base import RateLimit
from monitor.notify.receivers.web import ChatReceiver, encode
from monitor.notify.wording import NotificationContent, clip, render

_COLOURS = {"critical": "attention", "warning": "warning", "good": "good", "neutral": "default"}
_MOST_BYTES = 24_000  # Teams takes about 28 KB.


class Teams(ChatReceiver):
    # A flow may post 25 times in 300 s. Ten at once and then one every 25 s make 22, which leaves
    # room for the last messages of a daemon that exits.
    rate_limit: ClassVar[RateLimit] = ChatReceiver.rate_limit._replace(
        gather=25, window=300, strict=True
    )

    type: Literal["teams"] = "teams"

    def send(self, notification: Notification, external_url: str | None) -> float:
        content = render(notification, external_url)
        body = _body(content)
        while len(payload := _payload(body, content.link)) > _MOST_BYTES and len(body) > 1:
            body.pop()
        return self.post(payload).wait


def _text(text: str, **style: object) -> dict[str, Any]:
    """A TextRun is shown as it is; a TextBlock would read Markdown links in it."""
    run = {"type": "TextRun", "text": clip(text, 4000), **style}
    return {"type": "RichTextBlock", "inlines": [run]}


def _body(content: NotificationContent) -> list[dict[str, Any]]:
    facts = [f"{name}: {value}" for name, value in content.facts.items()]
    return [
        _text(content.heading, weight="bolder", size="medium", color=_COLOURS[content.tone]),
        *(_text(line) for line in [*content.lines, content.spark, *facts] if line),
        *content.in_order(
            [_text(f"Try: {line}") for line in content.advice],
            [_text(line, fontType="monospace", size="small") for line in content.excerpt],
        ),
        *([_text(content.labels, isSubtle=True, size="small")] if content.labels else []),
    ]


def _payload(body: list[dict[str, Any]], link: str | None) -> bytes:
    content: dict[str, Any] = {
        "$schema": "http://adaptivecards.io/schemas/adaptive-card.json",
        "type": "AdaptiveCard",
        "version": "1.2",
        "body": body,
    }
    if link:
        content["actions"] = [{"type": "Action.OpenUrl", "title": "Open in runvitals", "url": link}]
    attachment = {
        "contentType": "application/vnd.microsoft.card.adaptive",
        "contentUrl": None,
        "content": content,
    }
    return encode({"type": "message", "attachments": [attachment]})
