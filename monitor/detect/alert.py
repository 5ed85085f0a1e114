"""What a detector may conclude, and how that moves an alert through its phases.

ok ─► pending ─► firing ◄─► recovering ─► ok
"""

from typing import Literal, NamedTuple

from monitor.core.model import SEVERITY_RANK, EndReason, Severity
from monitor.core.snapshot import stateful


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


class Healthy(NamedTuple):
    """Nothing is wrong at present. So many of these end an alert that is firing."""

    needed: int = 1
    reason: EndReason = "recovered"


class Relapse(NamedTuple):
    """Not healthy, though there is nothing new to report. This share of a recovery is kept."""

    kept: float = 0.0


HEALTHY, RELAPSE = Healthy(), Relapse()
#: An episode is a return if it begins this many records after the last, or this many lengths.
_RETURN_RECORDS, _RETURN_EPISODES = 256, 10
#: None means that the detector has nothing to say.
Verdict = Finding | Healthy | Relapse | None


@stateful
class Recurrence:
    """What keeps coming back is how the run behaves, and must not page each time.

    A first return is a new incident. Each further one must last longer before it is news, unless it
    is twice as large or starts from another level, and its incident then stays open until it has
    been away for twice as long as it ever was. Time is counted in records.
    """

    __slots__ = ("_before", "_ended_at", "_longest", "_size", "episodes", "quiet_needed")

    def __init__(self) -> None:
        self.episodes = self.quiet_needed = self._longest = self._ended_at = 0
        self._before = self._size = 0.0

    def begin(self, finding: Finding, record: int) -> int:
        """For how many records an episode that begins now must last before it is news."""
        away, moved = record - self._ended_at, abs((finding.before or 0.0) - self._before)
        soon = away <= max(_RETURN_RECORDS, _RETURN_EPISODES * self._longest)
        if not (self.episodes and soon) or max(_size(finding) / 2, moved) > self._size:
            self.episodes = self.quiet_needed = self._longest = 0
        elif self.episodes > 1:
            self.quiet_needed = max(self.quiet_needed, 2 * away)
        return max(self.episodes - 1, 0) * self._longest // 2

    def end(self, finding: Finding, length: int, record: int) -> None:
        self._size = max(self._size if self.episodes else 0.0, _size(finding))
        self._before, self._ended_at = finding.before or 0.0, record
        self._longest = max(self._longest, length)
        self.episodes += 1


def _size(finding: Finding) -> float:
    if finding.before is None or finding.after is None:
        return 0.0
    return abs(finding.after - finding.before)


@stateful
class AlertState:
    """Where one detector's alert stands. The evaluator moves it; the detector may read it."""

    def __init__(self) -> None:
        self.finding: Finding | None = None  #: The most severe one; None while all is well.
        self.count = 0  #: How many values its series had at that finding.
        self.first_step: int | None = None  #: Of the first finding.
        self._firing = False
        self._held = self._healthy = 0
        self._recurrence = Recurrence()
        # Records: since which it has been wrong, since which well, and before which it is no news.
        self._wrong_since = self._well_since = self._news_from = 0

    @property
    def phase(self) -> Literal["ok", "pending", "firing", "recovering"]:
        if not self._firing:
            return "pending" if self.finding else "ok"
        return "recovering" if self._healthy else "firing"

    @property
    def is_open(self) -> bool:
        """Whether it upholds an incident."""
        return self._firing

    def fire(self, finding: Finding) -> None:
        """It was firing before its log was read again."""
        self.finding, self._firing = finding, True

    def advance(
        self,
        verdict: Verdict,
        pending_for: int,
        step: int | None,
        count: int,
        record: int | None = None,
    ) -> Finding | EndReason | None:
        """Take a verdict, and give what is news: a finding to report, or why the alert ended.

        An alert fires at the `pending_for`th verdict in a row that is not `Healthy`. Given the
        `record`, one that recurs is held to more.
        """
        if isinstance(verdict, Finding):
            if verdict.transient:
                return verdict
            if not self._take(verdict, step, count, record):
                return None
        elif self.finding is None:
            return None
        elif isinstance(verdict, Healthy):
            return self._recover(self.finding, verdict, record)
        elif verdict is not None:
            if self._well_since and record is not None:
                self._wrong_since, self._well_since = record, 0
            self._healthy = int(self._healthy * verdict.kept)
        if self._firing:
            return self.finding if isinstance(verdict, Finding) else None
        self._held += 1
        self._firing = self._held >= pending_for and (record or 0) >= self._news_from
        return self.finding if self._firing else None

    def _take(self, finding: Finding, step: int | None, count: int, record: int | None) -> bool:
        """Whether the finding replaces the one that is known."""
        old, self._healthy, self._well_since = self.finding, 0, 0
        if old is None:
            self.first_step, self._news_from = step, 0
            if record is not None and finding.severity != "info":
                self._wrong_since = record
                self._news_from = record + self._recurrence.begin(finding, record)
        elif SEVERITY_RANK[finding.severity] > SEVERITY_RANK[old.severity]:
            self._news_from = 0
            self._wrong_since = (record or 0) if old.severity == "info" else self._wrong_since
        elif self._firing and finding.certain <= old.certain:
            return False
        self.finding, self.count = finding, count
        return True

    def _recover(self, finding: Finding, verdict: Healthy, record: int | None) -> EndReason | None:
        self._healthy += 1
        if self._firing and self._healthy < verdict.needed:
            return None
        if record is not None and finding.severity != "info":
            self._well_since = self._well_since or record
            if self._firing and record - self._well_since < self._recurrence.quiet_needed:
                return None
            self._recurrence.end(finding, self._well_since - self._wrong_since, record)
        ended = verdict.reason if self._firing else None
        self.finding, self._firing, self._held, self._healthy = None, False, 0, 0
        return ended
