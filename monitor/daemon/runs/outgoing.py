"""What a run hands to the saver. Its incidents are on the wall clock from here on."""

from dataclasses import dataclass, field, replace

from monitor.core.model import Incident, IncidentChange
from monitor.notify.notification import FinishedJob


@dataclass(slots=True)
class Unsaved:
    changes: list[IncidentChange] = field(default_factory=list)
    finished: list[FinishedJob] = field(default_factory=list)
    replaces: set[str] = field(default_factory=set)  #: The runs whose files it has taken over.

    def take_over(self, name: str, old: "Unsaved") -> None:
        """Several runs may take over from one. Only the first sends what that one owed."""
        self.changes += old.changes
        self.finished += old.finished
        self.replaces |= {name, *old.replaces}
        old.changes, old.finished = [], []


def shifted(incident: Incident, seconds: int) -> Incident:
    """With its times on another clock."""
    start, end = incident.started_at, incident.ended_at
    return replace(incident, started_at=start and start + seconds, ended_at=end and end + seconds)
