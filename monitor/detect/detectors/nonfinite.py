"""The model has gone NaN, whether the log says so or hides it as a zero or a missing loss."""

import math

from pydantic import Field

from monitor.detect.base import Detector, DetectorConfig, Finding, Verdict
from monitor.detect.run_state import RecentValues, RunState
from monitor.detect.stats import middle
from monitor.formatting import number
from monitor.model import Event, EventKind
from monitor.snapshot import stateful

#: A loss that was already below this may print as 0 by rounding alone.
_ROUNDING = 0.01
#: The loss must have come with this many gradient norms before its absence means anything.
_HABIT = 10
_RECOVERED = 30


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
    signals = ("loss", "grad_norm")

    def __init__(self) -> None:
        self.nan_loss, self.nan_norm, self.zeros = Streak(), Streak(), Streak()
        self.skipped_at = -2  # The record at which a step was last skipped for overflow.
        self.loss: float | None = None  # The last one before the zeros.
        self.sound: int | None = None  # Good steps in a row, while the incident is open.

    def on_value(self, keys: NonfiniteConfig, run: RunState, curve: RecentValues) -> Verdict:
        if curve.signal == "grad_norm":
            self.nan_norm.length = 0
            if (loss := run.curves.get("loss")) and loss.record:
                return self._vanished(keys, run, loss, curve)
        else:
            self.nan_loss.length = 0
            if curve.last == 0 and curve.traits.supervised:
                return self._zero(keys, run, curve)
            self.zeros.length = 0
        if self.sound is None or self.nan_norm.length:
            return None
        self.sound += 1
        if self.sound < _RECOVERED:
            return None
        self.sound = None
        return "recovered"

    def on_nonfinite(self, keys: NonfiniteConfig, run: RunState, curve: RecentValues) -> Verdict:
        if self.sound:
            self.sound = 0
        if curve.signal == "loss":
            # Before the first update and in the scaler's search, trainers print NaN for "none".
            needed = keys.for_steps if curve.count else keys.startup_steps
            if not curve.count and run.record - self.skipped_at <= 1:
                return None
            streak = self.nan_loss
        elif run.record - self.skipped_at <= 1 and not self.zeros.length:
            return None  # The scaler threw the step away, which is `overflow_streak`'s matter.
        else:
            needed = keys.disguised_steps if curve.count else keys.startup_steps
            streak = self.nan_norm
        if streak.grow(run) < needed:
            return None
        what = f"{curve.label} has been {'NaN' if math.isnan(curve.last) else 'infinite'}"
        before = curve.values[-1] if curve.count else None
        return self._finding(what, streak.onset, curve.signal, before, curve.last)

    def on_event(self, keys: NonfiniteConfig, run: RunState, event: Event) -> Verdict:
        if event.kind is EventKind.SKIP:
            self.skipped_at = event.record
        return None

    def _zero(self, keys: NonfiniteConfig, run: RunState, curve: RecentValues) -> Verdict:
        if self.sound:
            self.sound = 0
        if not self.zeros.length and curve.count > 1:
            self.loss = curve.values[-2]
        needed = keys.startup_steps if self.loss is None else keys.disguised_steps
        if self.zeros.grow(run) != needed:
            return None
        # Zeros that came now and then before are rounding, or batches with nothing to learn from.
        earlier = curve.values[-needed - 50 : -needed]
        known = self.loss is not None and earlier
        if known and (abs(middle(earlier[-5:])) < _ROUNDING or earlier.count(0.0) > 1):
            return None
        what = "Loss has been exactly 0, as some trainers print NaN,"
        return self._finding(what, self.zeros.onset, "loss", self.loss, 0.0)

    def _vanished(
        self, keys: NonfiniteConfig, run: RunState, loss: RecentValues, norm: RecentValues
    ) -> Verdict:
        missing = run.record - max(loss.record, self.skipped_at + 1)
        if missing < keys.disguised_steps or loss.count < _HABIT:
            return None
        # It means something only if the two used to come together, and the norm goes on alone.
        steps, last = norm.steps, loss.steps[-1]
        alone = steps[::-1].index(last) if last in steps else 0
        if alone < keys.disguised_steps or steps[-alone - _HABIT : -alone] != loss.steps[-_HABIT:]:
            return None
        what = "The loss has been left out of the log, as some trainers do with NaN,"
        return self._finding(what, steps[-alone], "loss", loss.values[-1], None)

    def _finding(
        self, what: str, onset: int | None, signal: str, before: float | None, after: float | None
    ) -> Verdict:
        told, self.sound = self.sound is not None, 0
        if told:
            return None
        summary = f"{what} since step {onset}"
        if before is not None:
            summary += f"; it was {number(before)} before"
        topic = "startup" if before is None else ""
        return Finding("critical", summary, onset, signal, before, after, topic)
