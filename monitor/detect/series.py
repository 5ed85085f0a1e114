"""The values of one signal: the latest for detectors, and all the rest in outline for reports."""

from array import array
from collections.abc import Sequence
from math import copysign, isfinite

from monitor.core import signals
from monitor.core.model import Labels, SeriesTraits
from monitor.core.run_summary import COMPARED, BinnedMeans
from monitor.core.series import Curve
from monitor.core.snapshot import stateful

#: A series keeps between this many of its latest values and twice as many.
KEPT_VALUES = 128
#: Detectors get values cut off here, so that sums and squares of them stay finite.
HUGE = 1e100
_LOWEST = -HUGE


@stateful
class Series:
    """`steps` and `values` are the latest finite ones of this attempt.

    What outlasts them and the attempt, from `logged` on, is up to date only after `settle`.
    """

    def __init__(
        self, signal: str, traits: SeriesTraits, labels: Labels, attempt: int, charted: bool
    ) -> None:
        self.signal, self.traits, self.labels = signal, traits, labels
        self.begin_attempt(attempt)
        self.last = 0.0  #: The latest value as it was logged, finite or not.
        self.source = ""  #: The file that it came from.
        self.logged = 0  #: Values of all attempts, finite or not.
        self.first = 0.0
        self.curve = Curve() if charted and signal in signals.SIGNALS and not labels else None
        self.means = BinnedMeans() if signal in COMPARED and not labels else None

    def begin_attempt(self, attempt: int) -> None:
        """Forget the latest values, which must have been settled."""
        self.attempt = attempt
        self.count = self._settled = 0  #: Of finite values.
        self.step = self.record = 0  #: Of `last`. Without a record, this attempt has had no value.
        self.steps, self.values = array("q"), array("d")
        self._highest = _LOWEST  # Of the values that are no longer kept.

    def add(self, step: int, record: int, source: str, value: float) -> int:
        """Gives the new `count`."""
        self.step, self.record, self.source = step, record, source
        self.last = value
        if not _LOWEST < value < HUGE:
            self.settle()
            self._outline([step], [value])
            if not isfinite(value):
                return self.count
            value, self._settled = copysign(HUGE, value), self.count + 1
        self.count = count = self.count + 1
        self.steps.append(step)
        self.values.append(value)
        if not count % KEPT_VALUES:
            self.settle()
            self._highest = max(self._highest, max(self.values[:KEPT_VALUES]))
            del self.steps[:-KEPT_VALUES], self.values[:-KEPT_VALUES]
        return count

    def settle(self) -> None:
        if fresh := self.count - self._settled:
            self._settled = self.count
            self._outline(self.steps[-fresh:], self.values[-fresh:])

    def _outline(self, steps: Sequence[int], values: Sequence[float]) -> None:
        self.first = self.first if self.logged else values[0]
        self.logged += len(values)
        if self.curve:
            self.curve.extend(self.attempt, steps, values)
        if self.means and -HUGE < values[0] < HUGE:  # Any other comes alone.
            self.means.extend(steps, values)

    def step_back(self, count: int) -> int:
        """The step of the first of the last `count` values, or the oldest that is kept."""
        return self.steps[-min(max(count, 1), len(self.steps))]

    @property
    def highest(self) -> float:
        """Of this attempt, which must have had a finite value."""
        return max(self._highest, max(self.values))

    @property
    def name(self) -> str:
        """Its name within a sentence."""
        return self.title if self.title.startswith("KL") else self.title[0].lower() + self.title[1:]

    @property
    def title(self) -> str:
        """Its name at the start of a sentence, as in "Loss (rank 3)"."""
        labels = ", ".join(
            value if name == "key" else f"{name} {value}" for name, value in self.labels
        )
        return signals.title(self.signal) + (f" ({labels})" if labels else "")
