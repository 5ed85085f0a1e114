"""What every detector may know about the run that it judges."""

import math
from array import array

from monitor.model import RAW_KEY, Event, EventKind, SeriesTraits, Status
from monitor.snapshot import stateful

#: A curve keeps between this many values and twice as many.
HISTORY = 128
#: Values are cut off here, so that sums and squares of them stay finite.
HUGE = 1e100

_LABELS = {"kl": "KL", "approx_kl": "Approximate KL", "grad_norm": "Gradient norm"}


@stateful
class RecentValues:
    """The latest finite values of one signal, in one attempt."""

    __slots__ = (
        "count",
        "last",
        "record",
        "signal",
        "steps",
        "traits",
        "values",
    )

    def __init__(self, signal: str, traits: SeriesTraits) -> None:
        self.signal = signal
        self.traits = traits
        self.count = 0  #: Finite values so far.
        self.last = 0.0  #: The latest value, finite or not.
        self.record = 0  #: The record that it came with.
        self.steps = array("q")
        self.values = array("d")

    def add(self, step: int, record: int, value: float) -> bool:
        """Take a value, and say whether it is finite."""
        self.last, self.record = value, record
        if not math.isfinite(value):
            return False
        if not -HUGE < value < HUGE:
            self.last = value = math.copysign(HUGE, value)
        self.count += 1
        self.steps.append(step)
        self.values.append(value)
        if not self.count % HISTORY:
            del self.steps[:-HISTORY], self.values[:-HISTORY]
        return True

    def next(self, every: int) -> int:
        """The next count that is a multiple of `every`."""
        return self.count + every - self.count % every

    def step_back(self, count: int) -> int:
        """The step of the first of the last `count` values, or the oldest that is kept."""
        return self.steps[-min(max(count, 1), len(self.steps))]

    @property
    def label(self) -> str:
        """The signal's name at the start of a sentence."""
        if self.signal.startswith(RAW_KEY):
            return self.signal.removeprefix(RAW_KEY)
        return _LABELS.get(self.signal) or self.signal.replace("_", " ").capitalize()


@stateful
class RunState:
    """The run as it stands. The judge writes it and detectors read it."""

    def __init__(self) -> None:
        self.curves: dict[str, RecentValues] = {}
        self.attempt = 1
        self.step: int | None = None
        self.record = 0
        self.records = 0  #: Logged steps in this attempt.
        self.stride = 1  #: Steps between the last two records.
        self.total_steps: int | None = None
        self.now: float | None = None  #: None under `scan`.
        self.recognised = False  #: The log is known to be some trainer's.
        self.scaled = False  #: A loss scaler is at work, so the run is in fp16.
        self.unreadable = ""  #: Why the input cannot be read, while it cannot.
        self.said: Status = "running"  #: What the log says of the job, errors apart.
        self.failing = False  #: The log shows an error, and no step since.

    def note(self, event: Event) -> None:
        match event.kind:
            case EventKind.FINISHED if self.said == "running":
                self.said = "finished"
            case EventKind.STOPPED if self.said == "running":
                self.said = "stopped"
            case EventKind.UNREADABLE:
                self.unreadable = event.detail
            case EventKind.SKIP if event.detail != "grad_norm":
                self.scaled = True

    def restart(self) -> None:
        """Begin a new attempt, in which nothing is compared with the last."""
        self.attempt += 1
        self.records, self.said, self.failing = 0, "running", False
        self.curves = {
            name: RecentValues(name, curve.traits) for name, curve in self.curves.items()
        }
