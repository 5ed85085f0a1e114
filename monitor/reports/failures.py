"""Which of a run's alerts cost it work, and so how it has turned out."""

from collections.abc import Iterable

from monitor.core.model import Incident, Status

#: An alert with one of these ends was still true when its attempt was over.
_UNRECOVERED = (None, "superseded", "expired")


def failures(incidents: Iterable[Incident], status: Status) -> list[Incident]:
    """Of each attempt, the first alert that it did not get over, if that was no mere doubt.

    A critical one comes before a warning, such as that of a restart which never got to a step.
    """
    first: dict[int, Incident] = {}
    for each in (each for each in incidents if _has_cost_work(each, status)):
        known = first.get(each.attempt, each)
        first[each.attempt] = max(known, each, key=lambda it: it.severity == "critical")
    return list(first.values())


def _has_cost_work(alert: Incident, status: Status) -> bool:
    was_cut_short = alert.end_reason == "superseded" or status == "stopped"
    return (
        alert.is_alert
        and alert.end_reason in _UNRECOVERED
        and not (alert.predicted or alert.kind == "blind")
        and not alert.is_of_trial_alone  # The job went on, and its trials tell of that.
        and (
            alert.severity == "critical"
            or alert.kind == "crash"
            or (alert.kind == "stall" and was_cut_short)
        )
    )


def last_failure(incidents: Iterable[Incident], status: Status) -> Incident | None:
    """The one that the run has ended with, or is in."""
    lasting = (each for each in incidents if each.end_reason != "superseded")
    return next(reversed(failures(lasting, status)), None)


def cause_of(failure: Incident) -> str:
    return failure.cause.kind if failure.cause else failure.kind
