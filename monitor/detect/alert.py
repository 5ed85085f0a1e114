"""What a detector may conclude, and how that moves an alert through its phases.

ok ─► pending ─► firing ◄─► recovering ─► ok
"""

from typing import Literal, NamedTuple

from monitor.model import SEVERITY_RANK, EndReason, Severity
from monitor.snapshot import stateful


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


class Healthy(NamedTuple):
    """Nothing is wrong at present. So many of these end an alert that is firing."""

    needed: int = 1
    reason: EndReason = "recovered"


class Relapse(NamedTuple):
    """Not healthy, though there is nothing new to report. This share of a recovery is kept."""

    kept: float = 0.0


#: None means that the detector has nothing to say.
Verdict = Finding | Healthy | Relapse | None


@stateful
class AlertState:
    """Where one detector's alert stands. The evaluator moves it; the detector may read it."""

    __slots__ = ("_firing", "_healthy", "_held", "count", "finding", "first_step")

    def __init__(self) -> None:
        self.finding: Finding | None = None  #: The most severe one; None while all is well.
        self.count = 0  #: How many values its series had at that finding.
        self.first_step: int | None = None  #: Of the first finding.
        self._firing = False
        self._held = self._healthy = 0

    @property
    def phase(self) -> Literal["ok", "pending", "firing", "recovering"]:
        if not self._firing:
            return "pending" if self.finding else "ok"
        return "recovering" if self._healthy else "firing"

    @property
    def is_open(self) -> bool:
        """Whether it upholds an incident."""
        return self._firing

    def advance(
        self, verdict: Verdict, pending_for: int, step: int | None, count: int
    ) -> Finding | EndReason | None:
        """Take a verdict, and give what is news: a finding to report, or why the alert ended.

        An alert fires at the `pending_for`th verdict in a row that is not `Healthy`.
        """
        if isinstance(verdict, Finding):
            if verdict.transient:
                return verdict
            old, self._healthy = self.finding, 0
            if old is None:
                self.first_step = step
            elif self._firing and SEVERITY_RANK[verdict.severity] <= SEVERITY_RANK[old.severity]:
                return None
            self.finding, self.count = verdict, count
        elif self.finding is None:
            return None
        elif isinstance(verdict, Healthy):
            return self._recover(verdict)
        elif self._firing:
            if verdict is not None:
                self._healthy = int(self._healthy * verdict.kept)
            return None
        self._held += 1
        self._firing = self._firing or self._held >= pending_for
        return self.finding if self._firing else None

    def _recover(self, verdict: Healthy) -> EndReason | None:
        self._healthy += 1
        if self._firing and self._healthy < verdict.needed:
            return None
        ended = verdict.reason if self._firing else None
        self.finding, self._firing, self._held, self._healthy = None, False, 0, 0
        return ended
