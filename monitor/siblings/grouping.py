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
            alike, unlike = _by_keys(runs)
            if len(alike) >= FEWEST:
                yield Sweep(alike)
            rest += unlike if len(alike) >= FEWEST else runs


def _by_keys(runs: list[RunSummary]) -> tuple[list[RunSummary], list[RunSummary]]:
    """The runs that have the keys that most of them have, and the others."""
    counts = Counter(key for run in runs for key in run.keys)
    usual = {key for key, count in counts.items() if 2 * count > len(runs)}
    alike: list[RunSummary] = []
    unlike: list[RunSummary] = []
    for run in runs:
        same = len(usual.intersection(run.keys)) >= _SAME_KEYS * len(usual.union(run.keys))
        (alike if same else unlike).append(run)
    return alike, unlike
