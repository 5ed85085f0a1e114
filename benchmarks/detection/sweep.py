"""Move each default by a fifth either way, one at a time, and score the labelled runs."""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path

from benchmarks.detection.replay import parse, tally
from benchmarks.detection.runs import load
from monitor.detect import Rules
from monitor.forecast import Forecaster

FIGURES = ("caught", "on time", "healthy alarmed", "false alarms", "tolerated")
#: These need a clock or raise only notes, so no finished log can tell their settings apart.
UNSCORED = {"crash", "stall", "blind", "spike", "entropy_collapse", "behind_siblings"}
UNSCORED |= {"entropy_explosion", "overfitting", "not_learning"}


def moves() -> Iterator[tuple[str, str, float, float, float]]:
    """Each detector and key, with its default, and a fifth less and more.

    A count moves by at least one. A rate moves by a fifth of its exponent.
    """
    for kind, rule in Rules.load().enabled(()).items():
        keys = rule.config
        for key, value in keys if kind not in UNSCORED else ():
            if key == "false_alarm_rate":
                yield kind, key, value, value**1.2, value**0.8
            elif type(value) is int:
                yield kind, key, value, math.floor(value * 0.8), math.ceil(value * 1.2)
            elif type(value) is float:
                yield kind, key, value, value * 0.8, value * 1.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of logs, each as ID/FILE.gz")
    runs, forecaster = parse(load(parser.parse_args().roots)), Forecaster.load()

    def figures(overlay: dict) -> str:
        total, _ = tally(runs, Rules.load(overlay=overlay), forecaster)
        return " / ".join(str(total[name]) for name in FIGURES)

    print(f"Defaults: {figures({})} ({' / '.join(FIGURES)})\n")
    print("| Key | Default | A fifth less | A fifth more |\n| --- | --- | --- | --- |")
    for kind, key, default, *moved in moves():
        cells = " | ".join(figures({kind: {key: value}}) for value in moved)
        print(f"| `{kind}.{key}` | {default:g} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
