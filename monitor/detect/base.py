"""What a detector is: its settings, the hooks it may have, and what it may conclude."""

from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import BaseModel, ConfigDict, Field

from monitor.detect.run_state import RecentValues, RunState
from monitor.model import EndReason, Event, Severity
from monitor.snapshot import stateful

FalseAlarmRate = Annotated[float, Field(ge=1e-15, le=0.1)]


class StrictModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


class DetectorConfig(StrictModel):
    """The keys of one detector. Their defaults are in `rules/detectors.yaml`, and nowhere else."""

    notes: ClassVar[bool] = False  #: The detector raises nothing but notes.

    enabled: bool = True
    severity: Severity | None = None  #: Replaces the severity of the detector's alerts.


@stateful
class Finding(NamedTuple):
    """Something is wrong. Saying so again changes nothing, unless the severity is higher."""

    severity: Severity
    summary: str
    onset_step: int | None
    signal: str | None = None
    before: float | None = None
    after: float | None = None
    topic: str = ""  #: Picks the advice, beside the kind and the trainer.
    lines: tuple[str, ...] = ()  #: Log lines that show it, beside the signal's own.
    recent: tuple[float, ...] = ()  #: For the sparkline, where the curve is too short.
    over: bool = False  #: It has already passed, as a spike has.


#: A finding, the end of the last one, or no news.
Verdict = Finding | EndReason | None


class Detector:
    """Override the hooks that you need. State is bounded, and is plain data for snapshots.

    Settings are passed in and never kept, so that a reload changes limits and keeps baselines.
    """

    Config: ClassVar[type[DetectorConfig]] = DetectorConfig
    #: The signals whose values it is given.
    signals: ClassVar[tuple[str, ...]] = ()
    #: One instance for each of `signals`; it can then judge any key in a custom rule.
    per_signal: ClassVar[bool] = False

    def on_value(self, keys: Any, run: RunState, curve: RecentValues) -> Verdict:
        """The curve has a new, finite value."""
        return None

    def on_nonfinite(self, keys: Any, run: RunState, curve: RecentValues) -> Verdict:
        """The curve's latest value is NaN or infinite."""
        return None

    def on_step(self, keys: Any, run: RunState) -> Verdict:
        """A new logged step begins. Its values follow."""
        return None

    def on_event(self, keys: Any, run: RunState, event: Event) -> Verdict:
        """An event, which `run` already reflects."""
        return None

    def armed(self, keys: Any, run: RunState, curves: list[RecentValues]) -> bool:
        """Whether it has what it needs to fire. `curves` are those of its signals with values."""
        return bool(curves) or not self.signals

    def limit(self, keys: Any, run: RunState, curve: RecentValues) -> tuple[float, float] | None:
        """The curve's usual level, and the level that would be an alert if it lasted."""
        return None
