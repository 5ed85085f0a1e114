"""What a detector is: its settings, and the hooks that it may have."""

from typing import Annotated, Any, ClassVar

from pydantic import BaseModel, ConfigDict, Field

from monitor.core.events import Event
from monitor.core.model import Severity
from monitor.detect.alert import AlertState, Verdict
from monitor.detect.run_state import RecentValues, RunState

FalseAlarmRate = Annotated[float, Field(ge=1e-15, le=0.1)]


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
    is passed in and never kept, so that a reload changes thresholds and keeps baselines.
    """

    Config: ClassVar[type[DetectorConfig]] = DetectorConfig
    #: The signals whose values it is given.
    signals: ClassVar[tuple[str, ...]] = ()
    #: One instance for each of `signals`; it can then judge any key in a custom rule.
    per_signal: ClassVar[bool] = False
    #: Series with labels, such as each rank's, get instances and incidents of their own.
    per_labels: ClassVar[bool] = False
    #: It is also given the values that are NaN or infinite.
    takes_nonfinite: ClassVar[bool] = False
    #: Its condition may come and go as part of how a run behaves. See `Recurrence`.
    may_recur: ClassVar[bool] = False

    def on_value(
        self, config: Any, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        """The series has a new value, `series.last`."""
        return None

    def on_step(self, config: Any, run: RunState, alert: AlertState) -> Verdict:
        """A new record begins. Its values follow."""
        return None

    def on_event(self, config: Any, run: RunState, alert: AlertState, event: Event) -> Verdict:
        """An event, which `run` already reflects."""
        return None

    def armed(self, config: Any, run: RunState, all_series: list[RecentValues]) -> bool:
        """Whether it has what it needs to fire, given those of its series that have values."""
        return bool(all_series) or not self.signals

    def threshold(
        self, config: Any, run: RunState, series: RecentValues
    ) -> tuple[float, float] | None:
        """For early warnings: the usual level, and the level that is an alert if it lasts."""
        return None
