"""The little that is needed of a run to compare it with others."""

from array import array
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

from monitor.core.model import RunIdentity
from monitor.core.snapshot import stateful

#: What runs are compared by, the first that they have, and the direction in which it is better.
COMPARED = {"reward": 1, "eval_loss": -1, "loss": -1}
BINS_PER_DOUBLING = 16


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
class BinnedMeans:
    """A signal's mean in each bin of steps. A million steps fill fewer than 300 bins."""

    def __init__(self) -> None:
        self.bins, self.means = array("q"), array("d")  # The last is not complete.
        self._step = self._count = 0  # The latest step, and the values in its bin.

    def extend(self, steps: Sequence[int], values: Sequence[float]) -> None:
        """Take finite values in the order of their steps. Steps done again replace the old."""
        at = bisect_left(steps, 0)
        while at < len(steps):
            index = bin_of(max(steps[at], 0))
            if not self.bins or index != self.bins[-1] or steps[at] < self._step:
                kept, self._count = bisect_left(self.bins, index), 0
                self.bins[kept:], self.means[kept:] = array("q", [index]), array("d", [0.0])
            end = bisect_left(steps, first_step(index + 1), at + 1)
            self._count += end - at
            self.means[-1] += (sum(values[at:end]) - (end - at) * self.means[-1]) / self._count
            self._step, at = steps[end - 1], end

    def curve(self, key: str) -> SummaryCurve:
        return SummaryCurve(key, self.bins[:-1], self.means[:-1])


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
