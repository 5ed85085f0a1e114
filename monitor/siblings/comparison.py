"""How each run stands among its siblings, at equal steps. The detector holds the thresholds."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from monitor.core.events import SiblingsCompared
from monitor.core.run_summary import (
    BINS_PER_DOUBLING,
    COMPARED,
    RunSummary,
    Sweep,
    bin_of,
    first_step,
)
from monitor.forecast.features import LEVELS, Floats, windows
from monitor.siblings.grouping import FEWEST, groups

if TYPE_CHECKING:
    from monitor.forecast import Forecaster

#: Bins that a curve needs, for its noise to be known and for a forecast.
_SHORTEST = 16
#: A level is the mean of so many bins, which are about the last fifth of the steps.
_RECENT = 6
#: The standard deviation of normal noise, over its median absolute deviation.
_MAD_SCALE = 1.4826

#: Gives a run's forecaster, by the run's name.
Forecasters = Callable[[str], "Forecaster | None"]


def compare(
    summaries: Iterable[RunSummary], forecasters: Forecasters
) -> Iterator[tuple[str, SiblingsCompared]]:
    """The name and the standing of each run that can be compared."""
    for group in groups(summaries):
        for signal, runs in _by_main_signal(group):
            table = _Table(signal, runs, bool(group.label))
            for row, run in enumerate(runs):
                if standing := table.standing(row, forecasters(run.identity.name)):
                    yield run.identity.name, standing


def _by_main_signal(group: Sweep) -> Iterator[tuple[str, list[RunSummary]]]:
    """Each run is compared by the first signal for which enough of them log the same key."""
    rest = group.runs
    for signal in COMPARED:
        by_key: dict[str | None, list[RunSummary]] = defaultdict(list)
        for run in rest:
            curve = run.curves.get(signal)
            by_key[curve.key if curve and len(curve.bins) >= _SHORTEST else None].append(run)
        rest = []
        for key, runs in by_key.items():
            if key is not None and len(runs) >= FEWEST:
                yield signal, runs
            else:
                rest += runs


class _Table:
    """A row for each run and a column for each bin. Higher is better; NaN is beyond its steps."""

    def __init__(self, signal: str, runs: list[RunSummary], labelled: bool) -> None:
        self._signal, self._runs, self._labelled = signal, runs, labelled
        curves = [run.curves[signal] for run in runs]
        columns = np.arange(max(curve.bins[-1] for curve in curves) + 1)
        rows = [np.interp(columns, curve.bins, curve.means, np.nan, np.nan) for curve in curves]
        self._values = COMPARED[signal] * np.array(rows)
        counts = np.isfinite(self._values).sum(axis=0)
        self._shared = counts >= FEWEST
        self._median = np.sort(self._values, axis=0)[counts // 2, columns]

    def standing(self, row: int, forecaster: Forecaster | None) -> SiblingsCompared | None:
        """At the latest steps that the run and enough others have reached."""
        run, sign = self._runs[row], COMPARED[self._signal]
        bins = np.asarray(run.curves[self._signal].bins)
        bins = bins[self._shared[bins]]
        if len(bins) < _SHORTEST:
            return None
        own = self._values[row, bins]
        levels = self._values[:, bins[-_RECENT:]].mean(axis=1)
        level, others = float(levels[row]), _others(levels, row)
        if len(others) < FEWEST - 1:
            return None
        # By medians, so that a second bad run does not hide the first.
        usual = float(np.median(others))
        spread = _MAD_SCALE * float(np.median(np.abs(others - usual)))
        gap, gaps = usual - level, self._median[bins] - own
        noise = _scatter(own[-_SHORTEST:]) / _RECENT**0.5
        forecast_gap, onset = gap, len(bins) - 1
        if gap > max(spread, noise):
            # Runs of a sweep start level. One that was this far off from the start is another job.
            start = np.median(_others(self._values[:, bins[0]], row))
            if not (
                self._labelled or abs(own[0] - start) <= gap / 2 + 3 * _scatter(own[:_SHORTEST])
            ):
                return None
            onset -= int(np.argmin(np.append(gaps[-2::-1] > gap / 4, False)))
            end = bin_of(run.total_steps or 0)
            ahead = min(end - bins[-1] - 1, BINS_PER_DOUBLING) if end else BINS_PER_DOUBLING
            if forecaster and ahead > 0:
                forecast = forecaster.quantiles(windows(gaps, np.array([len(gaps)])))
                forecast_gap = float(forecast[0, ahead - 1, LEVELS.index(0.5)])
        return SiblingsCompared(
            signal=self._signal,
            at_step=first_step(int(bins[-1]) + 1) - 1,
            since_step=first_step(int(bins[onset])),
            others=len(others),
            level=sign * level,
            usual=sign * usual,
            gain=usual - float(self._median[bins[0]]),
            spread=spread,
            noise=noise,
            forecast_gap=forecast_gap,
        )


def _others(values: Floats, row: int) -> Floats:
    others = np.delete(values, row)
    return others[np.isfinite(others)]


def _scatter(values: Floats) -> float:
    """The standard deviation of a curve's noise, from second differences, which have no trend."""
    bends = np.diff(values, 2)
    return float(np.sqrt(bends @ bends / (6 * len(bends))))
