"""Score detection without the forecaster, and with weights that have not seen each repository.

Run `cross_validate` first, for those weights.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks.detection import field, replay
from benchmarks.detection.runs import Labelled, place
from benchmarks.forecast import corpus
from monitor.detect import Rules
from monitor.forecast import Forecaster

COLUMNS = ("caught", "on time", "early", "healthy alarmed", "false alarms", "tolerated")
COLUMNS += field.FIGURES


def tally(folders: list[Path], model: Path | None) -> Counter[str]:
    """The score of these runs, labelled or from the field, with this model or with none."""
    labels = {
        each: json.loads(path.read_text()) for each in folders for path in each.glob("label.json")
    }
    parsed = replay.parse([Labelled(it, place(each.parent, it)) for each, it in labels.items()])
    total, _ = replay.tally(parsed, Rules.load(), model and Forecaster.load(model))
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        keys = {"model": str(model.resolve())} if model else {"enabled": False}
        print(json.dumps({"forecaster": keys}), file=config, flush=True)
        return total + field.score(field.load(folders), config.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of labelled or field runs")
    off, on = Counter[str](), Counter[str]()
    for model, runs in corpus.folds(corpus.read(parser.parse_args().roots)).items():
        if not model.exists():
            sys.exit(f"there is no {model}: run benchmarks.forecast.cross_validate first")
        folders = [run.folder for run in runs]
        off, on = off + tally(folders, None), on + tally(folders, model)
    print("| Figure | Off | On |\n| --- | --- | --- |")
    for column in COLUMNS:
        print(f"| {column.capitalize()} | {off[column]} | {on[column]} |")
    if on["early"] <= off["early"] or on["healthy alarmed"] > off["healthy alarmed"]:
        sys.exit("the forecaster does not earn its warnings")


if __name__ == "__main__":
    main()
