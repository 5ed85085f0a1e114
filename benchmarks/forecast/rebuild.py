"""Train the shipped weights again, on simulated curves and all the given runs."""

import argparse
from pathlib import Path

from benchmarks.forecast import corpus
from monitor.forecast import weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of labelled or field runs")
    parser.add_argument("--device", default="auto", choices=["auto", "cpu", "cuda"])
    args = parser.parse_args()
    model = corpus.fit(corpus.read(args.roots), args.device)
    weights.save(model, weights.SHIPPED)
    print(f"{weights.SHIPPED}: {model.parameters:,} parameters, {model.card}")


if __name__ == "__main__":
    main()
