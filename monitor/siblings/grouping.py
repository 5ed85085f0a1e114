"""Which runs are siblings."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from monitor.core.run_summary import RunSummary, Sweep

#: With fewer runs, nothing tells how much they differ by chance.
FEWEST = 3
_LABELS = ("sweep", "group")
#: The share of keys that runs have in common. Evaluations and endings add some, sooner or later.
_SAME_KEYS = 0.7


def groups(summaries: Iterable[RunSummary]) -> Iterator[Sweep]:
    """A run is in at most one: that of its label, or else the nearest that is large enough."""
    labelled: dict[str, list[RunSummary]] = defaultdict(list)
    rest = []
    for run in summaries:
        labels = run.identity.labels
        if name := next((name for name in _LABELS if labels.get(name)), None):
            labelled[f"{name}={labels[name]}"].append(run)
        elif run.path and run.curves:
            rest.append(run)
    yield from (Sweep(runs, label) for label, runs in labelled.items() if len(runs) >= FEWEST)

    # As in sweep/*.log, sweep/*/train.log and sweep/*/logs/train.log.
    for depth in range(3):
        together = defaultdict(list)
        for run in rest:
            folders = os.path.abspath(run.path).split(os.sep)[:-1]
            if 0 < depth <= len(folders):
                folders[-depth] = ""
            main = run.curves.get("reward") or run.curves.get("loss")
            together[main and main.key, run.total_steps, *folders].append(run)
        rest = []
        for runs in together.values():
            if alike := _with_usual_keys(runs):
                yield Sweep(list(alike.values()))
            rest += [run for run in runs if run.identity.name not in alike]


def _with_usual_keys(runs: list[RunSummary]) -> dict[str, RunSummary]:
    """By name, those that have the keys that most of them have, if they are enough."""
    counts = Counter(key for run in runs for key in run.keys)
    usual = {key for key, count in counts.items() if 2 * count > len(runs)}
    alike = {
        run.identity.name: run
        for run in runs
        if len(usual.intersection(run.keys)) >= _SAME_KEYS * len(usual.union(run.keys))
    }
    return alike if len(alike) >= FEWEST else {}
