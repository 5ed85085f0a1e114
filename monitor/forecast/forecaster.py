"""Forecasts in NumPy."""

from collections.abc import Sequence
from numbers import Integral
from pathlib import Path
from statistics import NormalDist

import numpy as np
from numpy.typing import ArrayLike

from monitor.forecast import weights
from monitor.forecast.features import LEADS, LEVELS, SHORTEST, Floats, encode, windows

NEAR_LEADS = 16


class Forecaster:
    """Forecasts quantiles of a training curve from its last 256 points. Safe to share."""

    def __init__(self, model: weights.Weights) -> None:
        self.weights = model

    @classmethod
    def load(cls, path: Path | str | None = None) -> "Forecaster":
        """The shipped model, or one from `runvitals train`. `UserError` if missing or damaged."""
        return cls(weights.load(weights.SHIPPED if path is None else Path(path)))

    def predict(
        self, history: ArrayLike, horizon: int = 16, quantiles: Sequence[float] = (0.1, 0.5, 0.9)
    ) -> Floats:
        """The next `horizon` values, as an array of shape (horizon, quantiles).

        `history` is one curve, oldest first; values that are not finite are left out. Raises
        `ValueError` with fewer than 8 points, a horizon past 256 or a quantile outside (0, 1).
        """
        values = np.asarray(history, dtype=float)
        if values.ndim != 1:
            raise ValueError(f"history must be one sequence of numbers, not shape {values.shape}")
        values = values[np.isfinite(values)]
        if len(values) < SHORTEST:
            raise ValueError(f"history needs at least {SHORTEST} finite values, not {len(values)}")
        if not isinstance(horizon, Integral) or not 1 <= horizon <= LEADS[-1]:
            raise ValueError(f"horizon must be a whole number from 1 to {LEADS[-1]}, not {horizon}")
        levels = np.asarray(quantiles, dtype=float)
        if levels.ndim != 1 or not len(levels) or not ((levels > 0) & (levels < 1)).all():
            raise ValueError(f"quantiles must be numbers strictly between 0 and 1, not {quantiles}")

        encoded = encode(windows(values, np.array([len(values)])))
        grid = self.outputs(encoded.inputs, len(LEADS))[0]
        # Between and beyond the trained levels, quantiles are linear in their normal scores.
        score = np.vectorize(NormalDist().inv_cdf)
        grid = _interpolate(np.log(LEADS), grid, np.log(np.arange(1, horizon + 1)))
        grid = _interpolate(score(LEVELS), grid.T, score(levels)).T
        forecast: Floats = encoded.expand(grid[None])[0]
        return forecast

    def quantiles(self, batch: Floats) -> Floats:
        """Every trained level for the 16 points after each of a batch of `windows`."""
        encoded = encode(batch)
        return encoded.expand(self.outputs(encoded.inputs, NEAR_LEADS))

    def outputs(self, inputs: Floats, leads: int) -> Floats:
        """The network's answer for its first `leads`, of shape (window, lead, level).

        Sums come out a little differently in batches of different sizes, which rounding hides.
        """
        *hidden, (last, last_bias) = self.weights.layers
        state = inputs
        for matrix, bias in hidden:
            state = np.maximum(state @ matrix + bias, 0.0)
        used = leads * len(LEVELS)
        flat = np.concatenate([state, inputs], axis=1) @ last[:, :used] + last_bias[:used]
        return np.sort(flat.round(6).reshape(len(inputs), leads, len(LEVELS)))


def _interpolate(knots: Floats, rows: Floats, wanted: Floats) -> Floats:
    """Rows at `wanted`, on straight lines through the `rows` at `knots`, continued at both ends."""
    left = np.clip(np.searchsorted(knots, wanted) - 1, 0, len(knots) - 2)
    share = ((wanted - knots[left]) / (knots[left + 1] - knots[left]))[:, None]
    between: Floats = rows[left] + share * (rows[left + 1] - rows[left])
    return between
