"""One run's forecasts: the intervals that are shown, and the early warnings."""

import math
from array import array
from collections.abc import Mapping

import numpy as np

from monitor.core.model import PredictionInterval
from monitor.core.snapshot import stateful
from monitor.detect.prediction.early_warning import WARNING_RULES, EarlyWarning, Thresholds
from monitor.detect.prediction.result import Prediction
from monitor.detect.run_state import RecentValues
from monitor.forecast.features import LEVELS, SHORTEST, WINDOW
from monitor.forecast.forecaster import Forecaster

#: A signal's interval is renewed after this many of its values.
EVERY = SHORTEST
#: For a live run, at most once in so many seconds, unless somebody is looking at its page.
_FRESH_SECONDS = 60
_SHOWN = [LEVELS.index(level) for level in (0.1, 0.5, 0.9)]


@stateful
class SeriesForecast:
    """One series' early warnings, and its latest interval."""

    __slots__ = ("count", "interval", "series", "step", "warnings")

    def __init__(self, series: RecentValues) -> None:
        self.series = series
        self.warnings = [EarlyWarning(series, rule) for rule in WARNING_RULES[series.signal]]
        self.interval = array("d")  #: Lower, median and upper for each point ahead, in one row.
        self.count = self.step = 0  #: Of the last value that the interval has seen.


@stateful
class RunForecasts:
    """It keeps no history, but reads the detectors' series."""

    __slots__ = ("by_signal", "forecaster", "renewed_at")

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster
        self.by_signal: dict[str, SeriesForecast] = {}
        self.renewed_at = -math.inf

    def update(self, series: RecentValues, thresholds: Thresholds) -> list[Prediction]:
        """The predictions from a series' latest value, which is finite."""
        forecast, predictions = self.by_signal.get(series.signal), []
        if not forecast or forecast.series is not series:
            if not WARNING_RULES.get(series.signal):
                return []
            predictions = [warning.withdraw() for warning in forecast.warnings] if forecast else []
            forecast = self.by_signal[series.signal] = SeriesForecast(series)
        for warning in forecast.warnings:
            if prediction := warning.update(self.forecaster, thresholds):
                predictions.append(prediction)
        return predictions

    def keep_fresh(self, now: float) -> None:
        """Have a live run's intervals ready, so that a scrape of many runs need not make them."""
        if abs(now - self.renewed_at) >= _FRESH_SECONDS and self.renew():
            self.renewed_at = now

    def renew(self) -> bool:
        """Make the intervals that are due, in one batch. Outdated ones are never made."""
        due = [
            forecast
            for forecast in self.by_signal.values()
            if forecast.series.count >= forecast.count + EVERY
        ]
        if not due:
            return False
        batch = np.full((len(due), WINDOW), np.nan)
        for window, forecast in zip(batch, due, strict=True):
            series = forecast.series
            end = len(series.values) - series.count % EVERY
            seen = series.values[:end][-WINDOW:]
            window[-len(seen) :] = seen
            forecast.count, forecast.step = (
                series.count - series.count % EVERY,
                series.steps[end - 1],
            )
        for forecast, interval in zip(
            due, self.forecaster.quantiles(batch)[:, :, _SHOWN], strict=True
        ):
            forecast.interval = array("d", interval.tobytes())
        return True

    def intervals(self, all_series: Mapping[str, RecentValues]) -> dict[str, PredictionInterval]:
        """The latest forecast of each of `all_series` that has one."""
        return {
            name: PredictionInterval(
                forecast.step, *(tuple(forecast.interval[level::3]) for level in range(3))
            )
            for name, forecast in self.by_signal.items()
            if forecast.interval and forecast.series is all_series.get(name)
        }
