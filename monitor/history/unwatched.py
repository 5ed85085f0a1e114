"""A run whose daemon has ended before it did is not known to be running."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from monitor.core.contact import running_contacts
from monitor.core.formatting import clock
from monitor.history.records import RunRecord
from monitor.reports.report import UNWATCHED, InputProblem, RunReport

_ADVICE = "Start `runvitals watch` on its log again, or check it with `runvitals scan`."


def as_they_stand(records: Iterable[RunRecord]) -> list[RunReport]:
    is_watched = _has_daemon()
    return [it.run if it.run.ended_at or is_watched(it) else _unwatched(it) for it in records]


def left_with_alert(records: Iterable[RunRecord], prefix: str) -> RunRecord | None:
    """The run with an alert whose id starts so, if it is the only one and its daemon has ended."""
    found = [it for it in records if any(i.id.startswith(prefix) for i in it.run.incidents)]
    return found[0] if len(found) == 1 and not _has_daemon()(found[0]) else None


def _has_daemon() -> Callable[[RunRecord], bool]:
    daemons = {(each.host, each.pid, each.state_dir) for each in running_contacts()}
    return lambda record: (record.host, record.pid, record.state_dir) in daemons


def _unwatched(record: RunRecord) -> RunReport:
    summary = f"Nothing has watched it since {clock(record.at)}, so how it went on is not known."
    problem = InputProblem(UNWATCHED, summary, (_ADVICE,) * bool(record.files))
    return replace(record.run, input_problem=problem)
