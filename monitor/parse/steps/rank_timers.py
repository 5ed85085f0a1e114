"""The times that each rank logs for its own part of a step, which show who holds up the rest."""

import functools
import re

from monitor.core.signals import RANK_TIMER
from monitor.parse.entry import Entry

_MOST_TIMERS = 3
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TIME = re.compile(r"time|timer|timing|ms|s|secs?|seconds|duration|latency|cost")
_WORK = re.compile(r"fwd|forward|bwd|backward|compute|data|dataloader|loader|load|gen|generation")
#: Time spent waiting for other ranks is longest on the quick ones.
_NOT_OWN = re.compile(r"comm|sync|barrier|reduce|allreduce|gather|recv|send|per|total|max")


@functools.lru_cache(maxsize=256)
def _places(keys: tuple[str, ...]) -> tuple[tuple[str, int], ...]:
    return tuple((RANK_TIMER + key, at) for at, key in enumerate(keys) if _is_timer(key))[
        :_MOST_TIMERS
    ]


def _is_timer(key: str) -> bool:
    words = [word.lower() for word in _WORD.findall(key)]
    time, work, other = (any(map(each.fullmatch, words)) for each in (_TIME, _WORK, _NOT_OWN))
    return time and work and not other


def rank_timers(entry: Entry, known: set[str]) -> dict[str, float]:
    """An entry's timers, by signal. A run follows only the first few, which `known` holds."""
    timers = {}
    for signal, position in _places(entry.schema.keys):
        value = entry.numbers[position]
        if value is not None and (signal in known or len(known) < _MOST_TIMERS):
            known.add(signal)
            timers[signal] = value
    return timers
