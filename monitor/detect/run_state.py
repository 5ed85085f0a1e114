"""What every detector may know about the run that it judges."""

import math
from collections import deque
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from monitor.core.events import (
    CheckpointSaved,
    ErrorSwallowed,
    Event,
    ReadabilityChanged,
    StepsSkipped,
    TrainerRecognised,
)
from monitor.core.model import Labels, Sample, SeriesTraits
from monitor.core.snapshot import stateful
from monitor.detect.job_state import JobState
from monitor.detect.run_clock import RunClock
from monitor.detect.series import KEPT_VALUES, Series
from monitor.forecast import Forecaster

#: What has been wrong for this long needs no further records to confirm it.
_ENOUGH_SECONDS = 1800
_SAMPLES, _CHECKPOINTS = 6, 32


@stateful
class RunState:
    """The run as it stands. It follows from samples and events alone, whichever rules are on."""

    def __init__(self, charted: bool = False) -> None:
        self._charted = charted
        self.series: dict[Labels, dict[str, Series]] = {(): {}}  #: Then by signal.
        self.attempt = 1
        self.step: int | None = None
        self.record = 0
        self.records = 0  #: In this attempt.
        self.source = ""  #: The file of the latest record.
        self.batch = math.inf  #: How many records came at one time, when some last did.
        self._batched = 0  # The last of them.
        self.steps_done = 0  #: The sum of the strides.
        self.stride = 1  #: Steps between the last two records.
        self._stamps: deque[float] = deque(maxlen=4)  # Of the latest records.
        self.now: float | None = None  #: Steady time. None under `scan`.
        self.clock = RunClock()
        self.trainer: str | None = None
        self.unreadable = ""  #: Why the input cannot be read, while it cannot.
        self.job = JobState()
        self.forecaster: Forecaster | None = None
        self.skipped = 0  #: Steps that overflowed, in all attempts.
        self.skipped_at = -2  #: The record of the latest.
        self._has_skip_lines = False
        self.swallowed: ErrorSwallowed | None = None  #: The latest.
        self.samples: deque[Sample] = deque(maxlen=_SAMPLES)  #: The latest of this attempt.
        self.checkpoints: list[tuple[int, CheckpointSaved]] = []  #: With their steps; oldest first.

    def set_time(self, now: float | None) -> None:
        before, self.now = self.now, now
        if now != before and self.record > self._batched:
            self.batch, self._batched = self.record - self._batched, self.record
        if self.unreadable and before is not None and now is not None and before < now:
            self.clock.add_gap(before, now)

    def get(self, signal: str, labels: Labels = ()) -> Series | None:
        return self.series[labels].get(signal) if labels in self.series else None

    def latest(self, signal: str, count: int) -> Sequence[float]:
        """Up to `count` values of one of the main series; none if there is no such series."""
        series = self.series[()].get(signal)
        return series.values[-count:] if series else ()

    def start_series(self, signal: str, traits: SeriesTraits, labels: Labels) -> Series:
        series = Series(signal, traits, labels, self.attempt, self._charted)
        self.series.setdefault(labels, {})[signal] = series
        return series

    def all_series(self) -> list[Series]:
        return [series for known in self.series.values() for series in known.values()]

    def begin_record(self, step: int, record: int, source: str, clock: float | None) -> bool:
        """Whether it shows the job at work."""
        stamp = self.now if clock is None else clock
        if stamp is not None and math.isfinite(stamp):
            self._stamps.append(stamp)
        if self.records and self.step is not None and step > self.step:
            self.stride = step - self.step
        self.step, self.record, self.source = step, record, source
        self.records += 1
        self.steps_done += self.stride
        return self.job.on_record(step, source, self.now)

    def record_seconds(self) -> float:
        """From one record to the next, by the log or else by our clock; 0 if neither tells."""
        if times := self.latest("step_time", 3):
            return max(median(times), 0.0) * self.stride
        # A clock that went back, at midnight or by mistake, counts as no time.
        waits = [max(later - earlier, 0.0) for earlier, later in pairwise(self._stamps)]
        seconds = median(waits) if len(waits) > 2 else 0.0
        if (rate := self.get("throughput")) and rate.count and rate.traits.derived:
            return max(seconds, self.stride / max(median(rate.values[-3:]), 1e-9))
        return seconds

    def records_to_wait(self, usual: int, fewest: int) -> int:
        """Evidence adds up by time too: a log that prints seldom needs fewer records."""
        seconds = self.record_seconds()
        enough = math.ceil(min(_ENOUGH_SECONDS / seconds, usual)) if seconds else usual
        return min(usual, max(enough, fewest))

    @property
    def has_loss_scaler(self) -> bool:
        """So the run is in fp16."""
        scales = pairwise(self.latest("loss_scale", 2 * KEPT_VALUES))
        return self._has_skip_lines or any(0 < after <= before / 2 for before, after in scales)

    def apply(self, event: Event) -> None:
        self.job.apply(event, self.now)
        match event:
            case ReadabilityChanged():
                self.unreadable = event.problem
            case StepsSkipped():
                self.skipped, self.skipped_at = self.skipped + event.count, event.record
                self._has_skip_lines |= not event.from_grad_norm
            case ErrorSwallowed():
                self.swallowed = event
            case TrainerRecognised():
                self.trainer = event.name
            case CheckpointSaved():
                step = event.saved_step or event.step or 0
                self.checkpoints = [*(it for it in self.checkpoints if it[0] < step), (step, event)]
                if len(self.checkpoints) > _CHECKPOINTS:  # So that a distant onset still finds one.
                    del self.checkpoints[1 : _CHECKPOINTS // 2 : 2]

    def restart(self, renumbers: bool) -> None:
        """Begin a new attempt or trial, in which nothing is compared with the last."""
        self.attempt += renumbers
        self.records = self.steps_done = 0
        self.job.resume()
        self.samples.clear()
        for series in self.all_series():
            series.settle()
            series.begin_attempt(self.attempt)
