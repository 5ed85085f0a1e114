"""What a person's answer to an alert changes. Each function gives the notifications now owed."""

from monitor.core.model import Incident, RunIdentity
from monitor.notify.alert_group import AlertGroup
from monitor.notify.notification import Notification
from monitor.notify.notification_log import NotificationLog, ended_for


def acknowledge(
    log: NotificationLog, run: RunIdentity, incident: Incident, now: float, given: bool = True
) -> list[Notification]:
    """A failure and its symptoms are acknowledged together, as they are sent together."""
    group = log.groups.get(log.group_of(incident)) or AlertGroup(incident.id, run)
    new = [each for each in group.active.values() if log.archive.is_acknowledged(each) != given]
    for each in (incident, *new):
        log.archive.acknowledge(run, each, now, given)
    told = (log.news(group, each, now) for each in log.receivers if each.takes_acknowledgements)
    return [message for news in told for message in news.answers(new, given)]


def call_false(
    log: NotificationLog, run: RunIdentity, incident: Incident, latest: float | None, now: float
) -> list[Notification]:
    """Close it and its like. `latest` is where its signal stands."""
    alarms = log.false_alarms
    if incident.active or incident.id in log.ended:  # Else its name may be a later run's.
        alarms.add(run.name, incident, latest, now)
    closed = [each for each in log.active(*run.names) if not alarms.screen(run, each)]
    for each in closed:
        if each.id not in alarms:
            alarms.add(run.name, each, None, now)
    log.archive.acknowledge(run, incident, now, True)
    owed = log.close(run, closed, "false_alarm", now)
    log.archive.note(run, ended_for(incident, "false_alarm", incident.ended_at or now), now)
    return owed


def take_back(
    log: NotificationLog, run: RunIdentity, incident: Incident, now: float
) -> list[Notification]:
    """Undo an acknowledgement or a false alarm."""
    alarms, owed = log.false_alarms, acknowledge(log, run, incident, now, given=False)
    marked = [each.incident for each in alarms.values() if each.concerns(run, incident)]
    if incident.id not in {each.id for each in marked}:
        return owed
    for each in marked:
        alarms.remove(each.id)
        log.archive.restore(run, each, now)
    still_wrong = [each for each in marked if each.active and each.id in log.ended]
    log.ended.remove(*(each.id for each in still_wrong))
    return owed + log.record(run, still_wrong, now, insist=True)
