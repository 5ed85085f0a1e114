"""The alert that `test-alert` sends."""

import hashlib
import time

from monitor.core.model import Incident, RunIdentity
from monitor.errors import UserError
from monitor.notify.delivery import attempt
from monitor.notify.notification import Notice, Notification, Reason, notification_id
from monitor.notify.receivers.base import DeliveryError, Receiver
from monitor.notify.wording import TEST_RULE


def send_sample(
    receiver: Receiver, labels: dict[str, str], external_url: str | None, resolve: bool
) -> str | None:
    """One attempt. Gives its failure, if it had one."""
    try:
        receiver.check()
    except UserError as error:
        return str(error).removeprefix(f"receiver {receiver.name}: ")
    notice = _notice(RunIdentity("runvitals-test", labels), time.time(), resolve)
    notification = Notification(notification_id(receiver.name, notice.at), receiver.name, (notice,))
    result = attempt(receiver, notification, external_url)
    return str(result) if isinstance(result, DeliveryError) else None


def _notice(run: RunIdentity, now: float, resolve: bool) -> Notice:
    # It is of no real kind, so that a command that acts on some kinds leaves it alone.
    incident = Incident(
        id=hashlib.sha256(repr(run).encode()).hexdigest()[:16],
        kind="custom",
        rule=TEST_RULE,
        signal="reward",
        severity="warning",
        attempt=1,
        step=212,
        record=212,
        line=None,
        onset_step=201,
        started_at=now,
        ended_at=now if resolve else None,
        end_reason="recovered" if resolve else None,
        summary="This is a test of runvitals, with made-up values. No run is in trouble.",
        before=0.9,
        after=0.1,
        recent=(0.7, 0.75, 0.82, 0.8, 0.86, 0.9, 0.88, 0.91, 0.6, 0.3, 0.12, 0.1),
        excerpt=("step=212 reward=0.1",),
        checkpoint="checkpoint-200",
        advice=("Nothing: a real alert says here what to try.",),
    )
    reason: Reason = "ended" if resolve else "opened"
    return Notice(group_id=incident.id, reason=reason, run=run, incidents=(incident,), at=now)
