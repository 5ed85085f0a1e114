"""Finds the ranks that a slowdown comes from, where the log gives each rank's own times."""

from bisect import bisect_left
from collections import defaultdict
from statistics import median, median_low

from monitor.core.formatting import number
from monitor.core.signals import RANK_TIMER
from monitor.detect.run_state import RunState

#: A slow rank takes this many times as long as its peers, and as it did itself before the onset.
_SLOWER = 1.25
_WINDOW = 8
_MOST_NAMED = 8


def slow_rank_phrase(run: RunState, onset: int) -> str:
    """The end of a slowdown's summary, or nothing if no rank stands out."""
    phrases = {0.0: ""}  # By how many times slower the slowest is.
    for signal, ranks in _times(run, onset).items():
        usual = median_low(median(now) for now, _ in ranks.values())
        slow = {
            rank: median(now)
            for rank, (now, before) in ranks.items()
            if min(now[-3:]) > _SLOWER * max(usual, before)
        }
        if 0 < len(slow) <= _MOST_NAMED:
            names, own = sorted(slow, key=lambda rank: (len(rank), rank)), max(slow.values())
            who = f"rank {names[0]} is" if len(names) == 1 else f"ranks {', '.join(names)} are"
            what = "step time" if signal == "step_time" else signal.removeprefix(RANK_TIMER)
            power = -1 if signal == "throughput" else 1
            sizes = f"{number(own**power)} against {number(usual**power)}"
            phrases[own / usual] = f"; {who} slow, with {what} {sizes} on the others"
    return phrases[max(phrases)]


def _times(run: RunState, onset: int) -> dict[str, dict[str, tuple[list[float], float]]]:
    """By signal and rank: the latest seconds for some work, and the usual ones before the onset."""
    found: dict[str, dict[str, tuple[list[float], float]]] = defaultdict(dict)
    for series in run.all_series():
        rank, signal = dict(series.labels).get("rank"), series.signal
        if rank and (signal in ("step_time", "throughput") or signal.startswith(RANK_TIMER)):
            at = bisect_left(series.steps, onset)
            times = [1 / v if signal == "throughput" and v else v for v in series.values]
            now, before = times[at:][-_WINDOW:], times[:at][:-1][-4 * _WINDOW :]
            if len(now) > 1 and before and min(now) > 0 and median(before) > 0:
                found[signal][rank] = now, median(before)
    return found
