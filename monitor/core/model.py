"""The types that every stage shares: samples, and the incidents that they lead to."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from monitor.core.inspection import StackGroup
from monitor.core.snapshot import stateful
from monitor.core.trials import TRIAL

#: What tells apart the series of one signal, such as `(("rank", "3"),)`. Sorted by name.
Labels = tuple[tuple[str, str], ...]

Severity = Literal["info", "warning", "critical"]
SEVERITY_RANK: dict[str, int] = {"info": 0, "warning": 1, "critical": 2}
EndReason = Literal["recovered", "withdrawn", "superseded", "expired", "false_alarm"]
Status = Literal["running", "finished", "crashed", "stopped", "stalled", "ended"]
CauseKind = Literal[
    "gpu_memory",
    "host_memory",
    "disk",
    "hardware",
    "network",
    "peer",
    "time_limit",
    "preempted",
    "data",
    "environment",
    "numerics",
    "code",
    "unknown",
]
#: Whether a restart can help: as it is, without that node, unless the cause returns, or not.
Restart = Literal["yes", "elsewhere", "once", "no"]


@stateful
class Sample(NamedTuple):
    """The training values of one line or entry. A step printed over several lines gives several.

    Each series, which is a signal with its labels, comes at most once in a record.
    """

    step: int  #: The log's own step, or `record` where it prints none.
    record: int  #: Counts logged steps from 1, over all attempts.
    line: int | None
    values: dict[str, float]  #: By signal. May be empty: the step alone shows progress.
    text: str = ""  #: The line itself, with any secret in it; empty in other than text logs.
    labels: Labels = ()  #: Empty for the run's main series.
    source: str = ""  #: The file that it was read from.
    clock: float | None = None  #: In seconds, if the entry has a time stamp or an elapsed time.


@stateful
class SeriesTraits(NamedTuple):
    """What a detector may know about a signal."""

    key: str  #: The log's own name for it.
    supervised: bool = False  #: A loss that is positive and should fall; not a policy loss.
    smoothed: bool = False  #: Already a rolling mean, so neighbours are not independent.
    derived: bool = False  #: A speed worked out from clocks, so it includes pauses.
    floor: float | None = None  #: The lowest loss scale that the scaler will go to.


@stateful
@dataclass(frozen=True, slots=True)
class RunIdentity:
    """Whose incident it is. `labels` includes `instance`."""

    name: str
    labels: dict[str, str] = field(default_factory=dict)
    aliases: tuple[str, ...] = ()  #: The names that its other files would have alone.

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


@stateful
@dataclass(frozen=True, slots=True, kw_only=True)
class Cause:
    """Why a job died. What is not known is None."""

    kind: CauseKind = "unknown"
    line: str | None = None  #: Of the log: the one that states it.
    rank: int | None = None  #: The one at fault, and never one that only waited for it.
    host: str | None = None
    where: str | None = None  #: The user's innermost frame, as `load_batch (ddp.py:12)`.
    restart: Restart = "once"  #: `no` in a crash loop, whatever the kind.


@stateful
@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """One episode of one failure. Text in it is free of secrets and control characters."""

    id: str
    kind: str
    rule: str
    signal: str | None
    severity: Severity  #: The highest it reached.
    predicted: bool = False
    certain: bool = False  #: Of a crash: the job is known to be dead, and not just silent.
    cause: Cause | None = None  #: Of a crash.
    attempt: int
    step: int | None  #: With `record` and `line`: where it first reached `warning`.
    record: int | None
    line: int | None
    onset_step: int | None
    end_reason: EndReason | None = None
    end_step: int | None = None
    started_at: float | None = None  #: Unix time; None under `scan`.
    ended_at: float | None = None
    summary: str
    before: float | None = None
    after: float | None = None
    recent: tuple[float, ...] = ()  #: The signal around the onset, for a sparkline.
    excerpt: tuple[str, ...] = ()  #: Log lines.
    stacks: tuple[StackGroup, ...] = ()  #: Of a job that hung or was killed; the odd one first.
    observations: tuple[str, ...] = ()  #: Lines on its processes and GPUs, as they were seen.
    checkpoint: str | None = None  #: The last one before the onset.
    checkpoint_step: int | None = None
    advice: tuple[str, ...] = ()
    symptom_of: str | None = None  #: The id of the incident that this one is a symptom of.
    labels: dict[str, str] = field(default_factory=dict)  #: Of its series, such as a `rank`.
    acknowledged: bool = False  #: With `muted`: set by the daemon, where it shows the incident.
    muted: bool = False

    @property
    def key(self) -> str:
        """A run has at most one open incident for each key, beside those of its past trials."""
        return incident_key(self.rule, (it for it in self.labels.items() if it[0] != TRIAL))

    @property
    def is_of_trial_alone(self) -> bool:
        """Whether it is a trial's, and does not say that the whole job has died or hung."""
        is_death = self.kind == "crash" and (self.certain or self.severity == "critical")
        return TRIAL in self.labels and not (is_death or self.kind == "stall")

    @property
    def active(self) -> bool:
        return self.end_reason is None

    @property
    def state(self) -> Literal["active", "ended"]:
        return "active" if self.active else "ended"

    @property
    def is_alert(self) -> bool:
        return self.severity != "info"


def incident_key(rule: str, labels: Iterable[tuple[str, str]]) -> str:
    """The rule's name, and then any labels. No rule has a space in its name."""
    return rule + "".join(f" {name}={value!r}" for name, value in sorted(labels))


@stateful
class IncidentChange(NamedTuple):
    """What happened to an incident, with the incident as it then stood."""

    what: Literal["opened", "escalated", "revised", "ended"]
    incident: Incident

    def amended(self, id_: str, change: Callable[[Incident], Incident]) -> "IncidentChange":
        """With `change` made to its incident, if that has this id."""
        return self._replace(incident=change(self.incident)) if self.incident.id == id_ else self


@stateful
class PredictionInterval(NamedTuple):
    """The forecast of one signal: the 10%, 50% and 90% quantiles of its next values."""

    step: int  #: The last step that the forecast has seen.
    lower: tuple[float, ...]
    median: tuple[float, ...]
    upper: tuple[float, ...]

    @property
    def bounds(self) -> dict[str, tuple[float, ...]]:
        return {"lower": self.lower, "median": self.median, "upper": self.upper}
