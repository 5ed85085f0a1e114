"""Score forecasts of each run with weights that have not seen its repository."""

import argparse
import sys
from pathlib import Path

import numpy as np

from benchmarks.forecast import corpus, score
from monitor.forecast import Forecaster, weights

MOST_LOSS, LEAST_COVERED, MOST_COVERED = 0.85, 0.76, 0.84

Result = tuple[float, float, int]  # Loss over the baseline's, coverage, curves.


def evaluate(model: Path, runs: list[corpus.LabelledRun], signal: str) -> Result:
    curves = (c for run in runs for c in score.curves({signal: run.series.get(signal, [])}))
    return score.evaluate(Forecaster.load(model).predict, curves)


def report(name: str, parts: list[Result]) -> Result:
    """Print a row for some results together, each weighted by its number of curves."""
    ratios, covered, counts = zip(*parts, strict=True)
    ratio = np.exp(np.average(np.log(ratios), weights=counts))
    coverage = np.average(covered, weights=counts)
    print(f"| {name} | {sum(counts)} | {ratio:.3f} | {coverage:.1%} |")
    return ratio, coverage, sum(counts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of labelled or field runs")
    parser.add_argument("--reuse", action="store_true", help=f"keep the models in {corpus.MODELS}")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    args = parser.parse_args()
    corpus.MODELS.mkdir(parents=True, exist_ok=True)
    runs = corpus.read(args.roots)
    results = {}
    for model, fold in corpus.folds(runs).items():
        if not (args.reuse and model.exists()):
            print(f"training {model}", file=sys.stderr)
            weights.save(corpus.fit([run for run in runs if run not in fold], args.device), model)
        results |= {(model.stem, signal): evaluate(model, fold, signal) for signal in score.SIGNALS}

    print(
        "| Curves | Count | Loss over the baseline's | 80% interval covers |\n" + "| --- " * 4 + "|"
    )
    for name in [*score.SIGNALS, *sorted({fold for fold, _ in results})]:
        report(name, [result for names, result in results.items() if name in names])
    ratio, coverage, _ = report("all", list(results.values()))
    if not (ratio <= MOST_LOSS and LEAST_COVERED <= coverage <= MOST_COVERED):
        sys.exit("the forecaster misses its targets")


if __name__ == "__main__":
    main()
