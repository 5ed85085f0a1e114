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
    for each in incidents:
        was_cut_short = each.end_reason == "superseded" or status == "stopped"
        is_grave = each.severity == "critical" or each.kind == "crash"
        is_grave |= each.kind == "stall" and was_cut_short
        is_real = each.is_alert and not each.predicted and each.kind != "blind"
        is_real &= not each.is_of_trial_alone  # The job went on, and its trials tell of that.
        if is_real and is_grave and each.end_reason in _UNRECOVERED:
            known = first.get(each.attempt, each)
            first[each.attempt] = max(known, each, key=lambda it: it.severity == "critical")
    return list(first.values())


def last_failure(incidents: Iterable[Incident], status: Status) -> Incident | None:
    """The one that the run has ended with, or is in."""
    lasting = (each for each in incidents if each.end_reason != "superseded")
    return next(reversed(failures(lasting, status)), None)


def cause_of(failure: Incident) -> str:
    return failure.cause.kind if failure.cause else failure.kind
