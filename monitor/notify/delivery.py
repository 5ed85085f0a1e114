"""One attempt to deliver a message."""

from monitor.errors import UserError
from monitor.notify.notification import Notification
from monitor.notify.receivers.base import DeliveryError, Receiver


def attempt(
    receiver: Receiver, notification: Notification, external_url: str | None
) -> DeliveryError | float:
    """The failure, or the seconds for which the service asks to wait. Never raises."""
    try:
        return receiver.send(notification, external_url)
    except DeliveryError as error:
        return error
    except UserError as error:  # A secret that is being replaced, or a file system that is away.
        return DeliveryError(str(error).removeprefix(f"receiver {receiver.name}: "), retry=True)
    except Exception as error:  # Its text could quote a secret, and its sender must live on.
        return DeliveryError(f"unexpected {type(error).__name__}", retry=False)
