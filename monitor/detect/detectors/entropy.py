"""Notes that the policy has all but stopped exploring, or is turning into noise."""

from pydantic import Field

from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Verdict
from monitor.detect.base import DetectorConfig
from monitor.detect.best_reward import has_learned
from monitor.detect.level_shift import LevelShift
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series


@stateful
class EntropyCollapse(LevelShift):
    class Config(DetectorConfig):
        notes = True

        share: float = Field(gt=0, lt=0.5)

    signals, rises = ("entropy",), False

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        """A policy that learns grows sure of its answers. That is no news unless asked for."""
        verdict = super().on_value(config, run, alert, series)
        is_note = isinstance(verdict, Finding) and not config.severity
        return None if is_note and series.signal == "entropy" and has_learned(run) else verdict

    def _limit(self, config: Config, series: Series, best: float) -> float:
        return config.share * best if best > 0 else -HUGE


@stateful
class EntropyExplosion(LevelShift):
    class Config(DetectorConfig):
        notes = True

        factor: float = Field(gt=1)
        floor: float = Field(gt=0)

    signals, rises = ("entropy",), True

    def _limit(self, config: Config, series: Series, best: float) -> float:
        """A return to where it began is no explosion, and a negative entropy has no factors."""
        return max(config.factor * self.first, config.floor) if best > 0 else HUGE
