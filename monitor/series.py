"""A signal's history in bounded memory, for reports and plots."""

from array import array
from collections.abc import Sequence

from monitor.snapshot import stateful

#: Points kept of each signal, unless every point is asked for.
PLOT_POINTS = 512


@stateful
class DownsampledSeries:
    """Counts a signal's values, and keeps the lowest and highest of each equal stretch of them.

    When the points fill up, neighbouring stretches merge, so a spike is never thinned away.
    A `limit` of None keeps every point, and 0 keeps none.
    """

    def __init__(self, key: str, limit: int | None = PLOT_POINTS) -> None:
        self.key = key
        self._seen = self._unseen = 0
        self.first = self.last = float("nan")
        self.steps = array("q")
        self.values = array("d")
        self._limit = 1 << 62 if limit is None else limit
        self._width = 2  # Values to a stretch; each finished stretch is two points.
        self._open = 0  # Points at the end that are not yet thinned.

    def begin_with(self, history: Sequence[tuple[int, float]], count: int, first: float) -> None:
        """There have been `count` values, of which only the latest are at hand."""
        self.extend([step for step, _ in history], [value for _, value in history])
        if count:
            self._unseen, self.first = count - len(history), first

    @property
    def count(self) -> int:
        return self._unseen + self._seen

    def extend(self, steps: list[int], values: list[float]) -> None:
        if not values:
            return
        if not self.count:
            self.first = values[0]
        self.last = values[-1]
        if not self._limit:
            self._seen += len(values)
            return
        done = 0
        while done < len(values):
            done += self._take(steps, values, done)

    def _stretch(self) -> int:
        """Until the points first fill up, nothing is thinned."""
        return self._limit if self._width == 2 else self._width

    def _take(self, steps: list[int], values: list[float], start: int) -> int:
        """Add values up to the end of the current stretch, or of the room that is left."""
        room = self._stretch() - self._seen % self._stretch()
        taken = min(room, len(values) - start)
        self.steps.extend(steps[start : start + taken])
        self.values.extend(values[start : start + taken])
        self._seen += taken
        if self._width > 2:
            self._open += taken
            self._thin_open()
        if taken == room:
            self._open = 0
            if len(self.values) >= self._limit:
                self._thin(0, 4)
                self._width *= 2
        return taken

    def _thin_open(self) -> None:
        if self._open > 2:
            self._thin(len(self.values) - self._open, self._open)
            self._open = 2

    def _thin(self, start: int, group: int) -> None:
        """From `start` on, keep the two extremes of each `group` points. NaN is an extreme."""
        steps, values = self.steps[start:], self.values[start:].tolist()
        del self.steps[start:], self.values[start:]
        for at in range(0, len(values), group):
            part = values[at : at + group]
            total = sum(part)
            if total != total:
                part = [value if value == value else float("inf") for value in part]
            low = part.index(min(part))
            high = len(part) - 1 - part[::-1].index(max(part))
            for index in (low, high) if low < high else (high, low):
                self.steps.append(steps[at + index])
                self.values.append(values[at + index])

    def points(self) -> list[tuple[int, float]]:
        return list(zip(self.steps, self.values, strict=True))
