"""Judge altered copies of the real curves, to see whether the defaults fit only the originals.

Healthy curves are thinned, averaged, cut and rescaled, and should stay quiet. Then a failure is
put into each, at once or over 30 steps, and should be caught.
"""

import argparse
import math
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.detection.replay import Parsed, parse
from benchmarks.detection.runs import load
from monitor.detect import RuleEvaluator, Rules
from monitor.events import AttemptStarted, SeriesStarted, TraitsChanged
from monitor.model import RunIdentity, Sample, SeriesTraits

Points = list[tuple[int, float]]
#: The kind of incident that each signal raises, and the factor by which its failure moves it.
FAILURES = {
    "reward": ("reward_collapse", 0.0),
    "kl": ("kl_blowup", 30.0),
    "throughput": ("throughput_drop", 0.5),
    "step_time": ("throughput_drop", 2.0),
    "loss": ("loss_divergence", 2.0),
}
SHORTEST, LONGEST, AFTER = 20, 4000, 60


def healthy_curve(run: Parsed, signal: str) -> tuple[SeriesTraits, Points] | None:
    """The signal's longest attempt, if no label has anything to say against it."""
    marked = {entry["kind"] for entry in run.label["incidents"] + run.label["tolerated"]}
    traits, attempts = SeriesTraits(signal), [[]]
    for item in run.items:
        if isinstance(item, SeriesStarted | TraitsChanged) and item.signal == signal:
            traits, attempts = item.traits, [[]] if isinstance(item, SeriesStarted) else attempts
        elif isinstance(item, AttemptStarted):
            attempts.append([])
        elif type(item) is Sample and math.isfinite(item.values.get(signal, math.nan)):
            attempts[-1].append((item.step, item.values[signal]))
    points = max(attempts, key=len)[:LONGEST]
    judged = signal != "loss" or traits.supervised
    usable = judged and len(points) >= SHORTEST and FAILURES[signal][0] not in marked
    return (traits, points) if usable else None


def harmless(points: Points, signal: str) -> Iterator[Points]:
    """What another logging interval, a resume or other units would have made of it."""
    for every in (2, 3, 5, 10):
        yield points[::every]
        parts = [points[at : at + every] for at in range(0, len(points), every)]
        yield [(part[-1][0], fmean(value for _, value in part)) for part in parts]
    for share in (0.1, 0.25, 0.5, 0.75):
        yield points[int(share * len(points)) :]
    if signal != "kl":  # KL has no other units.
        for factor in (0.01, 100):
            yield [(step, value * factor) for step, value in points]


def failing(points: Points, factor: float, ramp: int) -> Iterator[tuple[int, Points]]:
    """The failure's place, and the curve with it. A negative reward falls to its lowest value."""
    floor = min(0.0, *(value for _, value in points)) if not factor else 0.0
    for at in (len(points) // 3, 2 * len(points) // 3):
        if 2 * SHORTEST <= at <= len(points) - AFTER:
            shares = (min(max((n - at + 1) / ramp, 0), 1) for n in range(at + AFTER))
            pairs = zip(points, shares, strict=False)
            yield at, [(s, floor + (v - floor) * (1 + (factor - 1) * w)) for (s, v), w in pairs]


def alerts(rules: Rules, signal: str, traits: SeriesTraits, points: Points) -> list[int]:
    """The records at which the signal's detector fires."""
    evaluator = RuleEvaluator(RunIdentity("altered"), rules)
    samples = [Sample(step, n, None, {signal: v}) for n, (step, v) in enumerate(points, 1)]
    evaluator.feed([SeriesStarted(signal=signal, traits=traits), *samples])
    kind = FAILURES[signal][0]
    return [found.record for found in evaluator.incidents if found.is_alert and found.kind == kind]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("roots", nargs="+", type=Path, help="folders of logs, each as ID/FILE.gz")
    runs, rules = parse(load(parser.parse_args().roots)), Rules.load()
    print("| Signal | Harmless copies alarmed | Failure | Caught, sudden | Caught, gradual |")
    print("| --- | --- | --- | --- | --- |")
    for signal, (_, factor) in FAILURES.items():
        curves = [curve for run in runs if (curve := healthy_curve(run, signal))]
        alarmed = [
            bool(alerts(rules, signal, traits, copy))
            for traits, points in curves
            for copy in harmless(points, signal)
            if len(copy) >= SHORTEST
        ]
        sudden, gradual = (
            [
                any(record > at for record in alerts(rules, signal, traits, copy))
                for traits, points in curves
                for at, copy in failing(points, factor, ramp)
            ]
            for ramp in (1, 30)
        )
        quiet, *caught = (f"{sum(some)} of {len(some)}" for some in (alarmed, sudden, gradual))
        print(f"| `{signal}` | {quiet} | times {factor:g} | {' | '.join(caught)} |")


if __name__ == "__main__":
    main()
