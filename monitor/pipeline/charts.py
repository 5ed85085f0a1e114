"""What is kept of a run's values for its charts: the keys that feed no signal, and how much."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from monitor.core.model import Incident
from monitor.core.run_summary import COMPARED
from monitor.core.series import PLOT_POINTS, Curve, MarkedSteps, marked_steps
from monitor.core.snapshot import stateful
from monitor.detect.series import Series
from monitor.parse.entry import LoggedEntry
from monitor.parse.limits import LISTED_KEYS
from monitor.pipeline.turns import LOOK_BACK, Turns

_MOST_KEYS, _FEWEST_POINTS = LISTED_KEYS + 56, 96
#: A key with fewer values than this may have been a stray word, and gives way to a new one.
_REGULAR = 3


@stateful
class Retention(NamedTuple):
    """The limits that `Curve.thin` gets."""

    points: int | None = PLOT_POINTS  #: For each signal. None keeps every value, and 0 none.
    other_points: int = 768  #: For the other keys together. With 0 they are not kept.
    whole: tuple[MarkedSteps, ...] = ()  #: Steps that are kept whatever the limits.

    @staticmethod
    def for_report(runs: int) -> "Retention":
        """Every step of ordinary runs, in a few hundred megabytes however many they are."""
        points = min(max(1_500_000 // max(runs, 1), PLOT_POINTS), 60_000)
        return Retention(points, 5 * points)


#: What a daemon keeps of each of a thousand runs.
LIVE = Retention()


@stateful
class ChartPoints:
    def __init__(self, retention: Retention) -> None:
        self.retention = retention
        self.others: dict[str, Curve] = {}  #: By key.
        self._sources: dict[str, tuple[int, str]] = {}  # The attempt and file of each key's latest.
        self._used: set[str] = set()
        self._turns: dict[str, Turns] = {}  # By signal.

    def add(self, entries: Iterable[LoggedEntry]) -> None:
        """A key has one value for a step, from the first of several files to reach it."""
        others, sources, used = self.others, self._sources, self._used
        for attempt, source, step, keys, numbers in entries:
            origin = attempt, source
            for key, number in zip(keys, numbers, strict=False):
                if number is None or key in used:
                    continue
                if sources.get(key) != origin:
                    self._take_over(key, origin, step, number)
                elif step != (curve := others[key]).steps[-1]:
                    curve.steps.append(step)
                    curve.values.append(number)

    def _take_over(self, key: str, origin: tuple[int, str], step: int, number: float) -> None:
        if key in self.others:
            is_new = self._sources[key][0] != origin[0] or step > self.others[key].steps[-1]
        else:
            is_new = len(self.others) < _MOST_KEYS
        if is_new:
            self._sources[key] = origin
            self.others.setdefault(key, Curve()).extend(origin[0], [step], [number])

    def thin(
        self, signals: Iterable[Series], incidents: Sequence[Incident], used: set[str]
    ) -> None:
        """The incidents must be up to date with the values, so that those around them stay.

        The `used` keys feed a signal or count the steps, and need no curve here.
        """
        points, other_points, whole = self.retention
        marks = [*marked_steps(incidents), *whole]
        for series in signals:
            if series.curve and points:
                series.settle()
                if series.signal in COMPARED:
                    turns = self._turns_of(series.signal, series.curve)
                    series.curve.thin(points, [*marks, *turns], LOOK_BACK)
                else:
                    series.curve.thin(points, marks)
        self._used = used
        self.others = {key: curve for key, curve in self.others.items() if key not in used}
        regular = {key: curve for key, curve in self.others.items() if curve.count >= _REGULAR}
        if len(self.others) >= _MOST_KEYS:
            latest = max(curve.steps[-1] for curve in self.others.values())
            self.others = regular | {
                key: it for key, it in self.others.items() if it.steps[-1] == latest
            }
        self._sources = {key: self._sources[key] for key in self.others}
        share = max(other_points // max(len(regular), 2), _FEWEST_POINTS)
        for curve in regular.values():
            curve.thin(min(share, points or share), marks)

    def _turns_of(self, signal: str, curve: Curve) -> list[MarkedSteps]:
        """A signal gets a new curve when another key becomes its source."""
        if signal not in self._turns or self._turns[signal].curve is not curve:
            self._turns[signal] = Turns(curve, COMPARED[signal])
        return self._turns[signal].marks()
