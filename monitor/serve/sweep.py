"""A sweep's runs side by side, by the same means over steps that they are compared by."""

import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from monitor.core.formatting import printable
from monitor.core.model import Incident
from monitor.core.run_summary import COMPARED, SummaryCurve, Sweep, first_step
from monitor.reports.failures import cause_of
from monitor.serve import chart
from monitor.serve.chart import Charts, chart_title, compact_json, differences
from monitor.serve.health import RunHealth

#: Of a chart. With more, the lines skip bins.
_MOST_POINTS = 60_000
#: Names that are no longer than this fit into a chart on a phone.
_SHORT_NAME = 20


class SweepRow(NamedTuple):
    health: RunHealth
    level: float | None  #: The latest mean of the sweep's first signal, unless that is at NaN.
    behind: Incident | None

    @property
    def failure(self) -> str:
        """Its cause, or nothing."""
        if failure := self.health.failure:
            return cause_of(failure)
        if not math.isfinite(self.level or 0):
            return "nonfinite"
        return "crash" * (self.health.run.status == "crashed")


class SweepView(NamedTuple):
    sweep: Sweep
    title: str
    signals: list[str]
    rows: list[SweepRow]  #: Those that are behind, the others from the best on, and the failed.

    @property
    def failed(self) -> list[SweepRow]:
        return [row for row in self.rows if row.failure]

    @property
    def behind(self) -> list[SweepRow]:
        return [row for row in self.rows if row.behind and not row.failure]

    @property
    def best(self) -> SweepRow | None:
        ranked = (row for row in self.rows if not (row.behind or row.failure))
        return next((row for row in ranked if row.level is not None), None)

    def charts(
        self,
        keys: Sequence[str] = (),
        picked: str | None = None,
        anchors: Mapping[str, str] | None = None,
    ) -> Charts:
        """With the curves of `keys`. A report has all of them already, at the runs' `anchors`."""
        reports = [row.health.run for row in self.rows]
        names = {name for run in reports for name in chart.chart_names(run)} - set(self.signals)
        runs = []
        for row, run, short in zip(self.rows, reports, _short_names(self.rows), strict=True):
            kind = "failed" if row.failure else "behind" if row.behind else "sibling"
            remark = {"failed": f": {row.failure}", "behind": " is behind"}.get(kind, "")
            curves = [chart.curve_data(*it) for it in chart.curves_of(run).items() if it[0] in keys]
            runs.append(
                {"run": printable(run.run), "short": short, "step": run.last_step}
                | {"kind": kind, "remark": remark}
                | ({"anchor": anchors[run.run]} if anchors else {"curves": curves})
            )
        data = {
            "charts": [self._chart(signal) for signal in self.signals],
            "runs": runs,
            "keys": sorted((chart_title(name), name) for name in names),
            "picked": picked and printable(picked),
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
        return {"name": signal, "title": chart_title(signal), "key": "smoothed", "lines": lines}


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
    rows = [_row(runs[name], signals[0], curves.get(name)) for name in names]
    ranked, better = [row for row in rows if not row.failure], COMPARED[signals[0]]
    ranked.sort(key=lambda row: (not row.behind, row.level is None, -better * (row.level or 0)))
    failed = [row for row in rows if row.failure]
    return SweepView(sweep, sweep.label or _pattern(names), signals, ranked + failed)


def _row(run: RunHealth, signal: str, curve: SummaryCurve | None) -> SweepRow:
    """Means are of finite values only, so they do not show a NaN."""
    last, mean = chart.latest(run.run, signal), curve.means[-1] if curve else None
    notes = (each for each in run.incidents if each.kind == "behind_siblings" and each.active)
    return SweepRow(run, mean if math.isfinite(last) else last, next(notes, None))


def _curves(sweep: Sweep, signal: str) -> dict[str, SummaryCurve]:
    curves = {each.identity.name: each.curves.get(signal) for each in sweep.runs}
    return {name: curve for name, curve in curves.items() if curve and curve.bins}


def _short_names(rows: Sequence[SweepRow]) -> list[str]:
    """Long names lose the parts that all of them have."""
    names = [printable(row.health.run.run) for row in rows]
    if max(map(len, names)) <= _SHORT_NAME:
        return names
    parts = [re.split(r"(?<=[/_,])", name) for name in names]
    shared = set(parts[0]).intersection(*parts)
    kept = ("".join("…" if part in shared else part for part in own) for own in parts)
    return [re.sub("…+", "…", name) for name in kept]


def _pattern(names: Sequence[str]) -> str:
    """What the names begin with, as in `ppo/lr-*`."""
    start = os.path.commonprefix(names).rstrip("0123456789.")  # noqa: RUF071
    return f"{start}*" if start else f"{min(names)} and others"


def _middle(index: int) -> int:
    return (first_step(index) + first_step(index + 1) - 1) // 2
