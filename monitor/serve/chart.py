"""What a page needs to draw a run's charts. The scripts in templates/charts draw them."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from statistics import median_low
from typing import Any, NamedTuple

from monitor.core.formatting import group_steps, number, printable
from monitor.core.model import Incident
from monitor.core.series import PLOT_POINTS, Curve, MarkedSteps, marked_steps
from monitor.core.signals import COMPONENT, RAW_KEY, SIGNALS
from monitor.core.trials import TRIAL
from monitor.reports.report import RunReport

#: In a report, all signals together have so many points, and all other keys half as many.
REPORT_POINTS = 1_000_000
_FEWEST_POINTS, _SKETCH_POINTS = 96, 96
#: An incident's link shows so many logged steps on either side of it.
_AROUND = PLOT_POINTS // 13
_FUNCTION = f"{COMPONENT}:"  # Begins the name of a reward function's chart.
_NONFINITE = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}  # As a script reads them.


class Sketch(NamedTuple):
    """A curve's bare shape, for a browser that runs no scripts."""

    title: str
    latest: str
    extent: str
    path: str


class Charts(NamedTuple):
    data: str  #: JSON.
    sketches: list[Sketch]


class PointLimits(NamedTuple):
    """For `Curve.thin`; None leaves a curve as it is."""

    signal: int | None = None
    other_key: int | None = None
    whole: Sequence[MarkedSteps] = ()


