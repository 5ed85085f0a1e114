"""Score detection without the forecaster, and with weights that have not seen each repository.

Run `cross_validate` first, for those weights.
"""

import argparse
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

from benchmarks.detection import perturb, replay
from benchmarks.detection.runs import load
from benchmarks.forecast import corpus
from monitor.core.events import SeriesStarted
from monitor.core.model import Sample
from monitor.detect import Rules
from monitor.detect.prediction import early_warning
from monitor.forecast import Forecaster

GAINS = ("caught", "on time", "early")
NOISE = ("healthy alarmed", "false alarms", "tolerated", "repeats", "symptoms")
COLUMNS = (*GAINS, *NOISE, "unconfirmed", "copies alarmed")

WarningRules = dict[str, tuple[early_warning.WarningRule, ...]]
Fold = tuple[Forecaster, list[replay.Parsed]]


def copies(run: replay.Parsed, signal: str) -> Iterator[replay.Parsed]:
    """The run's curve, if it is healthy, as other logging would have shown it."""
    if signal in perturb.FAILURES and (healthy := perturb.healthy_curve(run, signal)):
        traits, points = healthy
        for copy in perturb.harmless(points, signal):
            samples = [Sample(step, n, None, {signal: v}) for n, (step, v) in enumerate(copy, 1)]
            if len(samples) >= perturb.SHORTEST:
                yield run._replace(items=[SeriesStarted(signal=signal, traits=traits), *samples])


def tally(
    folds: list[Fold], warning_rules: WarningRules | None, signals: list[str]
) -> Counter[str]:
    """The score with these signs at work, or with no forecaster. Only `signals` are copied."""
    total: Counter[str] = Counter()
    rules = Rules.load()
    with mock.patch.dict(early_warning.WARNING_RULES, warning_rules or {}):
        for model, runs in folds:
            forecaster = model if warning_rules else None
            total.update(replay.tally(runs, rules, forecaster)[0])
            for run in runs:
                for incident in run.incidents(rules, forecaster):
                    total["unconfirmed" if incident.is_alert else "notes"] += incident.predicted
                for signal in signals:
                    for copy in copies(run, signal):
                        alarmed = any(each.is_alert for each in copy.incidents(rules, forecaster))
                        total.update({"copies": 1, "copies alarmed": alarmed, signal: alarmed})
    return total


def each_sign() -> Iterator[tuple[str, str, WarningRules]]:
    """Every sign alone, as a warning."""
    for signal, warning_rules in early_warning.WARNING_RULES.items():
        for rule in warning_rules:
            for sign in ("outside_interval", "forecast_crosses"):
                if severity := getattr(rule, sign):
                    only = rule._replace(
                        **{"outside_interval": None, "forecast_crosses": None, sign: "warning"}
                    )
                    name = f"`{signal}` {'precursor' if rule.precedes else sign} (`{severity}`)"
                    yield (
                        name,
                        signal,
                        dict.fromkeys(early_warning.WARNING_RULES, ()) | {signal: (only,)},
                    )


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of labelled runs")
    parser.add_argument("--signs", action="store_true", help="also try each sign as a warning")
    args = parser.parse_args()
    parsed = {run.label["id"]: run for run in replay.parse(load(args.roots))}
    folds = []
    for model, runs in corpus.folds(corpus.read(args.roots)).items():
        if not model.exists():
            sys.exit(f"there is no {model}: run benchmarks.forecast.cross_validate first")
        folds.append((Forecaster.load(model), [parsed[run.folder.name] for run in runs]))

    signals = list(perturb.FAILURES)
    off, on = tally(folds, None, signals), tally(folds, dict(early_warning.WARNING_RULES), signals)
    row("Forecaster", *map(str.capitalize, COLUMNS))
    row(*["---"] * (len(COLUMNS) + 1))
    row("Off", *(off[column] for column in COLUMNS))
    row("On", *(on[column] for column in COLUMNS))
    for name, signal, warning_rules in each_sign() if args.signs else ():
        alone = tally(folds, warning_rules, [signal])
        gains = [alone[column] - off[column] for column in (*COLUMNS[:-1], signal)]
        row(name, *(f"{gain:+}" if gain else "" for gain in gains))
    print(
        f"\n{on['incidents']} incidents, {on['crash incidents']} of them crashes; "
        f"{on['healthy']} healthy runs; {on['copies']} copies; {on['notes']} unconfirmed notes"
    )
    if on["early"] <= off["early"] or on["healthy alarmed"] > off["healthy alarmed"]:
        sys.exit("the forecaster does not earn its warnings")


if __name__ == "__main__":
    main()
