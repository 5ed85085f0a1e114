"""E-mail over SMTP, in plain text. The messages of one failure are one thread."""

import contextlib
import re
import smtplib
import socket
import ssl
from email.message import EmailMessage
from email.utils import formatdate, parseaddr
from typing import Annotated, ClassVar, Literal, Self, cast

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from monitor.notify.network import Deadline
from monitor.notify.notification import Notification, notification_id
from monitor.notify.receivers.base import DeliveryError, RateLimit, Receiver, Secret
from monitor.notify.wording import clip, render

_PORTS = {"starttls": 587, "implicit": 465, "off": 25}
_BARE_ADDRESS = r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w.-]+"
_ADDRESS = re.compile(rf'{_BARE_ADDRESS}|("[^"\\]*" ?|[^"<>,;:@()\\]*)<{_BARE_ADDRESS}>', re.ASCII)
_ENHANCED_CODE = re.compile(rb"[45]\.\d{1,3}\.\d{1,3}\b")


def _address(text: str) -> str:
    if not (text.isprintable() and _ADDRESS.fullmatch(text)):
        raise ValueError("expected one address, such as me@example.org or Me <me@example.org>")
    return text


Address = Annotated[str, AfterValidator(_address)]


class Email(Receiver):
    rate_limit: ClassVar[RateLimit] = RateLimit(gap=1, digest=2000, gather=60, for_people=True)

    type: Literal["email"] = "email"
    host: str = Field(pattern=r"^([A-Za-z0-9_.-]+|[0-9A-Fa-f:]+)$")
    port: int | None = Field(default=None, ge=1, le=65535)
    sender: Address = Field(alias="from")
    to: Annotated[
        list[Address],
        Field(min_length=1),
        BeforeValidator(lambda value: [value] if type(value) is str else value),
    ]
    tls: Annotated[
        Literal["starttls", "implicit", "off"],
        BeforeValidator(lambda value: "off" if value is False else value),  # As YAML reads `off`.
    ] = "starttls"
    user: str | None = Field(default=None, pattern=r"^[ -~]+$")
    password: Secret = Secret()

    def send(self, notification: Notification, external_url: str | None) -> float:
        deadline = Deadline(self.timeout_seconds)
        try:
            refused = self._submit(self._message(notification, external_url), deadline)
        except smtplib.SMTPRecipientsRefused as error:
            raise _refusal("every recipient", *min(error.recipients.values())) from None
        except smtplib.SMTPResponseException as error:
            what = "login" if isinstance(error, smtplib.SMTPAuthenticationError) else "message"
            raise _refusal(f"the {what}", error.smtp_code, error.smtp_error) from None
        except smtplib.SMTPServerDisconnected:
            reason = f"the server hung up, or gave no answer within {self.timeout_seconds:g} s"
            raise DeliveryError(f"{reason}; check port and tls", retry=True) from None
        except smtplib.SMTPException:
            raise DeliveryError("the server offers no login that we know", retry=False) from None
        except OSError as error:
            raise deadline.failure(error, "the connection failed") from None
        if refused:  # Another try would send it to the others again.
            refusal = _refusal(", ".join(refused), *min(refused.values()))
            raise DeliveryError(f"{refusal}; the others have it", retry=False)
        return 0.0

    def _message(self, notification: Notification, external_url: str | None) -> EmailMessage:
        content, message = render(notification, external_url), EmailMessage()
        headers = {
            "From": self.sender,
            "To": ", ".join(self.to),
            # An encoded word in a run's name would be decoded, and could hold a line break.
            "Subject": f"[runvitals] {clip(content.title, 200)}".replace("=?", "= ?"),
            "Date": formatdate(notification.notices[-1].at),
            "Auto-Submitted": "auto-generated",
            **self._thread_headers(notification),
        }
        for name, value in headers.items():
            message[name] = value
        message.set_content(f"{content.heading}\n\n{content.plain()}\n", cte="quoted-printable")
        return message

    def _thread_headers(self, notification: Notification) -> dict[str, str]:
        """Ids are the same in a retry, but not in a later job: mail services drop repeats."""
        domain = parseaddr(self.sender)[1].rpartition("@")[2]

        def message_id(*parts: object) -> str:
            return f"<{notification_id(self.name, *parts)}@{domain}>"

        notice = notification.notices[0]
        own = message_id(notification.id, notice.at)
        if any(each.group_id != notice.group_id for each in notification.notices):
            return {"Message-ID": own}
        # All refer to one id, so the thread holds even if its first message went in a digest.
        thread, incidents = message_id(notice.group_id), notice.incidents + notice.others
        opening = [message_id(it.id, it.started_at) for it in incidents if it.id == notice.group_id]
        if notice.reason == "opened":
            return {"Message-ID": opening[0] if opening else own, "References": thread}
        references = [thread, *opening]
        return {
            "Message-ID": own,
            "References": " ".join(references),
            "In-Reply-To": references[-1],
        }

    def _submit(self, message: EmailMessage, deadline: Deadline) -> dict[str, tuple[int, bytes]]:
        """Gives the recipients that were refused, if others were not."""
        password = self.read(self.password)
        with deadline, contextlib.closing(self._connect()) as smtp:
            deadline.watch(cast(socket.socket, smtp.sock))
            smtp.ehlo_or_helo_if_needed()
            if self.tls == "starttls":
                if not smtp.has_extn("starttls"):
                    raise DeliveryError("the server offers no STARTTLS", retry=False)
                smtp.starttls(context=ssl.create_default_context())
            if self.user:
                smtp.login(self.user, password)
            refused = smtp.send_message(message)
            with contextlib.suppress(OSError):  # It has been accepted.
                smtp.quit()
        return refused

    def _connect(self) -> smtplib.SMTP:
        port, own_name, seconds = self.port or _PORTS[self.tls], _own_name(), self.timeout_seconds
        if self.tls == "implicit":
            context = ssl.create_default_context()
            return smtplib.SMTP_SSL(self.host, port, own_name, timeout=seconds, context=context)
        return smtplib.SMTP(self.host, port, own_name, seconds)

    @model_validator(mode="after")
    def _whole_login(self) -> Self:
        if bool(self.user) != bool(self.password.key):
            raise ValueError("give user and password together")
        return self


def _own_name() -> str | None:
    """The host's name if it is a full one, and otherwise smtplib looks that up."""
    name = socket.gethostname()
    return name if "." in name and name.isascii() else None


def _refusal(what: str, code: int, reply: bytes | str) -> DeliveryError:
    """Only the codes are quoted, since a reply could echo the login."""
    enhanced = _ENHANCED_CODE.match(reply) if isinstance(reply, bytes) else None
    codes = f"{code} {enhanced[0].decode()}" if enhanced else str(code)
    return DeliveryError(f"the server refused {what}: SMTP {codes}", retry=not 500 <= code < 600)