def report_limits(runs: Sequence[RunReport], points: int = REPORT_POINTS) -> PointLimits:
    """The longest curves are thinned, and no more than it takes to have `points` in all."""
    signals = [each.curve for run in runs for each in run.signals.values() if each.curve]
    others = [curve for run in runs for curve in run.other_curves.values()]
    return PointLimits(_fair_share(signals, points), _fair_share(others, points // 2))


def _fair_share(curves: Sequence[Curve], points: int) -> int | None:
    for done, size in enumerate(sorted(len(curve.values) for curve in curves)):
        if size > (share := points // (len(curves) - done)):
            return max(share, _FEWEST_POINTS)
        points -= size
    return None


def run_charts(run: RunReport, limits: PointLimits, forecasts: bool) -> Charts | None:
    """Signals and reward functions are shown, and another key if it has an incident.

    Those in trouble come first.
    """
    marks, curves = [*marked_steps(run.incidents), *limits.whole], curves_of(run)
    if not curves:
        return None
    judged = set(map(chart_name, run.incidents))
    troubled = {chart_name(incident) for incident in run.incidents if incident.is_alert}
    shown = [name for name in curves if name in judged or not name.startswith(RAW_KEY)]
    shown = sorted(shown, key=lambda name: name not in troubled) or [next(iter(curves))]

    def chart(name: str) -> dict[str, Any]:
        curve, limit = curves[name], limits.signal if name in SIGNALS else limits.other_key
        if limit and len(curve.values) > limit:
            curve = curve.copy()
            curve.thin(limit, marks)
        of_signal = _signal_data(run, name, forecasts) if name in SIGNALS else {}
        return curve_data(name, curve) | {"title": chart_title(name)} | of_signal

    data = {
        "shown": list(map(chart, shown)),
        "others": [chart(name) for name in curves if name not in shown],
        "incidents": [_incident_data(each) for each in run.incidents if each.step is not None],
        "attempt": run.attempts,
        "trials": {
            it.attempt: printable(f"{it.noun} {it.trial}") for it in run.trials if it.attempt
        },
        "step": run.last_step,
    }
    return Charts(compact_json(data), [_sketch(chart_title(name), curves[name]) for name in shown])


def curves_of(run: RunReport) -> dict[str, Curve]:
    """By the names of their charts."""
    signals = {name: run.signals[name].curve for name in SIGNALS if name in run.signals}
    functions = {key: _FUNCTION + name for name, key in run.reward_functions.items()}
    others = {functions.get(key, RAW_KEY + key): curve for key, curve in run.other_curves.items()}
    return {name: curve for name, curve in (signals | others).items() if curve and curve.count}


def chart_names(run: RunReport) -> set[str]:
    """Of all that it logs. They are known without its points."""
    keys = {*run.unused_keys, *run.other_curves} - set(run.reward_functions.values())
    functions = (_FUNCTION + name for name in run.reward_functions)
    return {*run.signals, *functions, *(RAW_KEY + key for key in keys)}


def latest(run: RunReport, signal: str) -> float:
    """Some trainers print a NaN as 0, so the value does not always tell."""
    last = run.signals[signal].last if signal in run.signals else 0.0
    alerts = (each for each in run.incidents if each.kind == "nonfinite" and each.active)
    return math.nan if math.isfinite(last) and any(it.signal == signal for it in alerts) else last


def chart_title(name: str) -> str:
    if name in SIGNALS:
        return SIGNALS[name].title + " (s)" * SIGNALS[name].in_seconds
    return printable("Reward: " * name.startswith(_FUNCTION) + name.partition(":")[2])


def compact_json(data: Mapping[str, Any]) -> str:
    return json.dumps(data, separators=(",", ":"), allow_nan=False)


def differences(numbers: Iterable[int]) -> list[int]:
    """They have fewer digits than the numbers."""
    return [after - before for before, after in pairwise((0, *numbers))]


def curve_data(name: str, curve: Curve) -> dict[str, Any]:
    return {
        "name": name,
        "steps": differences(curve.steps),
        "values": list(map(_value_data, curve.values)),
        "places": differences(curve.places()) if curve.count > len(curve.values) else None,
        "width": curve.width,
        "attempts": curve.attempts,
        "nonfinite": curve.count_nonfinite(),
    }


def _value_data(value: float) -> float | str:
    return value if math.isfinite(value) else _NONFINITE[str(value)]


def _signal_data(run: RunReport, name: str, forecasts: bool) -> dict[str, Any]:
    signal = run.signals[name]
    bounds = signal.forecast.bounds if forecasts and signal.forecast else {}
    is_finite = all(map(math.isfinite, (latest(run, name), *map(sum, bounds.values()))))
    return {
        "key": printable(signal.key) if signal.key != name else "",
        "stairs": SIGNALS[name].powers_of_two,  # It may be logged only when it changes.
        "derived": signal.derived,
        "latest": _value_data(signal.last),  # The history's outline need not end with it.
        "forecast": bounds if bounds and is_finite else None,
    }


def _incident_data(incident: Incident) -> dict[str, Any]:
    return {
        "signal": chart_name(incident),
        "severity": incident.severity,
        "summary": group_steps(incident.summary),
        "attempt": incident.attempt,
        "ofTrial": TRIAL in incident.labels,  # Then its summary names that.
        "onset": onset(incident),
        "step": incident.step,
        "end": None if incident.active else max(incident.step or 0, incident.end_step or 0),
    }


def chart_name(incident: Incident) -> str | None:
    """Of the chart that it happened on. None is for the whole run."""
    if function := incident.labels.get(COMPONENT):
        return _FUNCTION + function
    return incident.signal if incident.signal in (*SIGNALS, None) else f"{RAW_KEY}{incident.signal}"


def onset(incident: Incident) -> int:
    return min((at for at in (incident.onset_step, incident.step) if at is not None), default=0)


def steps_around(run: RunReport, incident: Incident) -> str:
    """The range of steps that shows an incident, as in a page's URL; empty if no chart does."""
    curves = curves_of(run)
    longest = max(curves.values(), key=lambda each: each.count, default=None)
    if incident.step is None or not (curve := curves.get(chart_name(incident) or "", longest)):
        return ""
    stride = max(median_low(differences(curve.steps[-16:])[1:] or [1]), 1)
    margin = max(_AROUND * stride, (incident.step - onset(incident)) // 4)
    return f"{max(onset(incident) - margin, 0)}-{incident.step + margin}"


def _sketch(title: str, curve: Curve) -> Sketch:
    points = [point for point in curve.outline(_SKETCH_POINTS) if abs(point[1]) < 1e300]
    latest = number(curve.values[-1])
    if not points:
        return Sketch(title, latest, "", "")
    steps, values = zip(*points, strict=True)
    first, last, low, high = min(steps), max(steps), min(values), max(values)
    wide, tall = (last - first or 1) / 100, (high - low) / 100 or 1
    places = " ".join(f"{(x - first) / wide:.3g} {(high - y) / tall:.0f}" for x, y in points)
    extent = f"from {number(low)} to {number(high)} in steps {first:,} to {last:,}"
    return Sketch(title, latest, extent, f"M{places}h0")
