"""A pipeline that has read its log again ends up believing what the receivers were told."""

from collections.abc import Iterable
from dataclasses import replace

from monitor.core import clock
from monitor.core.model import Incident, IncidentChange
from monitor.daemon.runs.backfill import BackfillFilter
from monitor.daemon.runs.outgoing import shifted
from monitor.notify.notification_log import Told
from monitor.pipeline.pipeline import Pipeline


def adopt(
    pipeline: Pipeline, backfill: BackfillFilter, told: Told, unsent: Iterable[IncidentChange]
) -> list[IncidentChange]:
    """Have the pipeline go on with what was sent. Gives what the outbox must learn of that.

    `unsent` are the changes that the outbox is yet to be given.
    """
    lead = clock.lead()
    latest = {each.id: each for each in (*told.active, *(change.incident for change in unsent))}
    ended = told.ended | {each.id for each in latest.values() if not each.active}
    was_open = [each for each in latest.values() if each.id not in ended]
    sent = {each.key: each.id for each in was_open}
    sent |= {key: id_ for key, id_ in backfill.sent.items() if id_ not in ended}
    pipeline.adopt(sent, [shifted(each, -lead) for each in was_open], told.ended | latest.keys())
    backfill.adopted(pipeline.incidents, {*sent.values(), *(each.id for each in was_open)})
    known = {each.id: shifted(each, lead) for each in pipeline.incidents}
    return [_change(old, known.get(old.id)) for old in was_open if known.get(old.id) != old]


def _change(old: Incident, new: Incident | None) -> IncidentChange:
    """How an incident that was sent as open stands in the new reading."""
    if new and new.active:
        return IncidentChange("escalated", new)
    reason, step = (new.end_reason, new.end_step) if new else ("expired", None)
    over = replace(old, end_reason=reason, end_step=step, ended_at=clock.to_wall(clock.now()))
    return IncidentChange("ended", over)
