"""Made-up incidents for the tests of delivery."""

from dataclasses import replace

from pydantic import TypeAdapter

from monitor.core.model import Incident, IncidentChange, RunIdentity
from monitor.notify.notification import Notice, Notification
from monitor.notify.settings import ReceiverSettings

RUN = RunIdentity("ppo/train", {"instance": "node7", "team": "rl"})
COLLAPSE = Incident(
    id="a1",
    kind="reward_collapse",
    rule="reward_collapse",
    signal="reward",
    severity="critical",
    attempt=1,
    step=212,
    record=213,
    line=2650,
    onset_step=201,
    started_at=1_700_000_000.0,
    summary="Reward fell from 0.9 to -1.2 since step 201",
    before=0.9,
    after=-1.2,
    recent=(0.9, 0.92, 0.88, 0.2, -1.1, -1.2),
    excerpt=("step=212 reward=-1.2",),
    checkpoint="checkpoint-200",
    advice=("Resume with a lower learning rate.", "Read a few recent samples."),
)


def incident(id="a1", kind="reward_collapse", **fields):
    return replace(COLLAPSE, **{"id": id, "kind": kind, "rule": kind} | fields)


def ended(incident, reason="recovered"):
    return replace(incident, end_reason=reason, end_step=390, ended_at=incident.started_at + 600)


def changes(*incidents):
    return [IncidentChange("opened" if each.active else "ended", each) for each in incidents]


def notice(*incidents, run=RUN, **fields):
    reason = "opened" if incidents[0].active else "ended"
    given = {"group_id": incidents[0].id, "reason": reason, "at": 1_700_000_900.0} | fields
    return Notice(run=run, incidents=incidents, **given)


def message(*notices):
    return Notification("msg_1", "test", notices or (notice(COLLAPSE),))


def configured(type, **settings):
    return TypeAdapter(ReceiverSettings).validate_python({"type": type} | settings)
