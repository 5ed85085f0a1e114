"""Whether a line has any word that could be part of a known key. It spares prose the reading."""

import re
from collections.abc import Iterable, Iterator

from monitor.parse.prefilter import Prefilter, literal
from monitor.signals import SIGNALS

Phrase = tuple[str, ...]

#: A word this short is looked for whole. A longer one may be glued to others, as in `valloss`.
_SHORT = 3
#: `per sec` is also written as a slash, as in `tok/s` and `ms/it`.
_RATE = r"/s|s/(?:it|step|batch)|sec(?:[^a-z]|$)|per.?s"


class Mentions:
    def __init__(self, phrases: Iterable[tuple[Phrase, str]]) -> None:
        """Each known phrase comes with its role. With none, it is a key that the user named."""
        signals: list[Phrase] = []
        others: list[Phrase] = []
        for phrase, role in phrases:
            (signals if role in SIGNALS or not role else others).append(phrase)
        self._prefilter = Prefilter(
            [
                ("|".join([_RATE, *_expressions(signals)]), "signal"),
                ("|".join(_expressions(others)), "place"),
            ]
        )

    def find(self, masked_line: str) -> list[str]:
        """`signal` if it may name a signal, and `place` for a step, an epoch or a time."""
        return self._prefilter.find(masked_line)


def _expressions(phrases: list[Phrase]) -> Iterator[str]:
    """One word of each phrase: one that is a phrase by itself, or else its longest."""
    alone = {phrase[0] for phrase in phrases if len(phrase) == 1 and len(phrase[0]) > _SHORT}
    longest = {max(phrase, key=len) for phrase in phrases if phrase and alone.isdisjoint(phrase)}
    for word in sorted(alone | longest):
        masked = literal(re.sub(r"\d+", "#", word))
        yield masked if len(word) > _SHORT else f"(?:^|[^a-z]){masked}(?:[^a-z]|$)"
