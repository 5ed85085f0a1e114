"""Judge altered copies of the real curves, to see whether the defaults fit only the originals.

Healthy curves are thinned, averaged, cut and rescaled, and should stay quiet. Then a failure is
put into each, at once or over 30 steps, and should be caught.
"""

import argparse
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.detection.replay import Parsed, parse
from benchmarks.detection.runs import load
from monitor.core.events import AttemptStarted, SeriesStarted, TraitsChanged
from monitor.core.model import RunIdentity, Sample, SeriesTraits
from monitor.detect import RuleEvaluator, Rules

Points = list[tuple[int, float]]
#: The kind of incident that each signal raises, and the factor by which its failure moves it.
FAILURES = {
    "reward": ("reward_collapse", 0.0),
    "kl": ("kl_blowup", 30.0),
    "approx_kl": ("kl_blowup", 30.0),
    "throughput": ("throughput_drop", 0.5),
    "step_time": ("throughput_drop", 2.0),
    "loss": ("loss_divergence", 2.0),
}
SHORTEST, LONGEST, AFTER = 20, 2000, 60
EARLY, LEAST_KL = (5, 10, 20, 40), 1.0


def healthy_curve(run: Parsed, signal: str) -> tuple[SeriesTraits, Points] | None:
    """The signal's longest attempt, if no label has anything to say against it."""
    marked = {entry["kind"] for entry in run.label["incidents"] + run.label["tolerated"]}
    traits, attempts = SeriesTraits(signal), [[]]
    for item in run.items:
        if isinstance(item, SeriesStarted | TraitsChanged) and item.signal == signal:
            traits, attempts = (
                item.traits,
                [list(item.history)] if isinstance(item, SeriesStarted) else attempts,
            )
        elif isinstance(item, AttemptStarted):
            attempts.append([])
        elif (
            type(item) is Sample
            and not item.labels
            and math.isfinite(item.values.get(signal, math.nan))
        ):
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
    if not signal.endswith("kl"):  # KL has no other units.
        for factor in (0.01, 100):
            yield [(step, value * factor) for step, value in points]


def failing(points: Points, signal: str, ramp: int, early: bool) -> Iterator[tuple[int, Points]]:
    """The failure's place, and the curve with it: early, or evenly from the fifth value on."""
    last = len(points) - AFTER
    places = EARLY if early else {EARLY[0] + (last - EARLY[0]) * n // 7 for n in range(8)}
    for at in sorted(at - 1 for at in places if EARLY[0] <= at <= last):
        shares = (min(max((n - at + 1) / ramp, 0), 1) for n in range(at + AFTER))
        failed, pairs = _failed(points[: at + AFTER], signal), zip(points, shares, strict=False)
        yield at, [(s, v + (failed(v) - v) * share) for (s, v), share in pairs]


def _failed(points: Points, signal: str) -> Callable[[float], float]:
    """What a value would be in a failed run."""
    factor, values = FAILURES[signal][1], [value for _, value in points]
    if signal == "reward":  # It falls to 0, or as far below its lowest value as it has ranged.
        floor = 0.0 if min(values) >= 0 else 2 * min(values) - max(values)
        return lambda _: floor
    if signal in ("kl", "approx_kl"):  # Thirty times nothing is no failure.
        return lambda value: factor * abs(value) + LEAST_KL
    return lambda value: factor * value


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
    print(
        "| Signal | Harmless copies alarmed | Sudden | Gradual | Sudden, early | Gradual, early |"
    )
    print("| --- | --- | --- | --- | --- | --- |")
    for signal in FAILURES:
        curves = [curve for run in runs if (curve := healthy_curve(run, signal))]
        alarmed = [
            bool(alerts(rules, signal, traits, copy))
            for traits, points in curves
            for copy in harmless(points, signal)
            if len(copy) >= SHORTEST
        ]
        cells = [f"`{signal}`", f"{sum(alarmed)} of {len(alarmed)}"]
        for early, ramp in itertools.product((False, True), (1, 30)):
            caught = [
                any(record > at for record in alerts(rules, signal, traits, copy))
                for traits, points in curves
                for at, copy in failing(points, signal, ramp, early)
            ]
            cells.append(f"{fmean(caught):.0%} of {len(caught)}")
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
