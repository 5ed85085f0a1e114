"""What every detector may know about the run that it judges."""

import math
from array import array
from collections import deque
from itertools import pairwise
from statistics import median

from monitor.core import signals
from monitor.core.events import Event, ReadabilityChanged, StepsSkipped, TrainerRecognised
from monitor.core.model import Labels, Sample, SeriesTraits
from monitor.core.snapshot import stateful
from monitor.detect.job_state import JobState
from monitor.detect.run_clock import RunClock

#: A series keeps between this many values and twice as many.
KEPT_VALUES = 128
#: Values are cut off here, so that sums and squares of them stay finite.
HUGE = 1e100
#: What has been wrong for this long needs no further records to confirm it.
_ENOUGH_SECONDS = 1800


@stateful
class RecentValues:
    """The latest finite values of one series, in one attempt."""

    __slots__ = ("count", "labels", "last", "record", "signal", "steps", "traits", "values")

    def __init__(self, signal: str, traits: SeriesTraits, labels: Labels = ()) -> None:
        self.signal, self.traits, self.labels = signal, traits, labels
        self.count = 0  #: Finite values so far.
        self.last = 0.0  #: The latest value, finite or not.
        self.record = 0  #: The record that it came with.
        self.steps = array("q")
        self.values = array("d")

    def add(self, step: int, record: int, value: float) -> None:
        self.last, self.record = value, record
        if not -HUGE < value < HUGE:
            if not math.isfinite(value):
                return
            self.last = value = math.copysign(HUGE, value)
        self.count += 1
        self.steps.append(step)
        self.values.append(value)
        if not self.count % KEPT_VALUES:
            del self.steps[:-KEPT_VALUES], self.values[:-KEPT_VALUES]

    def step_back(self, count: int) -> int:
        """The step of the first of the last `count` values, or the oldest that is kept."""
        return self.steps[-min(max(count, 1), len(self.steps))]

    @property
    def title(self) -> str:
        """Its name at the start of a sentence, as in "Loss (rank 3)"."""
        labels = ", ".join(
            value if name == "key" else f"{name} {value}" for name, value in self.labels
        )
        return signals.title(self.signal) + (f" ({labels})" if labels else "")


@stateful
class RunState:
    """The run as it stands. It follows from samples and events alone, whichever rules are on."""

    def __init__(self) -> None:
        self.series: dict[Labels, dict[str, RecentValues]] = {(): {}}  #: Then by signal.
        self.attempt = 1
        self.step: int | None = None
        self.record = 0
        self.records = 0  #: In this attempt.
        self.source = ""  #: The file of the latest sample.
        self.stride = 1  #: Steps between the last two records.
        self._stamps: deque[float] = deque(maxlen=4)  # Of the latest records.
        self.now: float | None = None  #: Steady time. None under `scan`.
        self.clock = RunClock()
        self.trainer: str | None = None
        self.unreadable = ""  #: Why the input cannot be read, while it cannot.
        self.job = JobState()
        self.has_loss_scaler = False  #: So the run is in fp16.

    def set_time(self, now: float | None) -> None:
        before, self.now = self.now, now
        if self.unreadable and before is not None and now is not None and before < now:
            self.clock.add_gap(before, now)

    def get(self, signal: str, labels: Labels = ()) -> RecentValues | None:
        return self.series[labels].get(signal) if labels in self.series else None

    def start_series(self, signal: str, traits: SeriesTraits, labels: Labels) -> RecentValues:
        series = self.series.setdefault(labels, {})[signal] = RecentValues(signal, traits, labels)
        return series

    def begin_record(self, sample: Sample) -> bool:
        """Whether it shows the job at work."""
        step, record, source = sample.step, sample.record, sample.source
        stamp = self.now if sample.clock is None else sample.clock
        if stamp is not None and math.isfinite(stamp):
            self._stamps.append(stamp)
        if self.records and self.step is not None and step > self.step:
            self.stride = step - self.step
        self.step, self.record = step, record
        self.records += 1
        return self.job.on_record(step, source, self.now)

    def record_seconds(self) -> float:
        """From one record to the next, by the log or else by our clock; 0 if neither tells."""
        if (timed := self.get("step_time")) and timed.count:
            return max(median(timed.values[-3:]), 0.0) * self.stride
        if (rate := self.get("throughput")) and rate.count and rate.traits.derived:
            return self.stride / max(median(rate.values[-3:]), 1e-9)
        # A clock that went back, at midnight or by mistake, counts as no time.
        waits = [max(later - earlier, 0.0) for earlier, later in pairwise(self._stamps)]
        return median(waits) if len(waits) > 2 else 0.0

    def records_to_wait(self, usual: int, fewest: int) -> int:
        """Evidence adds up by time too: a log that prints seldom needs fewer records."""
        seconds = self.record_seconds()
        enough = math.ceil(min(_ENOUGH_SECONDS / seconds, usual)) if seconds else usual
        return min(usual, max(enough, fewest))

    def add_values(self, step: int, values: dict[str, float], labels: Labels) -> list[RecentValues]:
        """Add to the current record, and give the series that grew."""
        known, grown = self.series.setdefault(labels, {}), []
        for signal, value in values.items():
            series = known.get(signal) or self.start_series(signal, SeriesTraits(signal), labels)
            if signal == "loss_scale" and series.count and 0 < value <= series.values[-1] / 2:
                self.has_loss_scaler = True
            series.add(step, self.record, value)
            grown.append(series)
        return grown

    def apply(self, event: Event) -> None:
        self.job.apply(event, self.now)
        match event:
            case ReadabilityChanged():
                self.unreadable = event.problem
            case StepsSkipped(from_grad_norm=False):
                self.has_loss_scaler = True
            case TrainerRecognised():
                self.trainer = event.name

    def restart(self) -> None:
        """Begin a new attempt, in which nothing is compared with the last."""
        self.attempt += 1
        self.records = 0
        self.job.resume()
        for labels, known in self.series.items():
            for signal, series in known.items():
                known[signal] = RecentValues(signal, series.traits, labels)
