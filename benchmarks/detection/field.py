"""Score the tracker files of runs that nobody picked, by a truth computed from their curves."""

import argparse
import json
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import monitor
from benchmarks.detection.runs import Json

ABOUT_LEARNING = {"reward_collapse", "loss_divergence", "nonfinite", "kl_blowup"}
ABOUT_LEARNING |= {"no_learning_signal", "policy_collapse"}
FIGURES = ("fine alerted", "fine paged", "ruined alerted", "ruined paged")


def load(folders: Iterable[Path]) -> dict[Path, Json]:
    """The tracker file of each run that has one, with its truth."""
    return {
        file: json.loads(truth.read_text())
        for folder in folders
        for truth in folder.glob("truth.json")
        for file in folder.iterdir()
        if file.name not in ("truth.json", "output.log")
    }


def score(truths: dict[Path, Json], config: str | None = None) -> Counter[str]:
    """A `fine` run ended near its best level, and a `ruined` one lost most of its gain for good."""
    total: Counter[str] = Counter()
    for file, truth in truths.items():
        verdict, runs = truth["verdict"], monitor.scan(file, config=config).runs
        alerts = [it for run in runs for it in run.incidents if it.is_alert and it.kind != "crash"]
        if verdict == "ruined":
            alerts = [a for a in alerts if a.kind in ABOUT_LEARNING and a.end_reason != "recovered"]
        paged = any(it.kind in ABOUT_LEARNING and it.severity == "critical" for it in alerts)
        total.update({verdict: 1, f"{verdict} alerted": bool(alerts), f"{verdict} paged": paged})
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="a folder of runs, each with a truth.json")
    total = score(load(parser.parse_args().root.iterdir()))
    print("; ".join(f"{name} {total[name]}/{total[name.split()[0]]}" for name in FIGURES))


if __name__ == "__main__":
    main()
