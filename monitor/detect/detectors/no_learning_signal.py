"""Every response in a group gets the same reward, so that no update has a direction."""

from itertools import takewhile
from statistics import fmean

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.model import Severity
from monitor.core.snapshot import stateful
from monitor.detect.alert import AlertState, Finding, Healthy, Relapse, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.best_reward import shortfall
from monitor.detect.run_state import RunState
from monitor.detect.series import KEPT_VALUES, Series
from monitor.detect.stats import streak_chance

#: A spread below this is rounding.
_ZERO = 1e-8
#: Flat steps are a habit of small batches. A streak counts when it would come this rarely by it.
_CHANCE = 1e-6
#: A reward within this share of its range from the lowest is at its floor.
_FLOOR = 0.1


@stateful
class NoLearningSignal(Detector):
    """A step is *flat* if its rewards have no spread or, failing that, its reward is the lowest."""

    class Config(DetectorConfig):
        for_steps: int = Field(ge=2)

    signals = ("reward",)

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        rewards, spreads = series.values, run.latest("reward_std", 2 * KEPT_VALUES)
        values, flat = (spreads, _ZERO) if spreads else (rewards, rewards[-1])
        is_flat = _ZERO.__gt__ if spreads else flat.__eq__
        length = len(list(takewhile(is_flat, reversed(values))))
        needed = min(config.for_steps, KEPT_VALUES)
        if not alert.finding:  # Each further value adds at most one to the streak.
            self.sleep(series.count + needed - length)
        if length < needed:
            return Relapse(kept=0.9) if length > (not spreads) else Healthy(8)
        # Outside language models, episodes that all fail for a long time still teach a critic.
        no_update = 0 in (*run.latest("grad_norm", 1), *run.latest("loss", 1))
        applies = no_update or run.get("response_length")
        if not (applies and (spreads or flat == min(rewards))):
            return Healthy(8)
        level = fmean(rewards[-needed:])
        if alert.finding and level >= (alert.finding.after or 0.0):
            return Relapse(kept=0.9)
        if streak_chance(values, flat) > _CHANCE:
            return None
        lowest, best, onset = min(rewards), max(rewards), series.step_back(length)
        # If the run has shown no other reward, only the sign tells a floor from a solved task.
        at_floor = level < lowest + _FLOOR * (best - lowest) or level <= 0 < best
        at_floor |= lowest == best <= 0
        may_be_solved = not (at_floor or shortfall(run, strict=True))
        what = number(level) if may_be_solved else f"stuck at {number(level)}"
        grouped = ", the same for every response in a group" if spreads else ""
        summary = f"No learning signal since step {onset}: reward is {what}{grouped}"
        if may_be_solved:
            summary += ". The task may be solved"
            return Finding("info", summary, onset, series.signal, None, level, "solved")
        tag = "startup" if length >= series.count - 1 else ""
        severity: Severity = "warning" if at_floor else "info"
        return Finding(severity, summary, onset, series.signal, None, level, tag)
