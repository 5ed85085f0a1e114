"""Everything but a value that the detectors can learn of a run. Each event has a class."""

import math
import signal
from dataclasses import dataclass, field
from typing import Literal, dataclass_transform

from monitor.core.model import Labels, Sample, SeriesTraits
from monitor.core.snapshot import Class, stateful

#: Ctrl-C and `scancel` are the user's own. Slurm has a step `torn down` for any reason.
StopReason = Literal[
    "interrupted", "cancelled", "preempted", "suspended", "terminated", "torn down"
]
BY_USER: tuple[StopReason, ...] = ("interrupted", "cancelled")
STOP_SIGNALS: dict[float, StopReason] = {signal.SIGINT: "interrupted", signal.SIGTERM: "terminated"}
TrialNews = Literal[
    "study",
    "new study",
    "begins",
    "next",
    "first",
    "heading",
    "params",
    "fails",
    "fails last",
    "failed",
    "pruned",
    "finished",
    "over",
]


@dataclass_transform(frozen_default=True, kw_only_default=True)
def _event(cls: Class) -> Class:
    dataclass(frozen=True, kw_only=True)(cls)
    return stateful(cls)


@_event
class Event:
    """`step` and `record` are the latest ones before it."""

    step: int | None = None
    record: int = 0
    line: int | None = None
    text: str = ""  #: The line itself, with any secret still in it.
    source: str = ""  #: The file that it was read from.


# What the log says of the training.


@_event
class TraitsChanged(Event):
    signal: str
    traits: SeriesTraits
    labels: Labels = ()


@_event
class SeriesStarted(TraitsChanged):
    """A key begins to feed a signal. Values that another key gave it are void."""

    history: tuple[tuple[int, float], ...] = ()  #: The key's latest steps and values before this.
    count: int = 0  #: Of all its values before this.
    first: float = 0.0  #: The first of those.


@_event
class AttemptStarted(Event):
    """Its steps begin anew. It comes before the new attempt's first sample."""

    is_restart: bool = True  #: Otherwise the job has only gone on to its next trial.
    renumbers: bool = True  #: Otherwise only a line has said so, and its steps are yet to come.


@_event
class TrialLogged(Event):
    """A line about one of several models that the job trains. See `rules/trials.yaml`."""

    says: TrialNews
    noun: str = "trial"
    name: str = ""
    params: str = ""
    value: float | None = None  #: Its result, by the study's own measure.
    best: str = ""  #: The name of the best trial so far.
    has_next: bool = False  #: By its heading's count, another trial is to follow it.


@_event
class Progressed(Event):
    """The training loop's bar has moved, or a file has caught up, with no new record."""


@_event
class Counted(Event):
    """Some other count has moved, such as an evaluation's batches or an actor's episodes."""

    towards_total: bool


@_event
class TrainerRecognised(Event):
    name: str


@_event
class StepsPlanned(Event):
    total: int | None  #: The last planned step; None if an earlier total proved to be another.
    unfinished: bool = False  #: A bar or a count is short of its total, if only for this epoch.
    more_epochs: bool = False  #: This epoch is not the last that is planned.

    @property
    def is_short(self) -> bool:
        return self.unfinished or self.more_epochs


@_event
class StepsSkipped(Event):
    """The optimizer skipped steps, because their gradients overflowed."""

    count: int = 1
    scale: float | None = None  #: The new loss scale, if the log tells it.
    from_grad_norm: bool = False  #: It is known only from a gradient norm that is not finite.


@_event
class CheckpointSaved(Event):
    name: str = ""
    saved_step: int | None = None  #: If it is not the latest step.


@_event
class ErrorSwallowed(Event):
    """The job says that something failed, and gives no sign of dying of it."""

    wording: str = ""  #: Its first words, which tell it from other errors.


# How the job starts.


@_event
class JobStarting(Event):
    """The job does what jobs do before their first step."""


@_event
class LengthStated(Event):
    """A setting says how long the training is to be. It may be unused, or mean something else."""

    length: int
    in_epochs: bool


# How the job ends.


@_event
class ClueLogged(Event):
    """A line that may explain a death, such as a warning of NCCL's. By itself it is no error."""

    cause: str = "exception"  #: An entry of `rules/causes.yaml`, unless its words fit a better one.
    exit_status: int | None = None  #: Of the process that failed; -N for signal N.
    rank: int | None = None  #: With `host`: of that process, by its launcher's word.
    host: str | None = None
    where: str | None = None  #: The user's innermost frame.
    stack: str = ""  #: The innermost frames of any code, as `PATH:FUNCTION<PATH:FUNCTION`.


@_event
class ErrorLogged(ClueLogged):
    fatal: bool = False  #: It always ends the job. Training may survive any other.


@_event
class JobFinished(Event):
    """A normal end, or the last planned step."""

    reason: str = "a closing line"
    certain: bool = True  #: Otherwise a job may say the same and still have its work to save.
    weak: bool = False  #: A job that goes on may say the same, so steps left outweigh it.
    #: Words that some jobs say after each epoch or fold. They are believed until steps follow them.
    wording: str = field(default="", compare=False)


@_event
class JobStopped(Event):
    reason: StopReason


@_event
class TrackerEnded(Event):
    """Trackers often close a run that died as if all were well, and the other way round."""

    status: Literal["closed", "failed", "interrupted"]
    cause: str = "exit_code"


# What only the caller of the pipeline knows.


@_event
class ClockTicked(Event):
    """Time has passed, and every file is read to its end."""

    lines: int = 0  #: Lines or entries that have been read so far.


@_event
class ReadabilityChanged(Event):
    problem: str  #: Why the input cannot be read; empty once it can.


@_event
class InputEnded(Event):
    job_over: bool = False  #: The job itself is known to be over, too.


@_event
class JobAlive(Event):
    how: str = "its process"  #: What was seen alive, as in "its Slurm job".
    age: float = math.inf  #: Seconds since it started.


@_event
class JobGone(Event):
    """Every process that was seen to write the run's files has ended, with no known status."""


@_event
class JobExited(Event):
    status: int  #: Negative for a signal.
    survivors: str = ""  #: What else of the job still lives: a `trainer`, or only a `shell`.


@_event
class SiblingsCompared(Event):
    """How the run's main signal stands among the others of its sweep, at equal steps."""

    signal: str
    at_step: int  #: The latest step that was compared.
    since_step: int  #: Where a gap began to open.
    others: int
    level: float
    usual: float  #: The median of the others' levels.
    gain: float  #: How much that has improved since the start.
    spread: float  #: The standard deviation of the others' levels.
    noise: float  #: The standard error of the run's own level.
    forecast_gap: float  #: How far behind it is forecast to be; negative if ahead.


Item = Sample | Event
