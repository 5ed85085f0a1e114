"""What a run has yet to save and send."""

from dataclasses import dataclass, field
from typing import NamedTuple

from monitor.core.model import IncidentChange, RunIdentity
from monitor.daemon.state import RunRow
from monitor.notify.notification import FinishedJob


@dataclass(slots=True)
class Unsaved:
    changes: list[IncidentChange] = field(default_factory=list)
    replaces: tuple[str, ...] = ()  #: The stored runs whose files it has taken over.
    finished: FinishedJob | None = None

    def take_over(self, name: str, old: "Unsaved") -> None:
        """Several runs may take over from one. Only the first sends what that one owed."""
        self.changes += old.changes
        self.replaces = tuple({*self.replaces, name, *old.replaces})
        self.finished = self.finished or old.finished
        old.changes, old.finished = [], None


class RunUpdate(NamedTuple):
    """What one transaction does for a run."""

    identity: RunIdentity
    unsaved: Unsaved
    row: RunRow | None  #: None: forget the run.
