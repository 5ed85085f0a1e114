"""Responses that used to end by themselves have come to be cut off at the length cap."""

import math

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Verdict
from monitor.detect.base import NEVER, DetectorConfig
from monitor.detect.level_shift import LevelShift
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series

#: A mean length that is exactly its highest value this often is a cap: measurements do not repeat.
_REPEATS = 3
#: A mean length within this share of the cap is at it.
_NEAR = 0.02
#: Shares are judged by the log of what is left of 1 plus this, so that 100% counts more than 90%.
_MARGIN = 0.02


@stateful
class LengthCap(LevelShift):
    """The truncated share is judged where it is logged, and the mean length where it is not."""

    class Config(DetectorConfig):
        truncated: float = Field(gt=0, le=1)
        min_rise: float = Field(gt=0, lt=1)
        for_steps: int = Field(ge=1)

    signals, rises = ("truncated_ratio", "response_length"), True

    longest, repeats = 0.0, 0
    cap = HUGE

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        if series.signal == "truncated_ratio":
            return super().on_value(config, run, alert, series) if 0 <= series.last <= 1 else None
        if series.signal == "response_length" and run.latest("truncated_ratio", 1):
            self.sleep(0 if alert.finding else NEVER)
            return Healthy(reason="superseded")
        if series.last >= self.longest:
            self.repeats = self.repeats + 1 if series.last == self.longest else 1
            self.longest = series.last
            self.cap = self.longest if self.repeats >= _REPEATS else HUGE
        verdict = super().on_value(config, run, alert, series)
        self.high = min(self.high, math.nextafter(self.longest, 0))  # Those may be repeats.
        return verdict

    def _limit(self, config: Config, series: Series, best: float) -> float:
        if series.signal != "truncated_ratio":
            return max(best / (1 - config.min_rise / 2), self.cap * (1 - _NEAR))
        least = max(config.truncated, best + config.min_rise)
        return least - 1e-9 if least <= 1 else HUGE  # To reach it is enough.

    def _level(self, series: Series, value: float) -> float:
        if series.signal != "truncated_ratio":
            return super()._level(series, value)
        return -math.log(1 + _MARGIN - min(value, 1.0))

    def _finding(
        self, run: RunState, series: Series, before: float, after: float, onset: int
    ) -> Finding:
        if series.signal == "truncated_ratio":
            summary = (
                f"The share of responses that are cut off at the length cap rose "
                f"from {before:.0%} to {after:.0%} since step {onset}"
            )
            return Finding("warning", summary, onset, series.signal, before, after)
        summary = (
            f"{series.title} rose from {number(before)} since step {onset}, "
            f"and now sits at {number(self.cap)}, which looks like the length cap"
        )
        return Finding("warning", summary, onset, series.signal, before, self.cap)
