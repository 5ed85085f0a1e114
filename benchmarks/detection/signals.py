"""Score the reading of the labelled logs, with the named trainers and without them."""

import argparse
from collections import Counter
from pathlib import Path

from benchmarks.detection.runs import Labelled, load
from benchmarks.detection.score import judge_signals
from monitor.core.model import RunIdentity
from monitor.detect import Rules
from monitor.detect.detectors import DETECTORS
from monitor.parse import ParserConfig
from monitor.pipeline.pipeline import Pipeline, Profile
from monitor.reports.report import Report


def tally(runs: list[Labelled], named_trainers: bool) -> Counter[str]:
    no_detectors = Rules.load(overlay={kind: {"enabled": False} for kind in DETECTORS})
    profile = Profile(ParserConfig.load(named_trainers=named_trainers), no_detectors)
    total: Counter[str] = Counter()
    for run in runs:
        pipeline = Pipeline(RunIdentity(run.label["id"]), profile)
        pipeline.feed(run.label["file"], run.read())
        pipeline.end()
        (report,) = Report([pipeline.report()]).to_json()["runs"]
        total.update(judge_signals(run.label, report)[0])
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of logs, each as ID/FILE.gz")
    runs = load(parser.parse_args().roots)
    for name, named in (("With named trainers", True), ("The generic reader alone", False)):
        total = tally(runs, named)
        found, exact = f"{total['found']}/{total['signals']}", total["exact"]
        print(f"{name}: signals found {found}, exact {exact}/{total['comparable']}")


if __name__ == "__main__":
    main()
