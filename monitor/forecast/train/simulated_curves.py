"""Made-up training curves, for the forecaster to learn from.

Each family draws a healthy shape and a kind of noise, and now and then a failure.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.signal import lfilter

Values = NDArray[np.float64]


def _between(rng: Generator, low: float, high: float) -> float:
    """A number whose order of magnitude is uniform."""
    return float(low * (high / low) ** rng.random())


def _lagging(shocks: Values, memory: float) -> Values:
    """Each shock fades by the factor `memory` a step."""
    return np.asarray(lfilter([1.0], [1.0, -memory], shocks))


def _wander(rng: Generator, length: int) -> Values:
    """A slow drift of about unit size."""
    memory = 1 - _between(rng, 0.003, 0.3)
    drift: Values = _lagging(rng.standard_t(5, length), memory) * np.sqrt(1 - memory**2)
    if rng.random() < 0.3:
        inertia = rng.uniform(0.3, 0.95)
        drift = _lagging(drift, inertia) * (1 - inertia)
    return drift


def _noise(rng: Generator, length: int) -> Values:
    """Noise of about unit size: light or heavy tails, perhaps skewed, drifting or in epochs."""
    noise = rng.standard_t(_between(rng, 2.5, 60), length)
    if rng.random() < 0.3:
        skew = rng.uniform(0.1, 0.8)
        noise = np.expm1(skew * rng.normal(size=length)) / skew
    if rng.random() < 0.08:  # The same batches come round again.
        noise = np.resize(noise[: int(_between(rng, 2, 64))], length) + noise * rng.random()
    if rng.random() < 0.3:
        noise *= np.exp(rng.uniform(0.1, 0.6) * _wander(rng, length))
    if rng.random() < 0.6:
        noise += _between(rng, 0.1, 3) * _wander(rng, length)
    return noise


def _growth(rng: Generator, length: int) -> Values:
    """From 0 towards 1: saturating, as a power law, or after a slow start."""
    time = np.arange(length) / _between(rng, 0.02 * length, 2 * length)
    match rng.integers(3):
        case 0:
            return -np.expm1(-time)
        case 1:
            return 1 - (1 + 5 * time) ** -rng.uniform(0.2, 1.5)
    rising: Values = 1 - np.exp(-(time ** rng.uniform(1.3, 4)))
    return rising


def _failure(rng: Generator, length: int, chance: float) -> Values:
    """Mostly all 0. Otherwise it turns to 1, as a cliff or a slope, and may come back."""
    if rng.random() >= chance:
        return np.zeros(length)
    since = np.maximum(np.arange(length) - rng.integers(length), 0)
    failed: Values = -np.expm1(-((since / _between(rng, 1, 80)) ** rng.uniform(1, 2.5)))
    return failed * np.exp(-since / _between(rng, 10, 200)) if rng.random() < 0.3 else failed


def _spikes(rng: Generator, length: int, chance: float, often: float = 0.15) -> Values:
    """Rare bursts of about unit size."""
    if rng.random() >= chance:
        return np.zeros(length)
    shocks = (rng.random(length) < _between(rng, 0.003, often)) * rng.exponential(size=length)
    return _lagging(shocks, rng.uniform(0, 0.85) * (rng.random() < 0.4))


def _idle(rng: Generator, length: int) -> NDArray[np.bool_]:
    """Steps whose answers all score alike: with no advantage, loss and gradient are exactly 0."""
    return rng.random(length) < rng.uniform(0, 0.95) * (rng.random() < 0.15)


def _rolling(rng: Generator, curve: Values, chance: float) -> Values:
    """Some trainers log a mean: of the last values, of the epoch so far, or a fading one."""
    if rng.random() >= chance:
        return curve
    width = int(_between(rng, 2, 150))
    if rng.random() < 0.25:
        return float(curve[0]) + _lagging(curve - curve[0], 1 - 1 / width) / width
    ends, totals = np.arange(1, len(curve) + 1), np.cumsum(np.append(0.0, curve))
    starts = np.maximum(ends - width, 0) if rng.random() < 0.7 else (ends - 1) // width * width
    means: Values = (totals[ends] - totals[starts]) / (ends - starts)
    return means


def loss(rng: Generator, length: int) -> Values:
    if rng.random() < 0.25:  # A policy loss stays around zero.
        size = np.exp(rng.normal() * _growth(rng, length) + _spikes(rng, length, 0.3))
        policy: Values = _noise(rng, length) * size + rng.normal(0, 2) * _growth(rng, length)
        return np.where(_idle(rng, length), 0.0, policy)
    level = -_between(rng, 0.2, 5) * _growth(rng, length)
    if rng.random() < 0.15:  # It steps down with each epoch, or each cut of the learning rate.
        level -= np.arange(length) // rng.integers(20, 300) * _between(rng, 0.02, 0.4)
    level += _failure(rng, length, 0.06) * rng.uniform(0.3, 3) + 0.3 * _spikes(rng, length, 0.15)
    return _rolling(rng, np.exp(level + _between(rng, 0.002, 0.5) * _noise(rng, length)), 0.2)


def reward(rng: Generator, length: int) -> Values:
    start = rng.uniform(0, 0.6) * (rng.random() < 0.7)
    skill = start + rng.uniform(0, 1.05 - start) * _growth(rng, length)
    skill *= 1 - rng.uniform(0.5, 1) * _failure(rng, length, 0.15)
    skill += _between(rng, 0.005, 0.2) * _noise(rng, length)
    if rng.random() < 0.45:  # The mean of a few 0/1 rewards.
        tries = 2 ** rng.integers(9)
        skill = rng.binomial(tries, np.clip(skill, 0, 1)) / tries
    return _rolling(rng, skill, 0.3)


def kl(rng: Generator, length: int) -> Values:
    size = _between(rng, 0.02, 0.8) * _noise(rng, length) + 2 * _spikes(rng, length, 0.3)
    size += _failure(rng, length, 0.15) * rng.uniform(1, 8)
    level = _between(rng, 0.001, 1) + _growth(rng, length)
    return _rolling(rng, level * np.exp(np.minimum(size, 30)), 0.1)


def grad_norm(rng: Generator, length: int) -> Values:
    size = rng.normal(-0.4, 1) * _growth(rng, length) + _failure(rng, length, 0.08) * 4
    size += _between(rng, 0.03, 0.7) * _noise(rng, length) + 1.5 * _spikes(rng, length, 0.4)
    size += _between(rng, 1, 8) * _spikes(rng, length, 0.15, often=0.4)
    return np.where(_idle(rng, length), 0.0, np.exp(np.minimum(size, 30)))


def speed(rng: Generator, length: int) -> Values:
    jitter = _between(rng, 0.001, 0.25)
    time = jitter * (_noise(rng, length) + _between(rng, 2, 30) * _spikes(rng, length, 0.5))
    time += rng.normal(0, 4) * jitter * _growth(rng, length) * (rng.random() < 0.5)
    time += _failure(rng, length, 0.15) * rng.normal(0.2, 0.3)
    for _ in range(rng.choice(3, p=[0.6, 0.3, 0.1])):  # Evaluations and checkpoints.
        period = rng.choice([2, 4, 5, 5, 8, 10, 10, 20, 25, 50, 100, int(rng.integers(3, 64))])
        time[rng.integers(period) :: period] += min(jitter * _between(rng, 3, 100), 3)
    time[0] += rng.exponential() * (rng.random() < 0.6)  # The first step warms up.
    return _rolling(rng, np.exp(np.clip(time, -8, 8) * rng.choice([-1, 1], p=[0.4, 0.6])), 0.15)


#: In about the proportions in which logs hold them.
FAMILIES = (loss, loss, reward, reward, speed, speed, kl, grad_norm)


def curve(rng: Generator) -> Values:
    """One curve of any family, perhaps printed with too few digits."""
    values = FAMILIES[rng.integers(len(FAMILIES))](rng, int(_between(rng, 48, 1500)))
    if rng.random() < 0.12 and (digit := np.median(np.abs(np.diff(values)))) > 0:
        digit *= _between(rng, 0.3, 5)
        values = np.round(values / digit) * digit
    return values
