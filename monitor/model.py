"""The words that every stage shares: what parsers emit, and what detectors conclude."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, NamedTuple

from monitor.snapshot import stateful

SIGNALS = (
    "loss",
    "reward",
    "kl",
    "approx_kl",
    "entropy",
    "grad_norm",
    "loss_scale",
    "throughput",
    "step_time",
    "response_length",
)
#: A logged key that a user's rule asks for travels in `Sample.values` under this prefix.
RAW_KEY = "key:"

Severity = Literal["info", "warning", "critical"]
SEVERITY_RANK: dict[str, int] = {"info": 0, "warning": 1, "critical": 2}
EndReason = Literal["recovered", "withdrawn", "superseded", "expired"]
Status = Literal["running", "finished", "crashed", "stopped", "stalled"]


@stateful
class Sample(NamedTuple):
    """The training values of one line or entry. A step printed over several lines gives several.

    Each signal comes at most once in a record.
    """

    step: int  #: The log's own step, or `record` where it prints none.
    record: int  #: Counts logged steps from 1, over all attempts.
    line: int | None
    values: dict[str, float]  #: By signal. May be empty: the step alone shows progress.
    text: str = ""  #: The line itself, unscrubbed; empty in other than text logs.


@stateful
class SeriesTraits(NamedTuple):
    """What a detector may know about a signal."""

    key: str  #: The log's own name for it.
    supervised: bool = False  #: A loss that is positive and should fall; not a policy loss.
    smoothed: bool = False  #: Already a rolling mean, so neighbours are not independent.
    derived: bool = False  #: A speed worked out from clocks, so it includes pauses.
    floor: float | None = None  #: The lowest loss scale that the scaler will go to.


@stateful
class Binding(NamedTuple):
    """Comes before a signal's first sample, and whenever its traits change."""

    signal: str
    traits: SeriesTraits
    fresh: bool  #: A new key feeds the signal: forget its earlier values.


@stateful
class EventKind(StrEnum):
    ATTEMPT = "attempt"  #: The step count went back. Comes before the new attempt's first sample.
    SKIP = "skip"  #: `count` optimizer steps were skipped; `value` is the new scale, if told.
    CHECKPOINT = "checkpoint"  #: `detail` names it.
    TRACEBACK = "traceback"  #: An error that training may survive; `detail` is the cause.
    FATAL = "fatal"  #: A message that always ends the job; `detail` is the cause.
    FINISHED = "finished"  #: A normal end, or the last planned step.
    STOPPED = "stopped"  #: Ctrl-C, cancelled or preempted; `detail` says which.
    TICK = "tick"  #: The clock reads `value`; `count` lines or entries have been read so far.
    UNREADABLE = "unreadable"  #: `detail` says why the input cannot be read; empty once it can.
    END = "end"  #: No more input will come. `count` is 1 if the job itself is known to be over.


@stateful
class Event(NamedTuple):
    """Anything but a value. `step` and `record` are the latest ones before it."""

    kind: EventKind
    step: int | None
    record: int
    line: int | None = None
    text: str = ""  #: The line itself, unscrubbed.
    detail: str = ""
    value: float | None = None
    count: int = 1  # type: ignore[assignment]  # It hides `tuple.count`, which nobody calls.


Item = Sample | Binding | Event


@stateful
@dataclass(frozen=True, slots=True)
class RunIdentity:
    """Whose incident it is. `labels` includes `instance`."""

    name: str
    labels: dict[str, str] = field(default_factory=dict)


@stateful
@dataclass(frozen=True, slots=True, kw_only=True)
class Incident:
    """One episode of one failure. Text in it is scrubbed of secrets and control characters."""

    id: str
    kind: str
    rule: str
    signal: str | None
    severity: Severity  #: The highest it reached.
    predicted: bool = False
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
    checkpoint: str | None = None  #: The last one before the onset.
    advice: tuple[str, ...] = ()
    symptom_of: str | None = None  #: The id of the incident that this one is a symptom of.

    @property
    def active(self) -> bool:
        return self.end_reason is None

    @property
    def state(self) -> Literal["active", "ended"]:
        return "active" if self.active else "ended"

    @property
    def is_alert(self) -> bool:
        return self.severity != "info"


class IncidentChange(NamedTuple):
    """A turn in an incident's life, with the incident as it then stood."""

    what: Literal["opened", "escalated", "ended"]
    incident: Incident


@stateful
class PredictionInterval(NamedTuple):
    """The forecast of one signal: the 10%, 50% and 90% quantiles of its next values."""

    step: int  #: The last step that the forecast has seen.
    lower: tuple[float, ...]
    median: tuple[float, ...]
    upper: tuple[float, ...]
