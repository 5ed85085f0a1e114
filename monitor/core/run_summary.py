"""The little that is needed of a run to compare it with others."""

from array import array
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from monitor.core.model import RunIdentity
from monitor.core.snapshot import stateful

#: What runs are compared by, the first that they have, and the direction in which it is better.
COMPARED = {"reward": 1, "eval_loss": -1, "loss": -1}
BINS_PER_DOUBLING = 16
_LARGEST = 1e100


def bin_of(step: int) -> int:
    """Bins are the same for every run: one step wide up to step 32, and then about 4% of it."""
    shift = max(step.bit_length() - BINS_PER_DOUBLING.bit_length(), 0)
    return shift * BINS_PER_DOUBLING + (step >> shift)


def first_step(index: int) -> int:
    """The first step of a bin."""
    shift = max(index // BINS_PER_DOUBLING - 1, 0)
    return (index - shift * BINS_PER_DOUBLING) << shift


class SummaryCurve(NamedTuple):
    key: str
    bins: Sequence[int]
    means: Sequence[float]


@stateful
class BinnedSeries:
    """A signal's mean in each bin of steps. A million steps fill fewer than 300 bins."""

    __slots__ = ("bins", "count", "key", "means", "step", "total")

    def __init__(self, key: str) -> None:
        self.key = key
        self.bins, self.means = array("q"), array("d")  # Those that are complete.
        self.step, self.count, self.total = 0, 0, 0.0  # The latest step, and its bin so far.

    def extend(self, points: Iterable[tuple[int, float]]) -> None:
        """Values that are not finite are left out. Steps that are done again replace the old."""
        last, count, total = self.step, self.count, self.total
        end = first_step(bin_of(last) + 1)
        for step, value in points:
            if step < 0 or not -_LARGEST < value < _LARGEST:
                continue
            if not last <= step < end:
                if count:
                    self.bins.append(bin_of(last))
                    self.means.append(total / count)
                index = bin_of(step)
                while self.bins and self.bins[-1] >= index:
                    del self.bins[-1], self.means[-1]
                end, count, total = first_step(index + 1), 0, 0.0
            last, count, total = step, count + 1, total + value
        self.step, self.count, self.total = last, count, total

    def curve(self) -> SummaryCurve:
        return SummaryCurve(self.key, self.bins[:], self.means[:])


class RunSummary(NamedTuple):
    identity: RunIdentity
    path: str  #: Of its main file.
    keys: tuple[str, ...]  #: All that it logs.
    total_steps: int | None
    curves: dict[str, SummaryCurve]  #: By signal. A loss is among them only if it is supervised.


class Sweep(NamedTuple):
    """Runs that are siblings."""

    runs: list[RunSummary]
    label: str = ""  #: That they share, as `sweep=lr`. With none, they lie together and look alike.

    def has(self, name: str) -> bool:
        return any(name in run.identity.names for run in self.runs)
