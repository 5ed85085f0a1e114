"""All that the HTTP server knows of the daemon."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from monitor.core.inspection import Inspection
from monitor.core.run_summary import Sweep
from monitor.notify.archive import ArchivedAlert
from monitor.notify.routing import MuteSettings
from monitor.reports.report import RunReport

Area = Literal["input", "state", "config", "delivery"]


class DaemonProblem(NamedTuple):
    """A current fault of the daemon's own, such as a path that matches nothing or a full disk."""

    area: Area
    text: str  #: One line, with no secret and no log text in it.


@dataclass(frozen=True, slots=True, kw_only=True)
class DaemonStatus:
    #: Delivery attempts by (receiver, outcome).
    notifications: Mapping[tuple[str, str], int] = field(default_factory=dict)
    outbox_pending: int = 0
    problems: Sequence[DaemonProblem] = ()
    mutes: Mapping[str, MuteSettings] = field(default_factory=dict)  #: Those in force, by id.
    sweeps: Sequence[Sweep] = ()


class OnCallView(Protocol):
    """A change is saved before its method returns. One that is refused raises `UserError`."""

    def alerts(self, since: float) -> list[ArchivedAlert]: ...

    def acknowledge(self, prefix: str, false_alarm: bool) -> ArchivedAlert: ...

    def take_back(self, prefix: str) -> ArchivedAlert:
        """Undo an acknowledgement or a false alarm."""

    def mute(self, mute: MuteSettings) -> str:
        """Gives its id."""

    def unmute(self, key: str) -> MuteSettings: ...


class DaemonView(Protocol):
    """Called from the server's threads. No method may wait on a log or a receiver."""

    is_ready: bool  #: From the end of start-up until shutdown begins. It never waits for a log.
    made_token: str | None  #: What writes and other users need when no token is configured.

    @property
    def on_call(self) -> OnCallView: ...

    def runs(self) -> list[RunReport]:
        """Every run, without points."""

    def history(self, since: float) -> list[RunReport]:
        """Its runs that were at work since then, also those that it no longer watches."""

    def unread(self) -> list[RunReport]:
        """One for each PATH that cannot be read, until it goes blind and is among the runs."""

    def run(self, name: str) -> RunReport | None:
        """One run, with the points of every signal."""

    def past_run(self, name: str, key: str | None) -> RunReport | None:
        """From the history, with its small charts: the run of that id, or the name's latest."""

    def inspect(self, name: str) -> Inspection | None:
        """One run's stacks and GPUs. It takes up to ten seconds."""

    def healthy(self) -> bool:
        """False while the poll loop is stuck."""

    def status(self) -> DaemonStatus: ...
