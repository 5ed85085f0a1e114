"""The model has gone NaN, whether the log says so or hides it as a zero or a missing loss."""

import math
from statistics import median

from pydantic import Field

from monitor.core.events import AttemptStarted, Event, InputEnded
from monitor.core.formatting import number
from monitor.core.snapshot import stateful
from monitor.detect.alert import RELAPSE, AlertState, Finding, Healthy, Verdict
from monitor.detect.base import NEVER, Detector, DetectorConfig
from monitor.detect.run_state import RunState
from monitor.detect.series import HUGE, Series

#: A loss that was already below this may print as 0 by rounding alone.
_ROUNDING = 0.01
#: The loss must have come with this many gradient norms before its absence means anything.
_JOINT_STEPS = 10
_RECOVERED = Healthy(30)


@stateful
class Nonfinite(Detector):
    class Config(DetectorConfig):
        for_steps: int = Field(ge=1)
        disguised_steps: int = Field(ge=1)
        startup_steps: int = Field(ge=1)

    #: Not the reward, which is NaN wherever no episode has ended.
    signals = ("loss", "grad_norm", "value_loss", "kl", "approx_kl", "entropy")
    per_labels = takes_nonfinite = True
    listens = "loss"

    nans = onset = 0  # Values in a row that were not finite, and the step of the first.
    zeros = 0

    def on_value(self, config: Config, run: RunState, alert: AlertState, series: Series) -> Verdict:
        if not math.isfinite(series.last):
            return self._nan(config, run, series) or RELAPSE
        self.nans = 0
        hides = series.signal == "loss" and series.traits.supervised and not series.labels
        self.zeros = self.zeros + 1 if hides and not series.last else 0
        if self.zeros:
            return self._zero(config, series) or RELAPSE
        loss = run.get("loss") if series.signal == "grad_norm" and not series.labels else None
        missing = run.record - max(loss.record, run.skipped_at + 1) if loss else -NEVER
        if not alert.finding:
            due = series.count + config.disguised_steps - missing
            self.sleep(due, math.ulp(0) if hides else -HUGE)
        if loss and loss.record and missing >= config.disguised_steps:
            return _left_out(config, loss, series)
        return _RECOVERED

    def on_event(self, config: Config, run: RunState, alert: AlertState, event: Event) -> Verdict:
        if not self.nans or not (loss := run.get("loss")) or loss.count:
            return None
        over = (
            isinstance(event, InputEnded | AttemptStarted)
            or run.job.signs.closing
            or run.job.signs.gone
        )
        what = "Every value of the loss has been NaN or infinite"
        return _finding(what, self.onset, "loss", None, loss.last) if over else None

    def _nan(self, config: Config, run: RunState, series: Series) -> Verdict:
        """A part of a loss is NaN for a batch that has nothing for it, so it must last longer."""
        is_main = series.signal == "loss" and not series.labels
        if _is_excused(run, series):
            return None
        self.onset = self.onset if self.nans else series.step
        self.nans += 1
        of_a_rank, main = "rank" in dict(series.labels), run.get("loss")
        is_plain = is_main or of_a_rank or series.signal == "value_loss"
        needed = config.for_steps if is_plain else config.disguised_steps
        if self.nans < (needed if series.count else config.startup_steps):
            return None
        # Another value is news only if the main loss is sound, and if it has ever been in use.
        if not (is_main or series.signal == "grad_norm") and (
            not (series.count or of_a_rank) or (main and not math.isfinite(main.last))
        ):
            return None
        what = f"{series.title} has been {'NaN' if math.isnan(series.last) else 'infinite'}"
        before = series.values[-1] if series.count else None
        return _finding(what, self.onset, series.signal, before, series.last)

    def _zero(self, config: Config, series: Series) -> Verdict:
        earlier = series.values[: -self.zeros][-50:]
        needed = config.disguised_steps if series.count > self.zeros else config.startup_steps
        # Zeros that came now and then before are rounding, or batches with nothing to learn from.
        if self.zeros != needed or (
            earlier and (abs(median(earlier[-5:])) < _ROUNDING or earlier.count(0.0) > 1)
        ):
            return None
        what = f"{series.title} has been exactly 0, as some trainers print NaN,"
        before = earlier[-1] if earlier else None
        return _finding(what, series.step_back(self.zeros), "loss", before, 0.0)


def _is_excused(run: RunState, series: Series) -> bool:
    """The scaler threw the step away, which `overflow_streak` counts.

    In its first search, trainers print NaN for the loss too.
    """
    skipped, loss = run.record - run.skipped_at <= 1, run.get("loss")
    # Of a key's values from before it was chosen, it is not known which were skipped.
    is_old = series.step < (run.step or 0) - run.stride
    if series.signal != "grad_norm":
        return (skipped or is_old) and series is loss and not series.count
    is_zero = loss and loss.traits.supervised and loss.count and not loss.last
    return (skipped and not is_zero) or is_old or bool(series.labels)


def _left_out(config: Nonfinite.Config, loss: Series, norm: Series) -> Verdict:
    """It means something only if the two used to come together, and the norm goes on alone.

    Another file may just be flushed less often.
    """
    if loss.count < _JOINT_STEPS or norm.source != loss.source:
        return None
    steps, last = norm.steps, loss.steps[-1]
    alone = steps[::-1].index(last) if last in steps else 0
    together = steps[-alone - _JOINT_STEPS : -alone] == loss.steps[-_JOINT_STEPS:]
    if alone < config.disguised_steps or not together:
        return None
    what = "The loss has been left out of the log, as some trainers do with NaN,"
    return _finding(what, steps[-alone], "loss", loss.values[-1], None)


def _finding(
    what: str, onset: int, signal: str, before: float | None, after: float | None
) -> Finding:
    earlier = "" if before is None else f"; it was {number(before)} before"
    summary, advice_tag = f"{what} since step {onset}{earlier}", "" if earlier else "startup"
    return Finding("critical", summary, onset, signal, before, after, advice_tag)
