"""Turns curves into the examples that the network learns from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from monitor.core.signals import SIGNALS
from monitor.forecast.features import LARGEST, LEADS, SHORTEST, Floats, encode, windows
from monitor.forecast.train import simulated_curves as simulated

#: The curves of one run.
Run = Sequence[Floats]
Curves = Iterator[Floats]
#: A curve teaches something once it has this many points.
SHORTEST_CURVE = 32
_WINDOWS_A_DRAW = 32
_LEARNT = {
    name for name, signal in SIGNALS.items() if not (signal.powers_of_two or signal.auxiliary)
}


class Examples(NamedTuple):
    inputs: NDArray[np.float32]
    targets: NDArray[np.float32]  #: The value at each lead, compressed; NaN past the curve's end.


def usable(signals: Mapping[str, Iterable[float]]) -> Run:
    """The curves of a run that are long enough and vary, without their non-finite values."""
    curves = (np.fromiter(values, float) for name, values in signals.items() if name in _LEARNT)
    finite = (np.clip(curve[np.isfinite(curve)], -LARGEST, LARGEST) for curve in curves)
    return [curve for curve in finite if len(curve) >= SHORTEST_CURVE and curve.min() < curve.max()]


def split(runs: Sequence[Run], share: float, rng: Generator) -> tuple[list[Run], list[Run]]:
    """Runs to train on, and whole runs to validate on: at least one of each, given two."""
    held = min(max(round(share * len(runs)), 1), len(runs) - 1) if share and runs else 0
    shuffled = [runs[index] for index in rng.permutation(len(runs))]
    return shuffled[held:], shuffled[:held]


def made_up(rng: Generator) -> Curves:
    """Simulated curves, without end."""
    while True:
        yield simulated.curve(rng)


def drawn(runs: Sequence[Run], rng: Generator, vary: bool) -> Curves:
    """The runs' curves, without end. Long curves come more often, but not in proportion."""
    curves = [curve for run in runs for curve in run]
    odds = np.sqrt([min(len(curve), 400) for curve in curves])
    while True:
        for index in rng.choice(len(curves), 256, p=odds / odds.sum()):
            yield _varied(curves[index], rng) if vary else curves[index]


def _varied(curve: Floats, rng: Generator) -> Floats:
    """The curve as it might also have been logged: less often, or upside down."""
    most = min(len(curve) // 48, 32)
    if most >= 2 and rng.random() < 0.5:
        every = int(2 * (most / 2 + 0.5) ** rng.random())
        curve = curve[rng.integers(every) :]
        groups = curve[: len(curve) // every * every].reshape(-1, every)
        curve = (groups / every).sum(axis=1) if rng.random() < 0.5 else groups[:, 0]
    return -curve if rng.random() < 0.15 else curve


def sample(curves: Curves, count: int, rng: Generator) -> Examples:
    """`count` windows, a few from each curve, with what followed them."""
    inputs, targets = [], []
    for _ in range(-(-count // _WINDOWS_A_DRAW)):
        curve = next(curves)
        ends = rng.integers(SHORTEST, len(curve) - 4, _WINDOWS_A_DRAW)
        ends[:4] = rng.integers(SHORTEST + 4, 24, 4)  # Every run starts, however long it gets.
        encoded = encode(windows(curve, ends))
        future = np.append(curve, np.nan)[np.minimum(ends[:, None] + LEADS - 1, len(curve))]
        future[encoded.spread[:, 0] == 0] = np.nan  # A constant has no scale to learn on.
        inputs.append(encoded.inputs.astype(np.float32))
        targets.append(encoded.compress(future).astype(np.float32))
    return Examples(np.concatenate(inputs)[:count], np.concatenate(targets)[:count])
