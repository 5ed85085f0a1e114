"""The model has gone NaN, whether the log says so or hides it as a zero or a missing loss."""

import math
from statistics import median

from pydantic import Field

from monitor.core.events import AttemptStarted, Event, InputEnded, StepsSkipped
from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import RELAPSE, AlertState, Finding, Healthy, Verdict
from monitor.detect.base import Detector, DetectorConfig
from monitor.detect.run_state import RecentValues, RunState

#: A loss that was already below this may print as 0 by rounding alone.
_ROUNDING = 0.01
#: The loss must have come with this many gradient norms before its absence means anything.
_JOINT_STEPS = 10
_RECOVERED = Healthy(30)
#: Not the reward, which is NaN wherever no episode has ended.
_OTHERS = ("value_loss", "kl", "approx_kl", "entropy")


class NonfiniteConfig(DetectorConfig):
    for_steps: int = Field(ge=1)
    disguised_steps: int = Field(ge=1)
    startup_steps: int = Field(ge=1)


@stateful
class Streak:
    """Logged steps in a row that show one sign."""

    __slots__ = ("length", "onset")

    def __init__(self) -> None:
        self.length = 0
        self.onset: int | None = None

    def grow(self, run: RunState) -> int:
        if not self.length:
            self.onset = run.step
        self.length += 1
        return self.length


@stateful
class Nonfinite(Detector):
    Config = NonfiniteConfig
    signals = ("loss", "grad_norm", *_OTHERS)
    per_labels = takes_nonfinite = True

    def __init__(self) -> None:
        self.nan_loss, self.nan_norm, self.zeros = Streak(), Streak(), Streak()
        self.nan_others: dict[str, Streak] = {}
        self.skipped_at = -2  # The record at which a step was last skipped for overflow.
        self.loss: float | None = None  # The last one before the zeros.
        self.loss_source = ""  # The file of the latest finite loss.

    def on_value(
        self, config: NonfiniteConfig, run: RunState, alert: AlertState, series: RecentValues
    ) -> Verdict:
        if series.labels or series.signal in _OTHERS:
            return self._other(config, run, series)
        if not math.isfinite(series.last):
            return self._nonfinite(config, run, series) or RELAPSE
        if series.signal == "grad_norm":
            self.nan_norm.length = 0
            if (loss := run.get("loss", series.labels)) and loss.record:
                return self._missing(config, run, loss, series)
        else:
            self.nan_loss.length, self.loss_source = 0, run.source
            if series.last == 0 and series.traits.supervised:
                return self._zero(config, run, series) or RELAPSE
            self.zeros.length = 0
        return None if self.nan_norm.length else _RECOVERED

    def _nonfinite(self, config: NonfiniteConfig, run: RunState, series: RecentValues) -> Verdict:
        if series.signal == "loss":
            # Before the first update and in the scaler's search, trainers print NaN for "none".
            needed = config.for_steps if series.count else config.startup_steps
            if not series.count and run.record - self.skipped_at <= 1:
                return None
            streak = self.nan_loss
        elif run.record - self.skipped_at <= 1 and not self.zeros.length:
            return None  # The scaler threw the step away, which `overflow_streak` counts.
        else:
            needed = config.disguised_steps if series.count else config.startup_steps
            streak = self.nan_norm
        if streak.grow(run) < needed:
            return None
        what = f"{series.title} has been {'NaN' if math.isnan(series.last) else 'infinite'}"
        before = series.values[-1] if series.count else None
        return self._finding(what, streak.onset, series.signal, before, series.last)

    def on_event(
        self, config: NonfiniteConfig, run: RunState, alert: AlertState, event: Event
    ) -> Verdict:
        if isinstance(event, StepsSkipped):
            self.skipped_at = event.record
        loss = run.get("loss")
        over = isinstance(event, InputEnded | AttemptStarted) or run.job.closing or run.job.gone
        if over and self.nan_loss.length and loss and not loss.count:
            what = "Every value of the loss has been NaN or infinite"
            return self._finding(what, self.nan_loss.onset, "loss", None, loss.last)
        return None

    def _other(self, config: NonfiniteConfig, run: RunState, series: RecentValues) -> Verdict:
        """One rank's loss, or another training value, is news if the main loss is sound.

        A part of a loss is NaN for a batch that has nothing for it, so it must last longer. One
        that has never had a value is not in use.
        """
        if series.signal == "grad_norm":
            return None
        if math.isfinite(series.last):
            self.nan_others.pop(series.signal, None)
            in_charge = series.labels or not run.get("loss")
            return _RECOVERED if in_charge else None
        streak, main = self.nan_others.setdefault(series.signal, Streak()), run.get("loss")
        of_a_rank = "rank" in dict(series.labels)
        needed = (
            config.for_steps
            if of_a_rank or series.signal == "value_loss"
            else config.disguised_steps
        )
        if not series.count:
            needed = config.startup_steps
        in_use = series.count or of_a_rank
        if streak.grow(run) < needed or not in_use or (main and not math.isfinite(main.last)):
            return RELAPSE if in_use else None
        what = f"{series.title} has been {'NaN' if math.isnan(series.last) else 'infinite'}"
        onset, before = streak.onset, series.values[-1] if series.count else None
        return self._finding(what, onset, series.signal, before, series.last)

    def _zero(self, config: NonfiniteConfig, run: RunState, series: RecentValues) -> Verdict:
        if not self.zeros.length and series.count > 1:
            self.loss = series.values[-2]
        needed = config.startup_steps if self.loss is None else config.disguised_steps
        if self.zeros.grow(run) != needed:
            return None
        # Zeros that came now and then before are rounding, or batches with nothing to learn from.
        earlier = series.values[-needed - 50 : -needed]
        known = self.loss is not None and earlier
        if known and (abs(median(earlier[-5:])) < _ROUNDING or earlier.count(0.0) > 1):
            return None
        what = f"{series.title} has been exactly 0, as some trainers print NaN,"
        return self._finding(what, self.zeros.onset, "loss", self.loss, 0.0)

    def _missing(
        self, config: NonfiniteConfig, run: RunState, loss: RecentValues, norm: RecentValues
    ) -> Verdict:
        missing = run.record - max(loss.record, self.skipped_at + 1)
        if missing < config.disguised_steps or loss.count < _JOINT_STEPS:
            return None
        if run.source != self.loss_source:  # That file may just be flushed less often.
            return None
        # It means something only if the two used to come together, and the norm goes on alone.
        steps, last = norm.steps, loss.steps[-1]
        alone = steps[::-1].index(last) if last in steps else 0
        if (
            alone < config.disguised_steps
            or steps[-alone - _JOINT_STEPS : -alone] != loss.steps[-_JOINT_STEPS:]
        ):
            return None
        what = "The loss has been left out of the log, as some trainers do with NaN,"
        return self._finding(what, steps[-alone], "loss", loss.values[-1], None)

    def _finding(
        self, what: str, onset: int | None, signal: str, before: float | None, after: float | None
    ) -> Verdict:
        summary = f"{what} since step {onset}"
        if before is not None:
            summary += f"; it was {number(before)} before"
        advice_tag = "startup" if before is None else ""
        return Finding("critical", summary, onset, signal, before, after, advice_tag)
