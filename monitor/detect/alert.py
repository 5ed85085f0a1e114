"""What a detector may conclude, and how that moves an alert through its phases.

ok ─► pending ─► firing ◄─► recovering ─► ok
"""

from typing import NamedTuple

from monitor.core.model import SEVERITY_RANK, Cause, EndReason, Severity
from monitor.core.snapshot import stateful

#: An episode is a return if it begins within so many records of the last, or half the run's age.
_RETURN_RECORDS = 256


@stateful
class Finding(NamedTuple):
    """Something is wrong. Saying so again is news only at a higher severity."""

    severity: Severity
    summary: str
    onset_step: int | None
    signal: str | None = None
    before: float | None = None
    after: float | None = None
    advice_tag: str = ""  #: Picks the advice, beside the kind and the trainer.
    lines: tuple[str, ...] = ()  #: Log lines that show it, beside the signal's own.
    threshold: float = 0.0  #: The one that was passed, in the detector's own terms.
    transient: bool = False  #: It has already passed, as a spike has.
    supersedes: bool = False  #: It is another failure than the one that is firing.
    certain: bool = False  #: The job is known to be dead, which is news at any severity.
    revises: bool = False  #: It is the same failure, of which more is now known.
    cause: Cause | None = None
    advice: tuple[str, ...] = ()  #: Beside that of its kind.


class Healthy(NamedTuple):
    """Nothing is wrong at present. So many of these end an alert that is firing."""

    needed: int = 1
    reason: EndReason = "recovered"


class Relapse(NamedTuple):
    """Not healthy, though there is nothing new to report. This share of a recovery is kept."""

    kept: float = 0.0


HEALTHY, RELAPSE = Healthy(), Relapse()
#: None means that the detector has nothing to say.
Verdict = Finding | Healthy | Relapse | None


@stateful
class Recurrence(NamedTuple):
    """What keeps coming back is how the run behaves, and must not page each time.

    A first return is a new incident. Each further one must last longer before it is news, unless it
    is twice as large or starts from another level, and its incident then stays open until it has
    been away for twice as long as it ever was. Time is counted in records.
    """

    episodes: int = 0
    longest: int = 0
    quiet_needed: int = 0
    ended_at: int = 0
    before: float = 0.0
    size: float = 0.0

    def begun(self, finding: Finding, record: int) -> "Recurrence":
        away, moved = record - self.ended_at, abs((finding.before or 0.0) - self.before)
        soon = away <= max(_RETURN_RECORDS, record // 2)
        if not soon or max(_size(finding) / 2, moved) > self.size:
            return Recurrence()
        return self._replace(quiet_needed=max(self.quiet_needed, 2 * away) * (self.episodes > 1))

    def ended(self, finding: Finding, length: int, record: int) -> "Recurrence":
        return self._replace(
            episodes=self.episodes + 1,
            longest=max(self.longest, length),
            ended_at=record,
            before=finding.before or 0.0,
            size=max(self.size, _size(finding)),
        )

    @property
    def wait(self) -> int:
        """For how long an episode that has begun must last before it is news."""
        return max(self.episodes - 1, 0) * self.longest // 2


def _size(finding: Finding) -> float:
    before, after = finding.before, finding.after
    return 0.0 if before is None or after is None else abs(after - before)


@stateful
class AlertState:
    """Where one detector's alert stands. The evaluator moves it; the detector may read it."""

    finding: Finding | None = None  #: The most severe one; None while all is well.
    is_open = False  #: It upholds an incident. With a finding, it is otherwise pending.
    count = 0  #: How many values its series had at that finding.
    _held = _healthy = 0
    _recurrence = Recurrence()
    # Records: since which it has been wrong, since which well, and before which it is no news.
    _wrong_since = _well_since = _news_from = 0

    def fire(self, finding: Finding) -> None:
        """It was firing before its log was read again."""
        self.finding, self.is_open = finding, True

    def advance(
        self, verdict: Verdict, pending_for: int = 1, count: int = 0, record: int = 0
    ) -> Finding | EndReason | None:
        """Take a verdict, and give what is news: a finding to report, or why the alert ended.

        An alert fires at the `pending_for`th verdict in a row that is not `Healthy`. Given the
        `record`, one that recurs is held to more.
        """
        if isinstance(verdict, Finding):
            if verdict.transient:
                return verdict
            if self._take(verdict, count, record) and self.is_open:
                return verdict
        elif self.finding is None:
            return None
        elif isinstance(verdict, Healthy):
            return self._recover(self.finding, verdict, record)
        elif verdict is not None:
            if self._well_since:
                self._wrong_since, self._well_since = record, 0
            self._healthy = int(self._healthy * verdict.kept)
        if self.is_open:
            return None
        self._held += 1
        self.is_open = self._held >= pending_for and record >= self._news_from
        return self.finding if self.is_open else None

    def _take(self, finding: Finding, count: int, record: int) -> bool:
        """Whether the finding replaces the one that is known."""
        old, self._healthy, self._well_since = self.finding, 0, 0
        if old is None:
            self._wrong_since = self._news_from = record
            if record and finding.severity != "info":
                self._recurrence = self._recurrence.begun(finding, record)
                self._news_from += self._recurrence.wait
        elif SEVERITY_RANK[finding.severity] > SEVERITY_RANK[old.severity]:
            self._news_from = 0
            self._wrong_since = record if old.severity == "info" else self._wrong_since
        elif self.is_open and finding.certain <= old.certain and not finding.revises:
            return False
        self.finding, self.count = finding, count
        return True

    def _recover(self, finding: Finding, verdict: Healthy, record: int) -> EndReason | None:
        self._healthy += 1
        if self.is_open and self._healthy < verdict.needed:
            return None
        if record and finding.severity != "info":
            self._well_since = self._well_since or record
            if self.is_open and record - self._well_since < self._recurrence.quiet_needed:
                return None
            length = self._well_since - self._wrong_since
            self._recurrence = self._recurrence.ended(finding, length, record)
        ended = verdict.reason if self.is_open else None
        self.finding, self.is_open, self._held, self._healthy = None, False, 0, 0
        return ended
