"""A run's signals as shapes for the SVG template. Places are percentages, from the top left."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from monitor.formatting import number
from monitor.model import Incident, PredictionInterval
from monitor.report import RunReport, SignalReport
from monitor.series import Curve
from monitor.serve.scale import AxisScale, tick_labels, value_scale
from monitor.signals import SIGNALS

#: A forecast gets a strip of its own: to scale, it would be too thin to see on a long run.
FORECAST_STRIP = 12

Points = list[tuple[int, float]]
Place = Callable[[float], float]


class AxisTick(NamedTuple):
    at: float
    label: str


class IncidentSpan(NamedTuple):
    """An incident: where it set in, was reported, and ended or has got to."""

    incident: Incident
    onset: float
    reported: float
    end: float


class ForecastShape(NamedTuple):
    outline: str
    median: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Chart:
    name: str
    signal: SignalReport
    steps: AxisScale
    width: int  #: Of the part that the steps take up.
    line: str  #: An SVG path.
    earlier: str  #: The same, for what was logged before the step count last went back.
    not_finite: list[float]
    x_ticks: list[AxisTick]
    y_ticks: list[AxisTick]
    logarithmic: bool
    spans: list[IncidentSpan]
    interval: ForecastShape | None
    readings: str  #: `step=value;...`, for the pointer's read-out.


def charts(run: RunReport, limit: int, forecasts: bool) -> list[Chart]:
    """One for each signal, of about `limit` points at most. Signals in trouble come first."""
    curves = {name: _thin(s.points, limit) for name, s in run.signals.items() if s.points}
    if not curves:
        return []
    seen = [step for points in curves.values() for step, _ in points]
    last = max(*seen, run.last_step or 0)
    steps = AxisScale(min(*seen, last - 1), last)
    intervals = {name: run.signals[name].forecast if forecasts else None for name in curves}
    width = 100 - FORECAST_STRIP if any(intervals.values()) else 100
    troubled = {incident.signal for incident in run.incidents if incident.is_alert}
    return [
        _chart(run, name, curves[name], intervals[name], steps, width)
        for name in sorted(
            curves, key=lambda name: (name not in troubled, list(SIGNALS).index(name))
        )
    ]


def _thin(points: Points, limit: int) -> Points:
    """Keeps the extremes of every stretch, so that no spike is lost, and both ends."""
    if len(points) <= limit:
        return points
    curve = Curve()
    curve.steps.extend(step for step, _ in points[1:-1])
    curve.values.extend(value for _, value in points[1:-1])
    return [points[0], *curve.outline(limit), points[-1]]


def _chart(
    run: RunReport,
    name: str,
    points: Points,
    interval: PredictionInterval | None,
    steps: AxisScale,
    width: int,
) -> Chart:
    values = [value for _, value in points] + (
        [*interval.lower, *interval.upper] if interval else []
    )
    finite = [value for value in values if math.isfinite(value)]
    scaler = SIGNALS[name].powers_of_two  # It may be logged only when it changes.
    scale = value_scale(finite or [0.0], halving=scaler)

    def x(step: float) -> float:
        return round(steps.share(step) * width, 2)

    def y(value: float) -> float:
        return round(100 - scale.share(value) * 100, 1)

    restarts = [at for at, (a, b) in enumerate(pairwise(points), 1) if b[0] < a[0]]
    *earlier, latest = (points[a:b] for a, b in pairwise([0, *restarts, len(points)]))
    return Chart(
        name=name,
        signal=run.signals[name],
        steps=steps,
        width=width,
        line=_path(latest, x, y, scaler),
        earlier="".join(_path(part, x, y, scaler) for part in earlier),
        not_finite=sorted({round(x(step), 1) for step, v in points if not math.isfinite(v)}),
        x_ticks=_ticks(steps.ticks(whole=True), x),
        y_ticks=_ticks(scale.ticks(), y) if finite else [],
        logarithmic=scale.base is not None,
        spans=[
            _span(incident, x, steps.high)
            for incident in run.incidents
            if incident.step is not None and incident.signal in (name, None)
        ],
        interval=_forecast_shape(interval, y, width) if interval else None,
        readings=";".join(f"{step}={number(value)}" for step, value in latest),
    )


def _ticks(values: list[float], place: Place) -> list[AxisTick]:
    return list(map(AxisTick, map(place, values), tick_labels(values)))


def _path(points: Points, x: Place, y: Place, stairs: bool) -> str:
    """Breaks where a value is not finite. Each piece starts with a dot, so a lone point shows."""
    moves, before = [], math.nan
    for step, value in points:
        if math.isfinite(value):
            place = f"{x(step):g} {y(value):g}"
            if not math.isfinite(before):
                moves.append(f"M{place}")
            elif stairs and value != before:
                moves.append(f" {x(step):g} {y(before):g}")
            moves.append(f" {place}")
        before = value
    return "".join(moves)


def _span(incident: Incident, x: Place, last_step: float) -> IncidentSpan:
    step = incident.step or 0
    onset = x(step if incident.onset_step is None else incident.onset_step)
    end = last_step if incident.active else max(step, incident.end_step or 0)
    return IncidentSpan(incident, min(onset, x(end)), x(step), x(end))


def _forecast_shape(interval: PredictionInterval, y: Place, start: int) -> ForecastShape:
    def places(values: tuple[float, ...]) -> list[str]:
        gap = (100 - start) / max(len(values) - 1, 1)
        return [
            f"{start + at * gap:.2f},{y(value)}"
            for at, value in enumerate(values)
            if math.isfinite(value)
        ]

    return ForecastShape(
        " ".join(places(interval.upper) + places(interval.lower)[::-1]),
        " ".join(places(interval.median)),
    )
