"""One run's forecasts: made at fixed sample counts, and held against the samples between."""

from array import array
from collections.abc import Sequence
from math import isfinite

import numpy as np

from monitor.forecast.features import SHORTEST, WINDOW, Floats, windows
from monitor.forecast.forecaster import Forecaster
from monitor.forecast.omen import Omen
from monitor.model import Band, Binding, Event, EventKind, Item, Sample
from monitor.snapshot import stateful

#: A signal is forecast anew after this many of its values.
EVERY = SHORTEST
FORECAST = ("reward", "kl", "approx_kl", "loss", "grad_norm", "throughput", "step_time")


@stateful
class Track:
    """One signal's last finite values, and its latest forecast."""

    __slots__ = ("band", "band_step", "count", "history")

    def __init__(self) -> None:
        self.history = array("d")
        self.count = 0
        self.band = array("d")  #: Lower, median and upper for each point ahead, in one row.
        self.band_step = 0


@stateful
class Outlook:
    """Feed it a run's items, and it returns the omens that they bring."""

    __slots__ = ("forecaster", "tracks")

    def __init__(self, forecaster: Forecaster) -> None:
        self.forecaster = forecaster
        self.tracks: dict[str, Track] = {}

    def feed(self, items: Sequence[Item]) -> dict[int, list[Omen]]:
        """The omens of a batch, by the index of the item that brought them."""
        samples: list[Sample] = []
        for item in items:
            if type(item) is Sample:
                samples.append(item)
            elif type(item) is Binding and item.fresh and item.signal in FORECAST:
                self._advance(samples)
                samples = []
                self.tracks[item.signal] = Track()
            elif type(item) is Event and item.kind is EventKind.ATTEMPT:
                samples = []
                self.tracks = {name: Track() for name in self.tracks}
        self._advance(samples)
        return {}

    def _advance(self, samples: list[Sample]) -> None:
        for name, track in self.tracks.items():
            having = [s for s in samples if isfinite(s.values.get(name, np.nan))]
            track.history.extend([s.values[name] for s in having])
            track.count += len(having)
            if (since := track.count % EVERY) < len(having):
                values: Floats = np.array(track.history)
                batch = windows(values, np.array([len(values) - since]))
                track.band = array("d", self.forecaster.bands(batch).tobytes())
                track.band_step = having[-1 - since].step
            del track.history[:-WINDOW]

    def bands(self) -> dict[str, Band]:
        """The latest forecast of each signal that has one."""
        return {
            name: Band(track.band_step, *(tuple(track.band[level::3]) for level in range(3)))
            for name, track in self.tracks.items()
            if track.band
        }
