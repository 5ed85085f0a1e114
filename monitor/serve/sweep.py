"""A sweep's runs side by side, by the same means over steps that they are compared by."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from typing import Any, NamedTuple

from monitor.core.formatting import printable
from monitor.core.model import Incident
from monitor.core.run_summary import COMPARED, SummaryCurve, Sweep, first_step
from monitor.serve.chart import Charts, compact_json, differences, signal_title
from monitor.serve.health import RunHealth

#: Of a chart. With more, the lines skip bins.
_MOST_POINTS = 60_000


class SweepRow(NamedTuple):
    health: RunHealth
    level: float | None  #: The latest mean of the sweep's first signal.
    behind: Incident | None


class SweepView(NamedTuple):
    sweep: Sweep
    title: str
    signals: list[str]
    rows: list[SweepRow]  #: Those that are behind, and then the best first.

    @property
    def behind(self) -> list[SweepRow]:
        return [row for row in self.rows if row.behind]

    def charts(self) -> Charts:
        data = {
            "charts": [self._chart(signal) for signal in self.signals],
            "behind": [printable(row.health.run.run) for row in self.behind],
        }
        return Charts(compact_json(data), [])

    def _chart(self, signal: str) -> dict[str, Any]:
        curves = _curves(self.sweep, signal)
        every = sum(len(curve.bins) for curve in curves.values()) // _MOST_POINTS + 1
        lines = [
            {
                "run": printable(name),
                "steps": differences(map(_middle, curve.bins[::-every][::-1])),
                "values": [float(f"{mean:.6g}") for mean in curve.means[::-every][::-1]],
            }
            for name, curve in curves.items()
        ]
        return {"name": signal, "title": signal_title(signal), "key": "smoothed", "lines": lines}


def sweep_views(sweeps: Iterable[Sweep], runs: Iterable[RunHealth]) -> list[SweepView]:
    """Of those sweeps in which two of `runs` have something to draw."""
    by_name = {each.run.run: each for each in runs}
    return [view for sweep in sweeps if (view := _view(sweep, by_name))]


def _view(sweep: Sweep, runs: Mapping[str, RunHealth]) -> SweepView | None:
    sweep = sweep._replace(runs=[each for each in sweep.runs if each.identity.name in runs])
    signals = [signal for signal in COMPARED if len(_curves(sweep, signal)) > 1]
    if not signals:
        return None
    names, curves = [each.identity.name for each in sweep.runs], _curves(sweep, signals[0])
    rows = [
        SweepRow(runs[name], curves[name].means[-1] if name in curves else None, _note(runs[name]))
        for name in names
    ]
    better = COMPARED[signals[0]]
    rows.sort(key=lambda row: (not row.behind, row.level is None, -better * (row.level or 0)))
    return SweepView(sweep, sweep.label or _pattern(names), signals, rows)


def _curves(sweep: Sweep, signal: str) -> dict[str, SummaryCurve]:
    curves = {each.identity.name: each.curves.get(signal) for each in sweep.runs}
    return {name: curve for name, curve in curves.items() if curve and curve.bins}


def _note(run: RunHealth) -> Incident | None:
    notes = (each for each in run.incidents if each.kind == "behind_siblings" and each.active)
    return next(notes, None)


def _pattern(names: Sequence[str]) -> str:
    """What the names begin with, as in `ppo/lr-*`."""
    pairs = takewhile(lambda pair: pair[0] == pair[1], zip(min(names), max(names), strict=False))
    start = "".join(letter for letter, _ in pairs).rstrip("0123456789.")
    return f"{start}*" if start else f"{min(names)} and others"


def _middle(index: int) -> int:
    return (first_step(index) + first_step(index + 1) - 1) // 2
