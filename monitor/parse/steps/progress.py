"""A run's place (attempt, record, step), and the items that reading it has produced."""

from dataclasses import replace

from monitor.events import (
    AttemptStarted,
    ErrorLogged,
    Event,
    Item,
    JobFinished,
    JobStopped,
    StepsPlanned,
)
from monitor.model import Sample
from monitor.snapshot import stateful


@stateful
class RunProgress:
    def __init__(self) -> None:
        self.out: list[Item] = []
        self.attempts = 1
        self.records = 0
        self.attempt_records = 0
        self.step: int | None = None
        self.stride = 0  #: Steps between the last two records; 0 until there are two.
        self.total_steps: int | None = None
        self.filled: set[str] = set()  #: The signals that the current record has.
        self.owed: dict[str, float] = {}  #: Values that belong to the next record.
        self.ended = False  #: Since the last record, something has said that the job is over.
        self._finished_at = -1
        self.lines = 0
        self.skipped: dict[str, int] = {}

    def open_record(self, step: int) -> None:
        if self.attempt_records and self.step is not None and step > self.step:
            self.stride = step - self.step
        self.step = step
        self.records += 1
        self.attempt_records += 1
        self.filled = set()
        self.ended = False

    def new_attempt(self, line: int | None) -> None:
        self.emit(AttemptStarted(), line)
        self.attempts += 1
        self.attempt_records = self.stride = 0

    def forget_records(self) -> None:
        """What was counted so far turned out not to be the training steps."""
        self.records -= self.attempt_records
        self.attempt_records = self.stride = 0
        self.plan(None)
        self.filled = set()

    def sample(
        self, values: dict[str, float], line: int | None, text: str, step: int | None
    ) -> None:
        self.filled.update(values)
        step = self.step or 0 if step is None else step
        self.out.append(Sample(step, self.records, line, values, text))

    def plan(self, total_steps: int | None) -> None:
        if total_steps != self.total_steps:
            self.total_steps = total_steps
            self.emit(StepsPlanned(total=total_steps))

    def emit(self, event: Event, line: int | None = None, text: str = "") -> None:
        """Give out an event, at the run's present place."""
        if isinstance(event, JobFinished):
            if self._finished_at == self.records and self.ended:
                return  # Every rank says so, and so does the bar.
            self._finished_at = self.records
        self.ended |= isinstance(event, ErrorLogged | JobFinished | JobStopped)
        self.out.append(replace(event, step=self.step, record=self.records, line=line, text=text))

    def skip(self, reason: str) -> None:
        """Count a piece of input that was not read."""
        self.skipped[reason] = self.skipped.get(reason, 0) + 1

    def drain(self) -> list[Item]:
        items, self.out = self.out, []
        return items
