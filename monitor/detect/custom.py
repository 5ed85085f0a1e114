"""A user's own rule on any logged key: a threshold or a built-in detector, held for a while."""

from typing import Any, Self

from pydantic import Field, model_validator

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.detectors import DETECTORS
from monitor.detect.run_state import RecentValues, RunState
from monitor.formatting import number
from monitor.model import RAW_KEY, SIGNALS
from monitor.snapshot import stateful


class CustomConfig(DetectorConfig):
    name: str = Field(pattern=r"^[\w.-]{1,64}$")
    key: str | None = Field(None, min_length=1)
    signal: str | None = None
    above: float | None = None
    below: float | None = None
    detector: str | None = None
    settings: Any = None  #: The detector's keys that differ; all of them once the rules are loaded.
    for_steps: int = Field(1, ge=1)
    advice: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        usable = [kind for kind, detector in DETECTORS.items() if detector.per_signal]
        if self.name in DETECTORS:
            raise ValueError("name is taken by a built-in detector")
        if (self.key is None) == (self.signal is None):
            raise ValueError("give one of key and signal")
        if self.signal not in (None, *SIGNALS):
            raise ValueError(f"signal must be one of {', '.join(SIGNALS)}")
        if (self.above is None and self.below is None) == (self.detector is None):
            raise ValueError("give either a threshold (above, below) or a detector")
        if self.detector not in (None, *usable):
            raise ValueError(f"detector must be one of {', '.join(usable)}")
        if self.above is not None and self.below is not None and self.above < self.below:
            raise ValueError("above is less than below, so every value would fire")
        if self.settings is not None and not (self.detector and isinstance(self.settings, dict)):
            raise ValueError("settings are the keys of a detector")
        return self

    @property
    def source(self) -> str:
        """The name that its values arrive under."""
        return self.signal or f"{RAW_KEY}{self.key}"


@stateful
class Threshold(Detector):
    """Fires after `for_steps` values past a limit, and recovers after as many within it."""

    per_signal = True

    def __init__(self) -> None:
        self.firing = False
        self.streak = 0  # Values in a row that speak for the other state.
        self.onset: int | None = None
        self.before: float | None = None

    def on_value(self, keys: CustomConfig, run: RunState, curve: RecentValues) -> Verdict:
        value = curve.last
        if value != value:
            return None
        if keys.above is not None and value > keys.above:
            past = f"above {number(keys.above)}"
        elif keys.below is not None and value < keys.below:
            past = f"below {number(keys.below)}"
        else:
            past, self.before = "", value
        self.streak = 0 if bool(past) == self.firing else self.streak + 1
        if self.streak == 1:
            self.onset = run.step
        if self.streak < keys.for_steps:
            return None
        self.firing, self.streak = bool(past), 0
        if not past:
            return "recovered"
        summary = f"{curve.label} is {number(value)}, and has been {past} since step {self.onset}"
        return Finding("warning", summary, self.onset, curve.signal, self.before, value)

    on_nonfinite = on_value


@stateful
class Borrowed(Detector):
    """Passes on what a built-in detector finds, once that has lasted `for_steps` values."""

    per_signal = True

    def __init__(self, detector: Detector) -> None:
        self.detector = detector
        self.finding: Finding | None = None
        self.held = 0

    def on_value(self, keys: CustomConfig, run: RunState, curve: RecentValues) -> Verdict:
        verdict = self.detector.on_value(keys.settings, run, curve)
        if isinstance(verdict, str):
            self.finding, self.held = None, 0
            return verdict
        self.finding = verdict or self.finding
        if self.finding is None:
            return None
        self.held += 1
        if self.finding.over:
            self.finding, self.held = None, 0
            return verdict
        if self.held < keys.for_steps:
            return None
        return self.finding if self.held == keys.for_steps else verdict

    def armed(self, keys: CustomConfig, run: RunState, curves: list[RecentValues]) -> bool:
        return self.detector.armed(keys.settings, run, curves)


def build(keys: CustomConfig) -> Detector:
    return Borrowed(DETECTORS[keys.detector]()) if keys.detector else Threshold()
