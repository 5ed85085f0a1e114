"""The values of one logged key in bounded memory, for reports and charts."""

from __future__ import annotations

import copy
from array import array
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from math import isfinite
from typing import Any, NamedTuple

from monitor.core.model import Incident
from monitor.core.snapshot import stateful

#: Points kept of each signal of a live run: see `Curve.thin`.
PLOT_POINTS = 512
#: The starts of so many attempts are remembered, and every value around so many incidents is kept.
_MOST_ATTEMPTS, _MOST_INCIDENTS = 16, 4
_ENDLESS = 1 << 62


@stateful
class MarkedSteps(NamedTuple):
    """Steps at and around which every value is kept. A note gets fewer around it than an alert."""

    attempt: int | None  #: None stands for every attempt.
    first: int
    last: int
    is_alert: bool = False


def marked_steps(incidents: Sequence[Incident]) -> list[MarkedSteps]:
    """Where the first alert and the latest ones set in and were reported; then the latest notes."""
    placed = [each for each in incidents if each.step is not None]
    alerts = [each for each in placed if each.is_alert]
    notes = [each for each in placed if not each.is_alert]
    return [
        MarkedSteps(incident.attempt, step, step, incident.is_alert)
        for incident in (*alerts[:1], *alerts[:0:-1], *notes[::-1])[:_MOST_INCIDENTS]
        for step in {incident.onset_step, incident.step}
        if step is not None
    ]


@stateful
class Curve:
    """Steps and values in the order of the log. Adding only appends; `thin` bounds it.

    A value's *place* counts the values that were added before it, kept or not.
    """

    __slots__ = (
        "_exact",
        "_lost",
        "_lost_nonfinite",
        "_places",
        "attempts",
        "steps",
        "values",
        "width",
    )

    def __init__(self) -> None:
        self.steps, self.values = array("q"), array("d")
        self.attempts: list[tuple[int, int]] = []  #: Each one's number, and its first place.
        self.width = 1  #: Places to a stretch, of which only the extremes need be kept.
        self._places = array("I")  # Of the points that `thin` has been over.
        self._lost = self._lost_nonfinite = 0
        self._exact: list[tuple[int, int]] = []  # The ranges of places that `thin` last spared.

    @staticmethod
    def from_outline(points: Sequence[tuple[int, float]], count: int, attempt: int) -> Curve:
        """What `outline` has left of `count` values."""
        curve = Curve()
        curve.extend(attempt, (step for step, _ in points), (value for _, value in points))
        if count > len(points) > 0:
            curve._places.extend(at * count // len(points) for at in range(len(points)))
            curve._lost, curve.width = count - len(points), 2 * count // len(points)
        return curve

    @property
    def count(self) -> int:
        return self._lost + len(self.values)

    def count_nonfinite(self) -> int:
        return self._lost_nonfinite + len(self.values) - sum(map(isfinite, self.values))

    def places(self) -> array[int]:
        return self._places + array("I", range(self._lost + len(self._places), self.count))

    def extend(self, attempt: int, steps: Iterable[int], values: Iterable[float]) -> None:
        if not self.attempts or self.attempts[-1][0] != attempt:
            self.attempts = [*self.attempts[1 - _MOST_ATTEMPTS :], (attempt, self.count)]
        self.steps.extend(steps)
        self.values.extend(values)

    def copy(self) -> Curve:
        twin = copy.copy(self)
        twin.steps, twin.values, twin._places = self.steps[:], self.values[:], self._places[:]
        return twin

    def thin(self, limit: int, marks: Iterable[MarkedSteps] = (), latest: int = 0) -> None:
        """Keep up to `limit` values whole. Of more, keep the latest third of `limit`, a fifth on
        either side of each mark, and in the other two thirds the extremes of equal stretches.

        The `latest` values are kept too, if those are more.
        """
        if self.count > limit:
            exact = [
                places
                for mark in marks
                for places in self._around(mark, limit // (5 if mark.is_alert else 48))
            ]
            # An attempt's ends say which steps it covers.
            exact += [(max(start - 1, 0), start + 1) for _, start in self.attempts]
            end = self.count - max(limit // 3, latest)
            self._keep_extremes(self._width_for(limit), end, sorted(exact))

    def outline(self, limit: int | None) -> list[tuple[int, float]]:
        """Steps and values that are spread evenly: the extremes of equal stretches, or all."""
        curve = self
        if limit is not None and self.count > limit:
            curve = self.copy()
            curve._keep_extremes(self._width_for(limit), self.count, [])
        return list(zip(curve.steps, curve.values, strict=True))

    def _width_for(self, limit: int) -> int:
        """A power of two, so that a wider stretch is made of whole narrower ones."""
        return max(self.width, 1 << ((self.count - 1) // max(limit // 3, 1)).bit_length())

    def _around(self, mark: MarkedSteps, reach: int) -> Iterator[tuple[int, int]]:
        """Ranges of places. They stay the same as the curve grows, so that thinning can go on."""
        ends = [*(start for _, start in self.attempts[1:]), self.count]
        for (attempt, start), end in zip(self.attempts, ends, strict=True):
            within = self._position(start), self._position(end)
            first = bisect_left(self.steps, mark.first, *within)
            if mark.attempt in (None, attempt) and first < len(self.steps):
                after = bisect_right(self.steps, mark.last, *within)
                stop = self._place(after) + reach if after < len(self.steps) else _ENDLESS
                yield max(self._place(first) - reach, 0), stop

    def _place(self, at: int) -> int:
        return self._places[at] if at < len(self._places) else self._lost + at

    def _position(self, place: int) -> int:
        """Where the first point at or after a place is in the arrays."""
        return max(bisect_left(self._places, place), place - self._lost)

    def _keep_extremes(self, width: int, end: int, exact: list[tuple[int, int]]) -> None:
        """Thin what is before the place `end`, but for the `exact` ranges."""
        places, values = self._places, self.values
        done = self._lost + len(places)
        start = self._position(done - done % width)
        if (width, exact) != (self.width, self._exact):
            start, self.width, self._exact = 0, width, exact
        places.extend(range(done, end))
        kept = {
            at
            for first, after in exact
            for at in range(bisect_left(places, first, start), bisect_left(places, after, start))
        }
        at, stop = start, len(places)
        while at < stop:
            after = bisect_left(places, (places[at] // width + 1) * width, at)
            kept.update(_extremes(values[at:after].tolist(), at))
            at = after
        order = sorted(kept)
        self._lost += stop - start - len(order)
        if not isfinite(sum(values[start:stop])):
            lost = (values[at] for at in range(start, stop) if at not in kept)
            self._lost_nonfinite += sum(not isfinite(value) for value in lost)
        columns: list[array[Any]] = [places, self.steps, values]
        for column in columns:
            column[start:stop] = array(column.typecode, [column[at] for at in order])


def _extremes(values: list[float], offset: int) -> list[int]:
    """Where the lowest and the highest finite value are, and the first that is not finite."""
    finite, found = values, []
    if not isfinite(sum(values)):
        finite = list(filter(isfinite, values))
        found = [offset + at for at, value in enumerate(values) if not isfinite(value)][:1]
    if finite:
        last = offset + len(values) - 1
        found += [offset + values.index(min(finite)), last - values[::-1].index(max(finite))]
    return found
