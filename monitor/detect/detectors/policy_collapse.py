"""The policy gives one answer to each prompt, so it can no longer learn, and it is no good."""

from pydantic import Field

from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import RELAPSE, AlertState, Finding, Healthy, Verdict
from monitor.detect.base import NEVER, Detector, DetectorConfig
from monitor.detect.best_reward import shortfall
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series
from monitor.detect.stats import streak, streak_chance

#: What shows that updates have stopped, and for how many times `for_steps`. With no spread alone,
#: a KL penalty may yet pull the policy out.
_UPDATES = (("grad_norm", 1, "there is no gradient"), ("reward_std", 3, "rewards have no spread"))
#: Either is nothing below this share of 1 and of its highest value.
_NOTHING = 1e-3
#: Small batches often give no update. A streak counts when it would come this rarely by that habit.
_CHANCE = 1e-6
#: No task is learned in so few steps, whatever the reward.
_AT_ONCE = 4


@stateful
class PolicyCollapse(Detector):
    class Config(DetectorConfig):
        share: float = Field(gt=0, lt=0.5)
        for_steps: int = Field(ge=2, le=40)

    signals = ("entropy",)

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        peak = series.highest
        if peak <= 0:  # That of continuous actions may be negative, and has no zero.
            self.sleep(NEVER, high=0.0)
            return None
        limit = config.share * peak
        if alert.finding:
            is_back = series.last > 2 * limit or not (_no_update(run, 1, 1.0) or shortfall(run))
            return Healthy(16) if is_back else RELAPSE
        self.sleep(NEVER, 2 * limit, 2 * peak)
        if max(map(abs, series.values[-config.for_steps :])) > limit:
            return None
        onset = series.step_back(streak(series.values, limit, HUGE))
        at_once = onset <= _AT_ONCE
        if not (stopped := _no_update(run, config.for_steps, 1.0 if at_once else _CHANCE)):
            return None
        reward = shortfall(run) or ("it has had no time to learn" if at_once else "")
        summary = (
            f"The policy has been stuck since step {onset}: "
            f"entropy fell from {number(peak)} to {number(series.last)}, {stopped}, and {reward}"
        )
        finding = Finding("critical", summary, onset, series.signal, peak, series.last)
        return finding._replace(advice_tag="startup" * at_once) if reward else None


def _no_update(run: RunState, steps: int, chance: float) -> str:
    """In words, what shows that so many steps have taught it nothing, if anything does."""
    for signal, times, words in _UPDATES:
        if (series := run.get(signal)) and series.count >= (needed := times * steps):
            low = _NOTHING * min(series.highest, 1.0)
            if max(series.values[-needed:]) <= low and streak_chance(series.values, low) <= chance:
                return words
    return ""
