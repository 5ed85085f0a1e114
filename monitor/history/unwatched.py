"""A run whose daemon has ended before it did is not known to be running."""

from collections.abc import Iterable
from dataclasses import replace

from monitor.core.contact import running_contacts
from monitor.core.formatting import clock
from monitor.history.records import RunRecord
from monitor.reports.report import UNWATCHED, InputProblem, RunReport

_ADVICE = "Start `runvitals watch` on its log again, or check it with `runvitals scan`."


def as_they_stand(records: Iterable[RunRecord]) -> list[RunReport]:
    daemons = {(each.host, each.pid, each.state_dir) for each in running_contacts()}
    return [
        each.run
        if each.run.ended_at or (each.host, each.pid, each.state_dir) in daemons
        else _unwatched(each)
        for each in records
    ]


def _unwatched(record: RunRecord) -> RunReport:
    summary = f"Nothing has watched it since {clock(record.at)}, so how it went on is not known."
    problem = InputProblem(UNWATCHED, summary, (_ADVICE,) * bool(record.files))
    return replace(record.run, input_problem=problem)
