"""Discord webhooks."""

import re
from typing import Literal
from urllib.parse import urlsplit

from monitor.notify.notification import Notification
from monitor.notify.receivers.web import ChatReceiver, encode
from monitor.notify.wording import clip, render

_COLOURS = {"critical": 0xD32F2F, "warning": 0xF57C00, "good": 0x2E7D32, "neutral": 0x9E9E9E}
_MARKUP = re.compile(r"([\\`*_~|<>\[\]#@]|:(?=//))")
_FIELD = 1000


class Discord(ChatReceiver):
    type: Literal["discord"] = "discord"

    def address(self) -> str:
        """Without `wait`, Discord reports success for a message that it did not store."""
        parts = urlsplit(super().address())
        query = [pair for pair in parts.query.split("&") if pair and not pair.startswith("wait=")]
        return parts._replace(query="&".join([*query, "wait=true"])).geturl()

    def send(self, notification: Notification, external_url: str | None) -> float:
        content = render(notification, external_url)
        # At most four facts are long, so the limits below add up to less than a message's 6,000.
        fields = [
            {"name": name, "value": _literal([value], 200), "inline": True}
            for name, value in content.facts.items()
        ]
        advice = _literal([f"• {line}" for line in content.advice], _FIELD)
        log = clip("\n".join(content.excerpt).replace("`", "'"), _FIELD)
        fields += content.in_order(
            [{"name": "What to try", "value": advice}],
            [{"name": "Log", "value": f"```\n{log}\n```"}],
        )
        embed = {
            "title": _literal([content.heading], 256),
            "description": _literal([*content.lines, content.spark], 1900 if fields else 4096),
            "color": _COLOURS[content.tone],
            "fields": fields,
            # A footer takes no markup.
            **({"footer": {"text": clip(content.labels, 400)}} if content.labels else {}),
            **({"url": content.link} if content.link else {}),
        }
        return self.post(encode({"embeds": [embed], "allowed_mentions": {"parse": []}})).wait


def _literal(lines: list[str], limit: int) -> str:
    return clip(_MARKUP.sub(r"\\\1", "\n".join(filter(None, lines))), limit)
