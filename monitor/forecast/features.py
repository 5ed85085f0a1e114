"""What the network sees of a curve, and what its outputs mean.

Everything is relative to the window's own centre and spread, so units and offsets do not matter.
Saved models depend on every number here: a change needs a new version of the weight format.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

SHORTEST, WINDOW = 8, 256  #: Points of history.
#: The network gives these quantiles at these numbers of points ahead.
LEVELS = (0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98)
LEADS = (*range(1, 17), 24, 32, 64, 128, 256)
OUTPUTS = len(LEADS) * len(LEVELS)
#: Compressed values stay within this, which is some 80,000 spreads.
REACH = 12.0
#: Larger values count as this large, so that their sums stay finite.
LARGEST = 1e290

_RANKS = np.array([0.0, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 1.0])
_SPANS = (16, 64, WINDOW)
_BLOCKS = np.array([0, 64, 128, 160, 192, 208, 224, 232, 240, 248, 252])
_BLOCK_SIZES = np.diff(_BLOCKS, append=WINDOW)
_LONGEST_PERIOD = 64
#: A curve that has not moved for so many points is a constant, however wild it once was.
_FLAT = 32
INPUTS = 109


class EncodedWindows(NamedTuple):
    """A batch of windows, one to a row."""

    inputs: Floats
    centre: Floats
    spread: Floats  #: Zero for a constant.

    def compress(self, values: Floats) -> Floats:
        """Put each row of `values` on the scale of the network's outputs."""
        return _compress(values - self.centre, self.spread)

    def expand(self, outputs: Floats) -> Floats:
        """The reverse of `compress`, for outputs of shape (window, lead, level)."""
        sizes = np.sinh(np.clip(outputs, -REACH, REACH))
        return self.centre[:, :, None] + self.spread[:, :, None] * sizes


def windows(values: Floats, ends: NDArray[np.intp]) -> Floats:
    """The points before each index of `ends`, padded with NaN on the left."""
    padded = np.concatenate([np.full(WINDOW, np.nan), np.clip(values, -LARGEST, LARGEST)])
    batch: Floats = padded[ends[:, None] + np.arange(WINDOW)]
    return batch


def encode(batch: Floats) -> EncodedWindows:
    """Describe `windows` by their last points, quantiles, older levels, roughness and rhythm."""
    missing = np.isnan(batch)
    length = WINDOW - missing.sum(axis=1, keepdims=True)
    rows = np.arange(len(batch))[:, None]
    near, middle, far = (
        np.sort(batch[:, -span:])[rows, ((np.minimum(length, span) - 1) * _RANKS + 0.5).astype(int)]
        for span in _SPANS
    )
    centre = near[:, 4:5]
    offsets = batch - centre
    offsets[missing] = 0.0
    spread = 0.4 * (near[:, 6:7] - near[:, 2:3]) + 0.2 * (middle[:, 5:6] - middle[:, 3:4])
    spread = np.where(spread > 0, spread, np.abs(offsets).sum(axis=1, keepdims=True) / length)
    spread *= offsets[:, -_FLAT:].any(axis=1, keepdims=True)
    points = _compress(offsets, spread)

    moves = points[:, -64:] - points[:, -65:-1]
    moves[missing[:, -65:-1]] = 0.0
    sizes = np.abs(moves)
    mean_move = sizes[:, -16:].sum(axis=1, keepdims=True) / np.minimum(length - 1, 16) + 1e-3
    long_mean_move = sizes.sum(axis=1, keepdims=True) / np.minimum(length - 1, 64) + 1e-3
    last_mean_move = sizes[:, -4:].sum(axis=1, keepdims=True) / 4 + 1e-3
    inputs = [
        points[:, -24:],
        np.arcsinh(moves[:, -6:] / mean_move),
        _compress(np.concatenate([near, middle, far], axis=1) - centre, spread),
        np.add.reduceat(points, _BLOCKS, axis=1) / _BLOCK_SIZES,
        np.log(np.concatenate([mean_move, long_mean_move, last_mean_move, length / 64], axis=1)),
        *_rhythm(points, missing),
    ]
    return EncodedWindows(np.concatenate(inputs, axis=1), centre, spread)


def _compress(offsets: Floats, spread: Floats) -> Floats:
    unit = np.where(spread > 0, spread, 1.0)
    limit = unit * np.sinh(REACH)
    compressed: Floats = np.arcsinh(np.minimum(np.maximum(offsets, -limit), limit) / unit)
    return compressed


def _rhythm(points: Floats, missing: NDArray[np.bool_]) -> list[Floats]:
    """How the moves echo earlier ones, and the next 16 points if the strongest echo repeats.

    Evaluations, checkpoints and epochs come round at a fixed number of steps.
    """
    moves = points[:, -192:] - points[:, -193:-1]
    moves[missing[:, -193:-1]] = 0.0
    spectrum = np.fft.rfft(moves, WINDOW)
    echoes = np.fft.irfft(spectrum.real**2 + spectrum.imag**2)[:, : _LONGEST_PERIOD + 1]
    echoes = (echoes / (echoes[:, :1] + 1e-9)).round(9)  # Rounded, so that ties stay ties.
    period = 2 + echoes[:, 2:].argmax(axis=1, keepdims=True)
    rows = np.arange(len(points))[:, None]
    strength = echoes[rows, period]
    ahead = WINDOW - period + np.arange(16) % period
    once, twice = points[rows, ahead], points[rows, ahead - period]
    return [2 * echoes[:, 1:4], 3 * strength, np.log(period / 8), strength * once, strength * twice]
