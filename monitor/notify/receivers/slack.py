"""Slack incoming webhooks. All text is `plain_text`, so none of it can ping, format or link."""

import re
from typing import Any, Literal

from monitor.notify.notification import Notification
from monitor.notify.receivers.web import ChatReceiver, encode
from monitor.notify.wording import Card, card, clip

_HEADER, _SECTION = 150, 3000
_MOST_TEXT = 4 * _SECTION
_CUT_ENTITY = re.compile(r"&[a-z]*…$")


class Slack(ChatReceiver):
    type: Literal["slack"] = "slack"

    def send(self, message: Notification, external_url: str | None) -> float:
        words = card(message, external_url)
        payload = {
            "text": _escaped(f"{words.heading}\n{words.lines[0]}", _SECTION),
            "blocks": _blocks(words),
            "mrkdwn": False,
            "unfurl_links": False,
            "unfurl_media": False,
        }
        return self.post(encode(payload))


def _escaped(text: str, limit: int) -> str:
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return _CUT_ENTITY.sub("…", clip(text, limit))


def _plain(text: str, limit: int = _SECTION) -> dict[str, Any]:
    return {"type": "plain_text", "text": _escaped(text, limit), "emoji": False}


def _section(lines: list[str]) -> dict[str, Any]:
    return {"type": "section", "text": _plain("\n".join(lines))}


def _context(text: str) -> dict[str, Any]:
    return {"type": "context", "elements": [_plain(text, 2000)]}


def _blocks(words: Card) -> list[dict[str, Any]]:
    blocks: list[dict[str, Any]] = [{"type": "header", "text": _plain(words.heading, _HEADER)}]
    text = "\n".join(filter(None, [*words.lines, words.spark]))
    # A digest may need several sections. Each breaks at a space, with room left for escapes.
    for piece in re.findall(r"(?s)\S.{0,2500}(?=\s|$)|\S{2500}", clip(text, _MOST_TEXT)):
        blocks.append(_section([piece]))
    if words.facts:
        fields = [_plain(f"{name}: {value}", 2000) for name, value in words.facts.items()]
        blocks.append({"type": "section", "fields": fields})
    advice = ["What to try", *(f"• {line}" for line in words.advice)]
    log = [{"type": "divider"}, *map(_context, words.excerpt)]
    blocks += words.in_order(
        [_section(advice)] if words.advice else [], log if words.excerpt else []
    )
    if words.labels:
        blocks.append(_context(words.labels))
    if words.link and len(words.link) < _SECTION - 500:
        link = f"<{_escaped(words.link, _SECTION)}|Open in runvitals>"
        blocks.append(
            {"type": "section", "text": {"type": "mrkdwn", "text": link, "verbatim": True}}
        )
    return blocks
