"""A run's place (attempt, record, step), and the items that reading it has produced."""

from dataclasses import replace

from monitor.core.events import (
    AttemptStarted,
    ErrorLogged,
    Event,
    Item,
    JobFinished,
    JobStopped,
    Progressed,
    StepsPlanned,
    TrackerEnded,
    TrialLogged,
)
from monitor.core.snapshot import stateful
from monitor.parse.entry import LoggedEntry
from monitor.parse.steps.endings import EndingFilter

#: Steps that show that a job has got over a failure. Other ranks may log one or two after it.
_STEPS_TO_SURVIVE = 3


def is_ending(event: object) -> bool:
    """After a doubtful ending, a lower step may still be just the next epoch's."""
    if isinstance(event, JobFinished):
        return event.certain
    if isinstance(event, TrialLogged):
        return event.says in ("begins", "next", "failed", "pruned", "finished")
    return isinstance(event, ErrorLogged | JobStopped | TrackerEnded)


@stateful
class RunProgress:
    def __init__(self, keep_entries: bool) -> None:
        self.out: list[Item] = []
        #: The main rank's entries, for whoever takes them from here.
        self.logged: list[LoggedEntry] | None = [] if keep_entries else None
        self.attempts = 1
        self.records = 0
        self.attempt_records = 0
        self.step: int | None = None
        self.stride = 0  #: Steps between the last two records; 0 until there are two.
        self.length = StepsPlanned(total=None)
        self.source = ""  #: Of what is being read.
        self.advances = 0  #: How often the training loop's bar has moved,
        self.rows = 0  #: and how often any count has.
        self.announced_scale: float | None = None  #: The loss scale of the next record.
        self.ended = False  #: Since the last record, something has said that the job is over.
        #: The same, or a file has begun anew, or the bar went back: a lower step is a restart.
        self.may_have_ended = False
        self._finished_at = -1
        self._failed_in: str | None = None  # The file of a failure or a stop with no record since,
        self._steps_since: set[int] = set()  # and its steps since.
        self.endings = EndingFilter()
        self.study_console = ""  #: The file in which a library began its trials.
        self.lines = 0
        self.skipped: dict[str, int] = {}

    def open_record(self, step: int) -> None:
        if self.attempt_records and self.step is not None and step > self.step:
            self.stride = step - self.step
        self.step = step
        self.records += 1
        self.attempt_records += 1
        self.ended = self.may_have_ended = False
        if self.source == self._failed_in:  # Another file may only flush what came before.
            self._failed_in = None

    def note_step_behind(self, source: str, step: int) -> None:
        """A file that is read after another may show an error among steps that are no news."""
        if source == self._failed_in:
            self._steps_since.add(step)
            if len(self._steps_since) >= _STEPS_TO_SURVIVE:
                self.ended, self.may_have_ended, self._failed_in = False, False, None
                self.emit(Progressed())

    def new_attempt(self, line: int | None) -> None:
        self.emit(AttemptStarted(line=line))
        self.attempts += 1
        self.endings.on_attempt()
        self.attempt_records = self.stride = 0

    def recount(self, attempt_records: int) -> None:
        """Another stream counts the steps from now on, and has had so many records."""
        self.records += attempt_records - self.attempt_records
        self.attempt_records, self.stride, self.step = attempt_records, 0, None

    def plan(self, length: StepsPlanned) -> None:
        known, self.length = self.length, length
        if length != known:
            self.emit(length)

    def emit(self, event: Event) -> None:
        """Give out an event, at the run's present place."""
        between_launches = self.may_have_ended or self.attempt_records < 2
        if not self.endings.passes(event, self.records, between_launches):
            return
        if isinstance(event, JobFinished) and event.certain:
            if self._finished_at == self.records and self.ended:
                return  # Every rank says so, and so does the bar.
            self._finished_at = self.records
        if isinstance(event, TrialLogged) and event.says in ("study", "new study"):
            self.study_console = self.source
        if is_ending(event):
            self.ended = self.may_have_ended = True
            self._failed_in = self.source if isinstance(event, ErrorLogged | JobStopped) else None
            self._steps_since = set()
        self.out.append(replace(event, step=self.step, record=self.records, source=self.source))

    def skip(self, reason: str) -> None:
        """Count a piece of input that was not read."""
        self.skipped[reason] = self.skipped.get(reason, 0) + 1

    def drain(self) -> list[Item]:
        items, self.out = self.out, []
        return items
