"""The speed of a run whose log gives none, from when its steps arrive."""

from statistics import median

from monitor.core.events import Item, SeriesStarted
from monitor.core.model import Sample, SeriesTraits
from monitor.core.snapshot import stateful
from monitor.parse import Reader

_STARTED = SeriesStarted(
    signal="throughput", traits=SeriesTraits("steps as they come", derived=True)
)
#: Values are this share of the run's age apart, up to so many seconds. So a young run has a
#: baseline at once, and in an older one a few slow seconds are only a few values.
_SHARE, _MOST_SECONDS = 1 / 30, 5.0


@stateful
class Arrivals:
    """Each value is the median of the speeds since the last, so that its level does not drift."""

    def __init__(self) -> None:
        self._latest = (0, 0, 0.0)  # An attempt, its step, and when that came.
        self._began = self._due = 0.0
        self._speeds: list[float] = []
        self._is_started = False

    def read(self, reader: Reader, at: float) -> list[Item]:
        """The reader's latest step was written `at` that time."""
        if "throughput" in reader.signal_sources or "step_time" in reader.signal_sources:
            is_void = self._is_started and "throughput" not in reader.signal_sources
            self._is_started = False
            return [_STARTED] * is_void
        (attempt, before, since), step = self._latest, reader.step or 0
        self._latest = reader.attempts, step, at
        if attempt != reader.attempts or at < since:
            self._began, self._due, self._speeds = at, at, []
        elif step > before and at > since:
            self._speeds.append((step - before) / (at - since))
        if not self._speeds or at < self._due:
            return []
        sample = Sample(step, reader.records, None, {"throughput": median(self._speeds)})
        self._due, self._speeds = at + min((at - self._began) * _SHARE, _MOST_SECONDS), []
        was_started, self._is_started = self._is_started, True
        return [sample] if was_started else [_STARTED, sample]
