"""Score the shipped forecaster on real curves. The method is in docs/forecaster.md.

python -m benchmarks.forecast.score CORPUS...
"""

import gzip
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import numpy as np

SIGNALS = ("reward", "kl", "loss", "grad_norm", "throughput", "step_time")
QUANTILES = (0.1, 0.5, 0.9)
HORIZON, SHORTEST, LONGEST, ORIGINS = 16, 16, 256, 8
BEST_RATIO = 0.05  # so that one perfectly predictable curve cannot decide the mean

Predict = Callable[[np.ndarray], np.ndarray]


def curves(series: dict[str, list]) -> Iterator[np.ndarray]:
    """The finite, non-constant curves of one run that are long enough to forecast."""
    for name in SIGNALS:
        values = np.array([float(value) for _, value in series.get(name, [])])
        values = values[np.isfinite(values)]
        if len(values) >= SHORTEST + HORIZON and values.std() > 0:
            yield values


def recent_quantiles(history: np.ndarray) -> np.ndarray:
    """The baseline: the future looks like the last 16 points."""
    return np.tile(np.quantile(history[-16:], QUANTILES), (HORIZON, 1))


def pinball(forecast: np.ndarray, actual: np.ndarray) -> float:
    error, levels = actual[:, None] - forecast, np.array(QUANTILES)
    return float(np.maximum(levels * error, (levels - 1) * error).mean())


def evaluate(predict: Predict, all_curves: Iterable[np.ndarray]) -> tuple[float, float, int]:
    """Pinball loss over the baseline's (geometric mean over curves), coverage, curves used."""
    ratios, covered = [], []
    for values in all_curves:
        ours = baseline = 0.0
        for origin in np.unique(np.linspace(SHORTEST, len(values) - HORIZON, ORIGINS).astype(int)):
            history = values[max(0, origin - LONGEST) : origin]
            actual = values[origin : origin + HORIZON]
            forecast = predict(history)
            ours += pinball(forecast, actual)
            baseline += pinball(recent_quantiles(history), actual)
            covered.append(np.mean((forecast[:, 0] <= actual) & (actual <= forecast[:, -1])))
        if baseline > 0:
            ratios.append(max(ours / baseline, BEST_RATIO))
    return float(np.exp(np.mean(np.log(ratios)))), float(np.mean(covered)), len(ratios)


def shipped() -> Predict:
    from monitor.forecast import Forecaster

    model = Forecaster.load()
    return lambda history: model.predict(history, horizon=HORIZON, quantiles=QUANTILES)


def main() -> None:
    files = sorted(path for root in sys.argv[1:] for path in Path(root).glob("*/series.json.gz"))
    runs = (json.loads(gzip.decompress(path.read_bytes())) for path in files)
    ratio, coverage, count = evaluate(shipped(), (c for run in runs for c in curves(run)))
    print(f"{count} curves: loss {ratio:.3f} of the baseline's, 80% interval covers {coverage:.1%}")


if __name__ == "__main__":
    main()
