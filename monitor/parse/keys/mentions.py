"""Whether a line has any phrase that could be part of a known key. It spares prose the reading."""

import re
from collections.abc import Iterable, Iterator

from monitor.parse.prefilter import Prefilter
from monitor.signals import SIGNALS

Phrase = tuple[str, ...]

#: A phrase this short is looked for whole. A longer one may be glued to others, as in `valloss`.
_SHORT = 3
#: `per sec` is also written with a slash, as in `tok/s` and `s/it`.
_SPELLINGS = {"per": "(?:per|/)", "sec": "s[a-z]*"}
_DIGITS = re.compile(r"\d+")


class Mentions:
    def __init__(self, phrases: Iterable[tuple[Phrase, str]]) -> None:
        """Each known phrase comes with its role. With none, it is a key that the user named."""
        signals: list[Phrase] = []
        others: list[Phrase] = []
        for phrase, role in phrases:
            (signals if role in SIGNALS or role in ("epoch", "") else others).append(phrase)
        self._prefilter = Prefilter(
            [
                ("|".join(_expressions(signals)), "signal"),
                ("|".join(_expressions(others)), "place"),
            ]
        )

    def find(self, masked_line: str) -> list[str]:
        """`signal` if it may name a signal or an epoch, and `place` for a step or a time."""
        return self._prefilter.find(masked_line)


def _expressions(phrases: list[Phrase]) -> Iterator[str]:
    """A phrase that holds a word which is a phrase by itself needs none of its own."""
    alone = {phrase[0] for phrase in phrases if len(phrase) == 1 and len(phrase[0]) > _SHORT}
    for phrase in sorted(set(phrases)):
        if len(phrase) == 1 or (phrase and alone.isdisjoint(phrase)):
            words = (_SPELLINGS.get(word) or _DIGITS.sub("#?", word) for word in phrase)
            expression = "[^a-z]*".join(words)
            is_short = len("".join(phrase)) <= _SHORT
            yield f"(?:^|[^a-z]){expression}(?:[^a-z]|$)" if is_short else expression
