"""What a detector is: its settings, and the hooks that it may have."""

from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from monitor.core.events import Event
from monitor.core.formatting import number
from monitor.core.model import Severity
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series

FalseAlarmRate = Annotated[float, Field(ge=1e-15, le=0.1)]
#: A count that no series reaches.
NEVER = 1 << 29


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class DetectorConfig(StrictModel):
    """The settings of one detector. Their defaults are only in `rules/detectors.yaml`."""

    notes: ClassVar[bool] = False  #: The detector raises nothing but notes.

    enabled: bool = True
    severity: Severity | None = None  #: Replaces the severity of the detector's alerts.


class Detector:
    """Override the hooks that you need. State is bounded, and is plain data for snapshots.

    A detector writes only to itself: `run`, `alert` and `series` are the evaluator's. Its config
    is passed in and never kept, so that a reload changes thresholds and keeps baselines. First
    values of its state stand in the class, where they take no room in memory or in a snapshot.
    """

    Config: ClassVar[type[DetectorConfig]]  #: A class within it.
    #: Each of these gets an instance, and so may any key in a custom rule. With none, the run does.
    signals: ClassVar[tuple[str, ...]] = ()
    #: The run's one instance is given the values of this signal.
    reads: ClassVar[str] = ""
    #: The instance for this signal is given the events too, as the run's instance always is.
    listens: ClassVar[str] = ""
    #: Series with labels, such as each rank's, get instances and incidents of their own.
    per_labels: ClassVar[bool] = False
    #: It is also given the values that are NaN or infinite.
    takes_nonfinite: ClassVar[bool] = False
    #: Its condition may come and go as part of how a run behaves. See `Recurrence`.
    may_recur: ClassVar[bool] = False

    low, high, due = -HUGE, HUGE, 0

    def sleep(self, due: int, low: float = -HUGE, high: float = HUGE) -> None:
        """Skip `on_value` for values from `low` to `high`, until the series' count is `due`.

        It only saves time: a call for such a value must change nothing.
        """
        self.due, self.low, self.high = due, low, high

    def on_value(self, config: Any, run: RunState, alert: AlertState, series: Series) -> Verdict:
        """The series has a new value. The next call is for the next one, unless it `sleep`s."""
        return None

    def on_step(self, config: Any, run: RunState, alert: AlertState) -> Verdict:
        """A new record begins, and its values follow.

        Without a finding, it is called only for the first after an event, or at a new time.
        """
        return None

    def on_event(self, config: Any, run: RunState, alert: AlertState, event: Event) -> Verdict:
        """An event, which `run` already reflects."""
        return None

    def armed(self, config: Any, run: RunState, series: Series | None) -> bool:
        """Whether it has what it needs to fire. `series` is its own, which has had a value."""
        return True

    def threshold(self, config: Any, series: Series) -> tuple[float, float]:
        """For early warnings: the best level, and how far below it is an alert if it lasts."""
        return 0.0, HUGE


def review_every(count: int) -> int:
    """The levels of an old series move slowly, so it is reviewed more seldom."""
    return 8 if count < 128 else 32 if count < 1024 else 128


def next_multiple(count: int, every: int) -> int:
    """Reviews fall on multiples, so that the detectors of one series wake together."""
    return count - count % every + every


def change_of(
    series: Series, severity: Severity, before: float, after: float, onset: int, more: str = ""
) -> Finding:
    """The finding that a series has moved from one level to another."""
    unit = " s" * (series.signal == "step_time")
    change = f"{'rose' if after > before else 'fell'} from {number(before)}{unit}"
    summary = f"{series.title} {change} to {number(after)}{unit} since step {onset}{more}"
    return Finding(severity, summary, onset, series.signal, before, after)
