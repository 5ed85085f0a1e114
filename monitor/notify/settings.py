"""The table of receivers, as the configuration sees them."""

from collections import Counter
from typing import Annotated

from pydantic import AfterValidator, Field, TypeAdapter

from monitor.errors import UserError
from monitor.notify.receivers.alertmanager import Alertmanager
from monitor.notify.receivers.apprise import Apprise
from monitor.notify.receivers.command import Command
from monitor.notify.receivers.discord import Discord
from monitor.notify.receivers.email import Email
from monitor.notify.receivers.pagerduty import PagerDuty
from monitor.notify.receivers.slack import Slack
from monitor.notify.receivers.teams import Teams
from monitor.notify.receivers.webhook import Webhook

ReceiverSettings = Annotated[
    Alertmanager | Apprise | Command | Discord | Email | PagerDuty | Slack | Teams | Webhook,
    Field(discriminator="type"),
]


def _named_apart(receivers: list[ReceiverSettings]) -> list[ReceiverSettings]:
    for name, count in Counter(each.name for each in receivers).items():
        if count > 1:
            raise ValueError(f"{count} receivers are named {name}: give each a name of its own")
    return receivers


RECEIVERS = TypeAdapter[list[ReceiverSettings]](
    Annotated[list[ReceiverSettings], AfterValidator(_named_apart)]
)


def receiver(kind: str, url: str, origin: str) -> ReceiverSettings:
    """The receiver that a flag or a variable, named by `origin`, stands for."""
    made = (Slack if kind == "slack" else Webhook).model_validate({"url": url})
    try:
        made.check()
    except UserError:
        raise UserError(f"{origin}: expected a URL that starts with https:// or http://") from None
    return made
