"""What the receivers that speak HTTP share."""

import json
from typing import ClassVar
from urllib.parse import urlsplit

from pydantic import Field, SecretStr

from monitor.notify.receivers.base import RateLimit, Receiver, Reply

REMIND_SECONDS = 4 * 3600


def encode(payload: object) -> bytes:
    return json.dumps(payload, ensure_ascii=False, allow_nan=False).encode(errors="replace")


class WebReceiver(Receiver):
    required_secrets: ClassVar[tuple[str, ...]] = ("url",)

    url: SecretStr | None = None
    url_file: str | None = Field(default=None, repr=False)
    url_env: str | None = Field(default=None, repr=False)

    def address(self) -> str:
        return self.read_secret("url")

    def check(self) -> None:
        super().check()
        try:
            parts = urlsplit(self.address())
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise self.fault("url", "expected an address that starts with https:// or http://")

    def post(self, body: bytes, headers: dict[str, str] | None = None) -> float:
        return self.request(body, headers).wait

    def request(self, body: bytes, headers: dict[str, str] | None = None) -> Reply:
        from monitor.notify.transport import post  # httpx is slow to import, and `scan` needs none.

        return post(self.address(), body, headers or {}, self.timeout_seconds)


class BearerAuthReceiver(WebReceiver):
    """A service of the user's own, which may ask for a bearer token."""

    token: SecretStr | None = None
    token_file: str | None = Field(default=None, repr=False)
    token_env: str | None = Field(default=None, repr=False)

    def authorization(self) -> dict[str, str]:
        token = self.read_secret("token")
        return {"authorization": f"Bearer {token}"} if token else {}


class ChatReceiver(WebReceiver):
    """A channel that people read. Slack allows one message a second."""

    rate_limit: ClassVar[RateLimit] = RateLimit(gap=1.05, digest=2000, gather=10, for_people=True)

    remind_seconds: float = Field(default=REMIND_SECONDS, ge=0, allow_inf_nan=False)
