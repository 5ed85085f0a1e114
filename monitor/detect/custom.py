"""A user's own rule on any logged key: a threshold or a built-in detector, held for a while."""

from statistics import median
from typing import Any, Self

from pydantic import Field, model_validator

from monitor.core.formatting import number
from monitor.core.signals import SIGNALS
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.detectors import DETECTORS
from monitor.detect.run_state import RunState
from monitor.detect.series import Series
from monitor.detect.stats import decline_length


class CustomConfig(DetectorConfig):
    name: str = Field(pattern=r"^[\w.-]{1,64}$")
    key: str | None = Field(None, min_length=1)
    signal: str | None = None
    above: float | None = None
    below: float | None = None
    detector: str | None = None
    settings: Any = None  #: The detector's keys that differ.
    for_steps: int = Field(1, ge=1)
    advice: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _complete(self) -> Self:
        usable = [kind for kind, detector in DETECTORS.items() if detector.signals]
        limits = [each for each in (self.below, self.above) if each is not None]
        takes_settings = self.detector and isinstance(self.settings, dict)
        demands = {
            "name is taken by a built-in detector": self.name not in DETECTORS,
            "give one of key and signal": (self.key is None) != (self.signal is None),
            f"signal must be one of {', '.join(SIGNALS)}": self.signal in (None, *SIGNALS),
            "give either a threshold (above, below) or a detector": (
                bool(limits) == (self.detector is None)
            ),
            f"detector must be one of {', '.join(usable)}": self.detector in (None, *usable),
            "above is less than below, so every value would fire": limits == sorted(limits),
            "settings are the keys of a detector": self.settings is None or takes_settings,
        }
        for complaint, is_met in demands.items():
            if not is_met:
                raise ValueError(complaint)
        return self


@stateful
class Threshold(Detector):
    """Fires after `for_steps` values past a threshold, and recovers after as many within it."""

    takes_nonfinite = True
    before: float | None = None
    crossed = onset = count = 0  # Steps, and the values since.

    def on_value(
        self, config: CustomConfig, run: RunState, alert: AlertState, series: Series
    ) -> Verdict:
        value = series.last
        if value != value:
            return None
        if config.above is not None and value > config.above:
            sign, past, move = -1, f"above {number(config.above)}", "rise"
        elif config.below is not None and value < config.below:
            sign, past, move = 1, f"below {number(config.below)}", "fall"
        else:
            self.before = value
            return Healthy(config.for_steps)
        if not alert.finding:
            self.crossed, self.onset, self.count = series.step, series.step, 0
        self.count += 1
        if self.count == config.for_steps and len(series.values) > self.count:
            scores = [sign * each for each in series.values]
            length = decline_length(scores, median(scores[: -self.count]), scores[-self.count])
            self.onset = min(self.crossed, series.step_back(length))
        summary = (
            f"{series.title} is {number(value)}, and has been {past} since step {self.crossed}"
        )
        summary += f"; it began to {move} at step {self.onset}" * (self.onset < self.crossed)
        return Finding("warning", summary, self.onset, series.signal, self.before, value)
