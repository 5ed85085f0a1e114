"""A loss whose level says little, as a critic's, may still grow by orders of magnitude."""

from statistics import median

from monitor.core.snapshot import stateful
from monitor.detect.run_state import RecentValues

#: An explosion is this many times the highest usual size, and this large in itself.
_FACTOR, _LEAST = 100, 100.0
#: While the usual size is read from the very first values, it takes this many times as much.
_YOUNG_FACTOR = 10
#: Values to a size. The latest two sizes are not usual yet: they may be the start of the explosion.
_BLOCK = 8
HELD = 3


@stateful
class Explosion:
    __slots__ = ("_recent", "usual")

    def __init__(self) -> None:
        self.usual = 0.0
        self._recent: list[float] = []

    def threshold(self, series: RecentValues) -> float:
        if self.usual:
            return max(_FACTOR * self.usual, _LEAST)
        return max(_YOUNG_FACTOR * _FACTOR * max(map(abs, series.values[:HELD])), _LEAST)

    def update(self, series: RecentValues) -> float:
        """The size that the last values have kept, if that is an explosion; else 0."""
        if not series.count % _BLOCK:
            self._recent.append(median(map(abs, series.values[-_BLOCK:])))
            if len(self._recent) > 2:
                self.usual = max(self.usual, self._recent.pop(0))
        if abs(series.last) < _LEAST or series.count < 2 * HELD:
            return 0.0
        size = min(map(abs, series.values[-HELD:]))
        return size if size > self.threshold(series) else 0.0
