"""The labelled runs and the field runs, as the forecaster's benchmarks need them."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

import monitor
from benchmarks.detection import field
from monitor.cli.train import STEPS
from monitor.forecast.train import examples, training
from monitor.forecast.weights import Weights

FOLDS = 2
MODELS = Path("build/forecast")


class LabelledRun(NamedTuple):
    folder: Path
    repository: str
    series: dict[str, list]  #: (step, value) pairs, by signal.


def read(roots: list[Path]) -> list[LabelledRun]:
    """Every run. Those whose repository is unknown count as one repository."""
    runs = [
        LabelledRun(
            label.parent,
            json.loads(label.read_text())["source"]["repo"] or "",
            _series(label.with_name("series.json.gz")),
        )
        for root in roots
        for label in sorted(root.glob("*/label.json"))
    ]
    for file, truth in field.load(sorted(run for root in roots for run in root.iterdir())).items():
        scanned = monitor.scan(file, series=True).runs
        series = {name: list(it.points) for run in scanned for name, it in run.signals.items()}
        runs.append(LabelledRun(file.parent, truth["source"]["repo"], series))
    if not runs:
        raise SystemExit(f"no labelled runs in {', '.join(map(str, roots))}")
    return runs


def _series(path: Path) -> dict[str, list]:
    """A run's curves, as they were extracted for its label. Some runs have none."""
    return json.loads(gzip.decompress(path.read_bytes())) if path.exists() else {}


def folds(runs: list[LabelledRun]) -> dict[Path, list[LabelledRun]]:
    """Groups of runs that share no repository, each under the model that has not seen it."""
    names = sorted({run.repository for run in runs})
    return {
        MODELS / f"fold{at + 1}.npz": [run for run in runs if run.repository in names[at::FOLDS]]
        for at in range(FOLDS)
    }


def fit(runs: list[LabelledRun], device: str) -> Weights:
    """Train as the shipped weights are trained: on all of `runs`, for a fixed number of steps."""
    curves = [
        examples.usable({name: [float(v) for _, v in pairs] for name, pairs in run.series.items()})
        for run in runs
    ]
    plan = training.TrainingConfig(STEPS, validation=0)
    return training.train([run for run in curves if run], plan, training.find_device(device))
