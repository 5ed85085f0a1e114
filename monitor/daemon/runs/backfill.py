"""Which of a run's incidents are to be sent, and which are history."""

from collections.abc import Container, Iterable
from dataclasses import dataclass, field

from monitor.core.model import Incident, IncidentChange

#: How long an old log that is written again may take to show a step, or a new attempt, before
#: what was wrong in it counts as still wrong.
_REACTIVATION_SECONDS = 600


@dataclass
class BackfillFilter:
    """Holds back what opens in history, until it has ended or proves to be still wrong.

    Its fields are part of the stored state.
    """

    held: list[str] = field(default_factory=list)  #: Ids of open incidents that were not sent.
    #: When those may be sent; None while the log is too old for anything in it to be sent.
    release_at: float | None = 0.0
    withheld: int = 0  #: Alerts that were never sent.
    #: By `Incident.key`: the id of what is open.
    sent: dict[str, str] = field(default_factory=dict)

    @property
    def dormant(self) -> bool:
        return self.release_at is None

    def wake(self, now: float, stepped: bool = False) -> None:
        """The log is being written."""
        if stepped:
            self.release_at = 0.0
        elif self.release_at is None:
            self.release_at = now + _REACTIVATION_SECONDS

    def filter(self, changes: Iterable[IncidentChange], history: bool) -> list[IncidentChange]:
        """The changes that are to be sent."""
        new_changes = []
        for change in changes:
            key = change.incident.id
            if change.what == "opened" and (history or self.dormant):
                self.held.append(key)
            elif key not in self.held:
                new_changes.append(self._mark_sent(change))
            elif change.what == "ended":
                self.held.remove(key)
                self.withheld += change.incident.is_alert
            elif not history and not self.dormant:
                self.held.remove(key)
                new_changes.append(self._mark_sent(IncidentChange("opened", change.incident)))
        return new_changes

    def release(self, incidents: Iterable[Incident], now: float) -> list[IncidentChange]:
        """History has been read: what is still wrong is sent, unless the log is old."""
        if self.release_at is None or now < self.release_at:
            return []
        held, self.held = self.held, []
        still_wrong = [incident for incident in incidents if incident.id in held]
        return [self._mark_sent(IncidentChange("opened", incident)) for incident in still_wrong]

    def reading_again(self, replay: bool) -> None:
        """What is held will open anew. With `replay`, it is sent however old the log is."""
        self.held, self.withheld = [], 0
        if replay:
            self.release_at = 0.0

    def adopted(self, incidents: Iterable[Incident], before: Container[str]) -> None:
        """The log has been read again. `before` are the ids that had been sent as open."""
        active = [incident for incident in incidents if incident.active]
        self.sent = {incident.key: incident.id for incident in active if incident.id in before}
        self.held = [incident.id for incident in active if incident.id not in before]

    def _mark_sent(self, change: IncidentChange) -> IncidentChange:
        if change.what == "ended":
            self.sent.pop(change.incident.key, None)
        else:
            self.sent[change.incident.key] = change.incident.id
        return change
