"""Slack incoming webhooks. All text is `plain_text`, so none of it can ping, format or link."""

import html
import re
from typing import Any, Literal

from monitor.notify.notification import Notification
from monitor.notify.receivers.web import ChatReceiver, encode
from monitor.notify.wording import NotificationContent, clip, render

_HEADER, _SECTION = 150, 3000
_CUT_ENTITY = re.compile(r"&[a-z]*…$")


class Slack(ChatReceiver):
    type: Literal["slack"] = "slack"

    def send(self, notification: Notification, external_url: str | None) -> float:
        content = render(notification, external_url)
        payload = {
            "text": _escaped(f"{content.heading}\n{content.lines[0]}", _SECTION),
            "blocks": _blocks(content),
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        return self.post(encode(payload)).wait


def _escaped(text: str, limit: int) -> str:
    return _CUT_ENTITY.sub("…", clip(html.escape(text, quote=False), limit))


def _plain(text: str, limit: int = _SECTION) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, limit), "emoji": False}


def _section(lines: list[str]) -> dict[str, Any]:
    return {"type": "section", "text": _plain("\n".join(lines))}


def _context(text: str) -> dict[str, Any]:
    return {"type": "context", "elements": [_plain(text, 2000)]}


def _blocks(content: NotificationContent) -> list[dict[str, Any]]:
    # A digest may need several sections. Each breaks at a space, with room left for escapes.
    text = clip("\n".join(filter(None, [*content.lines, content.spark])), 4 * _SECTION)
    pieces = re.findall(r"(?s)\S.{0,2500}(?=\s|$)|\S{2500}", text)
    fields = [_plain(f"{name}: {value}", 2000) for name, value in content.facts.items()]
    advice = _section(["What to try", *(f"• {line}" for line in content.advice)])
    log = [{"type": "divider"}, *map(_context, content.excerpt)]
    link = content.link and f"<{_escaped(content.link, _SECTION)}|Open in runvitals>"
    blocks = [
        {"type": "header", "text": _plain(content.heading, _HEADER)},
        *(_section([piece]) for piece in pieces),
        {"type": "section", "fields": fields} if fields else None,
        *content.in_order([advice], log),
        _context(content.labels) if content.labels else None,
        {"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}}
        if link
        else None,
    ]
    return [block for block in blocks if block]
