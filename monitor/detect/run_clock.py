"""The gaps in our watching of a run, which say nothing of its pace."""

from collections import deque

from monitor.core.snapshot import stateful

_MOST_GAPS = 16


@stateful
class RunClock:
    def __init__(self) -> None:
        self._gaps: deque[tuple[float, float]] = deque(maxlen=_MOST_GAPS)

    def add_gap(self, since: float, until: float) -> None:
        """The run was not read between these times."""
        while self._gaps and since <= self._gaps[-1][1]:
            earlier, later = self._gaps.pop()
            since, until = min(since, earlier), max(until, later)
        self._gaps.append((since, until))

    def unwatched(self, since: float, until: float) -> float:
        """The seconds between these times in which steps may have come without being timed."""
        return sum(max(min(until, end) - max(since, start), 0.0) for start, end in self._gaps)
