"""What the receivers that speak HTTP share."""

import json
from contextlib import suppress
from typing import ClassVar
from urllib.parse import urlsplit

from monitor.notify.receivers.base import RateLimit, Receiver, Reply, Secret


def encode(payload: object) -> bytes:
    return json.dumps(payload, ensure_ascii=False, allow_nan=False).encode(errors="replace")


class WebReceiver(Receiver):
    url: Secret

    def address(self) -> str:
        return self.read(self.url)

    def check(self) -> None:
        super().check()
        with suppress(ValueError):
            parts = urlsplit(self.address())
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return
        raise self.fault("url", "expected an address that starts with https:// or http://")

    def post(self, body: bytes, headers: dict[str, str] | None = None) -> Reply:
        from monitor.notify.transport import post  # httpx is slow to import, and `scan` needs none.

        return post(self.address(), body, headers or {}, self.timeout_seconds)


class BearerAuthReceiver(WebReceiver):
    """A service of the user's own, which may ask for a bearer token."""

    token: Secret = Secret()

    def post(self, body: bytes, headers: dict[str, str] | None = None) -> Reply:
        bearer = {"authorization": f"Bearer {self.read(self.token)}"} if self.token.key else {}
        return super().post(body, bearer | (headers or {}))


class ChatReceiver(WebReceiver):
    """A channel that people read. Slack allows one message a second."""

    rate_limit: ClassVar[RateLimit] = RateLimit(gap=1.05, digest=2000, gather=10, for_people=True)
