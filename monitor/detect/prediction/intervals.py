"""The prediction intervals that are shown for a run's signals."""

import math
from array import array

import numpy as np

from monitor.core.model import PredictionInterval
from monitor.core.snapshot import stateful
from monitor.detect.run_state import RunState
from monitor.detect.series import Series
from monitor.forecast.features import LEVELS, SHORTEST, windows

FORECAST = ("reward", "kl", "approx_kl", "grad_norm", "loss", "throughput", "step_time")
#: A signal's interval is renewed after this many of its values.
EVERY = SHORTEST
#: For a live run, at most once in so many seconds, unless somebody is looking at its page.
_FRESH_SECONDS = 60
_SHOWN = [LEVELS.index(level) for level in (0.1, 0.5, 0.9)]


@stateful
class Intervals:
    """They are made only when they are needed, so an outdated one never is."""

    def __init__(self, run: RunState) -> None:
        self._run, self._renewed_at = run, -math.inf
        # By signal: the series, its attempt, count and step, and the three bounds point by point.
        self._made: dict[str, tuple[Series, int, int, int, array[float]]] = {}

    def keep_fresh(self, now: float) -> None:
        """Have a live run's intervals ready, so that a scrape of many runs need not make them."""
        if abs(now - self._renewed_at) >= _FRESH_SECONDS and self._renew():
            self._renewed_at = now

    def by_signal(self, latest: bool = False) -> dict[str, PredictionInterval]:
        """Those of a live run may be a little old, unless the `latest` are asked for."""
        run = self._run
        if latest or run.now is None:
            self._renew()
        return {
            name: PredictionInterval(step, *(tuple(bounds[at::3]) for at in range(3)))
            for name, (series, attempt, _, step, bounds) in self._made.items()
            if run.forecaster and (series, attempt) == (run.get(name), run.attempt)
        }

    def _renew(self) -> bool:
        """Make those that are due, in one batch."""
        forecaster, batch = self._run.forecaster, {}
        for series in filter(None, map(self._run.get, FORECAST)):
            unseen = series.count % EVERY
            basis = series, series.attempt, series.count - unseen
            end = len(series.values) - unseen
            if end and basis != self._made.get(series.signal, ())[:3]:
                window = windows(np.array(series.values), np.array([end]))[0]
                batch[(*basis, series.steps[end - 1])] = window
        if not (forecaster and batch):
            return False
        forecasts = forecaster.quantiles(np.array(list(batch.values())))[:, :, _SHOWN]
        for seen, bounds in zip(batch, forecasts, strict=True):
            self._made[seen[0].signal] = (*seen, array("d", bounds.tobytes()))
        return True
