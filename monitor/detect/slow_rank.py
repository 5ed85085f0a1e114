"""Finds the ranks that a slowdown comes from, where the log gives each rank's own times."""

from bisect import bisect_left
from statistics import median
from typing import NamedTuple

from monitor.core.formatting import number
from monitor.core.signals import RANK_TIMER
from monitor.detect.run_state import RecentValues, RunState

#: A slow rank takes this many times as long as its peers, and as it did itself before the onset.
_SLOWER = 1.25
_WINDOW = 8
_MOST_NAMED = 8


class _Times(NamedTuple):
    """One rank's seconds for some work, or the inverse of its rate."""

    now: float
    before: float
    best: float  #: The shortest of its latest times.
    rank: str
    series: RecentValues


def slow_rank_phrase(run: RunState, onset: int | None) -> str:
    """The end of a slowdown's summary, or nothing if no rank stands out."""
    by_signal: dict[str, list[_Times]] = {}
    for labels, known in run.series.items():
        rank = dict(labels).get("rank")
        for signal, series in known.items() if rank else ():
            timed = signal in ("step_time", "throughput") or signal.startswith(RANK_TIMER)
            if timed and (times := _times(series, rank or "", onset or 0)):
                by_signal.setdefault(signal, []).append(times)
    found = [each for ranks in by_signal.values() if (each := _outliers(ranks))]
    if not found:
        return ""
    slow, usual = max(found, key=lambda each: each[0][-1].now / each[1])
    names = sorted((each.rank for each in slow), key=lambda rank: (len(rank), rank))
    who = f"rank {names[0]} is" if len(names) == 1 else f"ranks {', '.join(names)} are"
    series, own = slow[-1].series, slow[-1].now
    if series.signal == "throughput":
        own, usual = 1 / own, 1 / usual
    what = "step time" if series.signal == "step_time" else series.signal.removeprefix(RANK_TIMER)
    return f"; {who} slow, with {what} {number(own)} against {number(usual)} on the others"


def _times(series: RecentValues, rank: str, onset: int) -> _Times | None:
    at = bisect_left(series.steps, onset)
    now, before = series.values[at:][-_WINDOW:], series.values[:at][:-1][-4 * _WINDOW :]
    if len(now) < 2 or not before or min(now) <= 0 or median(before) <= 0:
        return None
    if series.signal == "throughput":
        return _Times(1 / median(now), 1 / median(before), 1 / max(now[-3:]), rank, series)
    return _Times(median(now), median(before), min(now[-3:]), rank, series)


def _outliers(ranks: list[_Times]) -> tuple[list[_Times], float] | None:
    """The slow ranks, slowest last, and the time of the others."""
    ranks.sort(key=lambda each: each.now)
    usual = ranks[(len(ranks) - 1) // 2].now
    slow = [each for each in ranks if each.best > _SLOWER * max(usual, each.before)]
    return (slow, usual) if 0 < len(slow) <= _MOST_NAMED else None
