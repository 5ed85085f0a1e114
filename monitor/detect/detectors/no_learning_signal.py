"""Every response in a group gets the same reward, so that no update has a direction."""

import math
from statistics import median

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import RELAPSE, AlertState, Finding, Healthy, Relapse, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RecentValues, RunState

#: A spread below this is rounding.
_ZERO = 1e-8
#: Flat steps are a habit of small batches. A streak counts when it would come this rarely by it.
_CHANCE = 1e-6
#: The run's habit is the share of flat steps among about this many.
_MEMORY = 200
#: A streak must be this many times as long as any that has passed by itself.
_LONGER = 2
#: A reward within this share of its range from the lowest is at its floor.
_FLOOR = 0.1
_BLOCK = 8
_RECOVERED = Healthy(_BLOCK)


class NoLearningSignalConfig(DetectorConfig):
    for_steps: int = Field(ge=2)


def _latest(run: RunState, signal: str) -> float | None:
    series = run.get(signal)
    return series.last if series and series.count else None


@stateful
class NoLearningSignal(Detector):
    """A step is *flat* when it shows no difference between rewards."""

    Config = NoLearningSignalConfig
    signals = ("reward",)

    def __init__(self) -> None:
        self.streak = self.longest = self.steps = 0
        self.onset = 0
        self.total = 0.0  # Of the rewards in the streak.
        self.habit = 0.0
        self.lowest, self.best = math.inf, -math.inf  # A single reward, and a level.

    def on_value(
        self, config: NoLearningSignalConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        self.lowest = min(self.lowest, series.last)
        if not series.count % _BLOCK or series.count == 3:
            self.best = max(self.best, median(series.values[-_BLOCK:]))
        if not self._is_flat(run, series):
            self._end_streak(learn=not alert.finding)
            return _RECOVERED
        if not self.streak:
            self.onset, self.total = series.steps[-1], 0.0
        self.streak += 1
        self.total += series.last
        by_habit = math.log(_CHANCE) / math.log(min(self.habit, 0.9)) if self.habit else 0
        if self.streak < max(config.for_steps, by_habit, _LONGER * self.longest):
            return Relapse(kept=0.9)
        level, grouped = self.total / self.streak, _latest(run, "reward_std") is not None
        at_floor = self._is_floor(level)
        if alert.finding and (alert.finding.severity != "info" or not at_floor):
            return RELAPSE
        summary = f"No learning signal since step {self.onset}: reward is "
        summary += f"stuck at {number(level)}" if at_floor else number(level)
        summary += ", the same for every response in a group" if grouped else ""
        if not at_floor:
            summary += ". The task may be solved"
            return Finding("info", summary, self.onset, series.signal, None, level, "solved")
        tag = "startup" if self.streak >= series.count - 1 else ""
        return Finding("warning", summary, self.onset, series.signal, None, level, tag)

    def _is_flat(self, run: RunState, reward: RecentValues) -> bool:
        # Outside language models, episodes that all fail for a long time still teach a critic.
        no_update = 0 in (_latest(run, "grad_norm"), _latest(run, "loss"))
        if not no_update and not run.get("response_length"):
            return False
        if (spread := _latest(run, "reward_std")) is not None:
            return abs(spread) < _ZERO
        return reward.last == self.lowest == reward.values[-2:][0]

    def _is_floor(self, level: float) -> bool:
        """If the run has shown no other reward, only the sign tells a floor from a solved task."""
        span = self.best - self.lowest
        if span <= 0:
            return level <= 0
        return level <= self.lowest + _FLOOR * span or level <= 0 < self.best

    def _end_streak(self, learn: bool) -> None:
        """A streak that passed with no alert is part of the run's habit."""
        if learn:
            self.steps = min(self.steps + self.streak + 1, _MEMORY + self.streak)
            self.habit += (self.streak - self.habit * (self.streak + 1)) / self.steps
            self.longest = max(self.longest, self.streak)
        self.streak = 0
