"""One run's forecasts: the bands that are shown, and the watches that predict incidents."""

import math
from array import array
from collections.abc import Mapping

import numpy as np

from monitor.detect.prediction.early_warning import WARNING_RULES, EarlyWarning, Limits
from monitor.detect.prediction.result import Prediction
from monitor.detect.run_state import RecentValues
from monitor.forecast.features import LEVELS, SHORTEST, WINDOW
from monitor.forecast.forecaster import Forecaster
from monitor.model import PredictionInterval
from monitor.snapshot import stateful

#: A signal's band is renewed after this many of its values.
EVERY = SHORTEST
#: For a live run, at most once in so many seconds, unless somebody is looking at its page.
_FRESH_SECONDS = 60
_SHOWN = [LEVELS.index(level) for level in (0.1, 0.5, 0.9)]


@stateful
class SeriesForecast:
    """One curve's watches, and its latest band."""

    __slots__ = ("band", "count", "curve", "step", "watches")

    def __init__(self, curve: RecentValues) -> None:
        self.curve = curve
        self.watches = [EarlyWarning(curve) for _ in WARNING_RULES[curve.signal]]
        self.band = array("d")  #: Lower, median and upper for each point ahead, in one row.
        self.count = self.step = 0  #: Of the last value that the band has seen.


@stateful
class RunForecasts:
    """It keeps no history, but reads the detectors' curves."""

    __slots__ = ("forecaster", "renewed_at", "tracks")

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster
        self.tracks: dict[str, SeriesForecast] = {}
        self.renewed_at = -math.inf

    def look(self, curve: RecentValues, limits: Limits) -> list[Prediction]:
        """The omens of a curve's latest value, which is finite."""
        if not (subjects := WARNING_RULES.get(curve.signal)):
            return []
        track, omens = self.tracks.get(curve.signal), []
        if not track or track.curve is not curve:
            omens = list(map(EarlyWarning.withdraw, track.watches if track else (), subjects))
            track = self.tracks[curve.signal] = SeriesForecast(curve)
        for at, watch in enumerate(track.watches):
            if omen := watch.look(subjects[at], self.forecaster, limits):
                omens.append(omen)
        return omens

    def keep_fresh(self, now: float) -> None:
        """Have a live run's bands ready, so that a scrape of many runs need not make them."""
        if abs(now - self.renewed_at) >= _FRESH_SECONDS and self.renew():
            self.renewed_at = now

    def renew(self) -> bool:
        """Make the bands that are due, in one batch. Those already out of date are never made."""
        due = [track for track in self.tracks.values() if track.curve.count >= track.count + EVERY]
        if not due:
            return False
        batch = np.full((len(due), WINDOW), np.nan)
        for window, track in zip(batch, due, strict=True):
            curve = track.curve
            end = len(curve.values) - curve.count % EVERY
            seen = curve.values[:end][-WINDOW:]
            window[-len(seen) :] = seen
            track.count, track.step = curve.count - curve.count % EVERY, curve.steps[end - 1]
        for track, band in zip(due, self.forecaster.quantiles(batch)[:, :, _SHOWN], strict=True):
            track.band = array("d", band.tobytes())
        return True

    def bands(self, curves: Mapping[str, RecentValues]) -> dict[str, PredictionInterval]:
        """The latest forecast of each of `curves` that has one."""
        return {
            name: PredictionInterval(
                track.step, *(tuple(track.band[level::3]) for level in range(3))
            )
            for name, track in self.tracks.items()
            if track.band and track.curve is curves.get(name)
        }
