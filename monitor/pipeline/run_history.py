"""What is kept of a run's values, for its report and its charts."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from monitor.core.events import SeriesStarted
from monitor.core.model import Incident, PredictionInterval
from monitor.core.series import PLOT_POINTS, Curve, marked_steps
from monitor.core.snapshot import stateful
from monitor.parse.entry import LoggedEntry
from monitor.reports.report import SignalReport

#: Values that are added between two rounds of thinning, counting an entry's other keys as one.
_BATCH = 256
_MOST_KEYS, _FEWEST_POINTS = 256, 96
#: A key with fewer values than this may have been a stray word, and gives way to a new one.
_REGULAR = 3


@stateful
class Retention(NamedTuple):
    """The limits that `Curve.thin` gets."""

    points: int | None = PLOT_POINTS  #: For each signal. None keeps every value, and 0 none.
    other_points: int = 768  #: For the other keys together. With 0 they are not kept.

    @staticmethod
    def for_report(runs: int) -> "Retention":
        """Every step of ordinary runs, in a few hundred megabytes however many they are."""
        points = min(max(1_500_000 // max(runs, 1), PLOT_POINTS), 60_000)
        return Retention(points, 5 * points)


#: What a daemon keeps of each of a thousand runs.
LIVE = Retention()


@stateful
class SignalHistory:
    __slots__ = ("count", "curve", "derived", "first", "key", "last")

    def __init__(self, started: SeriesStarted) -> None:
        self.key, self.derived = started.traits.key, started.traits.derived
        self.count = max(started.count - len(started.history), 0)
        self.first = self.last = started.first
        self.curve = Curve()


@stateful
class KeyCurve(Curve):
    __slots__ = ("origin",)

    origin: tuple[int, str]  #: The attempt and the file of its latest value.


@stateful
class RunHistory:
    def __init__(self, retention: Retention) -> None:
        self.retention = retention
        self.attempt = 1  #: Of the signals' next values.
        self.signals: dict[str, SignalHistory] = {}
        self.others: dict[str, KeyCurve] = {}  #: By key.
        self._added = 0

    def start_signal(self, event: SeriesStarted) -> None:
        self.signals[event.signal] = SignalHistory(event)
        if event.history:
            self.extend_signal(event.signal, *zip(*event.history, strict=True))

    def extend_signal(self, name: str, steps: Sequence[int], values: Sequence[float]) -> None:
        signal = self.signals[name]
        if not signal.count:
            signal.first = values[0]
        signal.count += len(values)
        signal.last = values[-1]
        if self.retention.points != 0:
            signal.curve.begin_attempt(self.attempt)
            signal.curve.steps.extend(steps)
            signal.curve.values.extend(values)
            self._added += len(values)

    def add_other_keys(self, entries: Iterable[LoggedEntry], used: Collection[str]) -> None:
        """A key has one value for a step."""
        others = self.others
        for key in others.keys() & used:
            del others[key]
        for attempt, source, step, keys, numbers in entries:
            self._added += 1
            origin = attempt, source
            for key, number in zip(keys, numbers, strict=False):
                if number is None:
                    continue
                curve = others.get(key)
                if curve is None or curve.origin != origin:
                    if key in used or not (curve := self._take_over(key, origin, step)):
                        continue
                elif step == curve.steps[-1]:
                    continue
                curve.steps.append(step)
                curve.values.append(number)

    def _take_over(self, key: str, origin: tuple[int, str], step: int) -> KeyCurve | None:
        """Several files may have a key. A step is taken from the first of them to reach it."""
        curve = self.others.get(key)
        if curve is None and len(self.others) < _MOST_KEYS:
            curve = self.others[key] = KeyCurve()
        elif curve is None or (curve.origin[0] == origin[0] and step <= curve.steps[-1]):
            return None
        curve.origin = origin
        curve.begin_attempt(origin[0])
        return curve

    def signal_reports(
        self, forecasts: Mapping[str, PredictionInterval], points: bool
    ) -> dict[str, SignalReport]:
        limit = self.retention.points and PLOT_POINTS
        return {
            name: SignalReport(
                signal.key,
                signal.count,
                signal.first,
                signal.last,
                signal.curve.outline(limit) if points else None,
                forecasts.get(name),
                signal.curve.copy() if points else None,
                signal.derived,
            )
            for name, signal in self.signals.items()
            if signal.count
        }

    def other_curves(self, keys: Mapping[str, str]) -> dict[str, Curve]:
        return {name: self.others[key].copy() for name, key in keys.items() if key in self.others}

    @property
    def is_due(self) -> bool:
        """Whether it is time to `thin`."""
        return self._added >= _BATCH

    def thin(self, incidents: Sequence[Incident]) -> None:
        """The incidents must be up to date with the values, so that those around them stay."""
        self._added = 0
        marks, (points, other_points) = marked_steps(incidents), self.retention
        if points is not None:
            for signal in self.signals.values():
                signal.curve.thin(points, marks)
        regular = {key: curve for key, curve in self.others.items() if curve.count >= _REGULAR}
        if len(self.others) >= _MOST_KEYS:
            latest = max(curve.steps[-1] for curve in self.others.values())
            for key in self.others.keys() - regular.keys():
                if self.others[key].steps[-1] < latest:
                    del self.others[key]
        share = max(other_points // max(len(regular), 2), _FEWEST_POINTS)
        for curve in regular.values():
            curve.thin(min(share, points or share), marks)
